"""Times `mvcnn train` and `mvcnn audit` from start to exit, here and in another checkout, in turns.

Run it on an idle machine. It replaces the rows of `results/commands.csv`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.records import RESULTS, percent, record

_HERE = Path(__file__).parents[2]


def _jobs() -> dict[str, tuple[str, Path]]:
    practice = Path(os.environ["MVCNN_DATA_DIR"], "practice").resolve()
    return {
        "train-tickets": ("train", _HERE / "examples" / "tickets.csv"),
        "train-topics_en": ("train", practice / "topics_en" / "train.csv"),
        "train-banking_en": ("train", practice / "banking_en" / "train.csv"),
        "audit-banking_en": ("audit", practice / "banking_en" / "train.csv"),
    }


def _run(checkout: Path, command: str, data: Path) -> tuple[float, float | None]:
    """Returns the seconds, and for a training run its accuracy on validation data."""
    with tempfile.TemporaryDirectory() as folder:
        output = ["--out", "run"] if command == "train" else ["--output", "audit.csv"]
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "mvcnn_cli", command, data, *output],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
            capture_output=True,
            check=True,
        )
        seconds = time.perf_counter() - started
        if command != "train":
            return seconds, None
        metrics = json.loads(Path(folder, "run", "metrics.json").read_text("utf-8"))
        return seconds, percent(metrics["validation"]["accuracy"])


def main() -> None:
    jobs = _jobs()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=list(jobs))
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    (RESULTS / "commands.csv").unlink(missing_ok=True)
    for name in arguments.jobs * arguments.rounds:
        theirs, their_accuracy = _run(arguments.release, *jobs[name])
        ours, accuracy = _run(_HERE, *jobs[name])
        times = {"release_seconds": round(theirs, 1), "seconds": round(ours, 1)}
        scores = {"release_accuracy": their_accuracy, "accuracy": accuracy}
        record("commands", {"job": name, **times, "share": round(ours / theirs, 2), **scores})


if __name__ == "__main__":
    main()
