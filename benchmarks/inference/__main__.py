"""Trains and measures every contender on SST-2, each in a process of its own.

Run it on an idle machine. A run of them all replaces its CSV files in `results`, and the chart.
Our models are exported afresh each time. No model is trained twice, unless you delete its `.json`
file from the folder.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.inference import starting
from benchmarks.inference.contenders import CONTENDERS
from benchmarks.records import RESULTS, record

_ROUNDS = 3
_SECONDS_WORTH_REPEATING = 6


def _module(name: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", f"benchmarks.inference.{name}", *map(str, arguments)]


def _trainer(name: str) -> str:
    return CONTENDERS[name][0].split("/")[0]


def _prepare(names: list[str], folder: Path) -> None:
    subprocess.run(_module("training", folder, *dict.fromkeys(map(_trainer, names))), check=True)


def _measured(names: list[str], folder: Path) -> dict[str, dict[str, float]]:
    """In turns, since a shared machine's speed drifts from one minute to the next."""
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in names}
    repeated = list(names)
    for _ in range(_ROUNDS):
        for name in list(repeated):
            started = time.perf_counter()
            output = subprocess.check_output(_module("measuring", name, folder))
            runs[name].append(json.loads(output))
            if time.perf_counter() - started > _SECONDS_WORTH_REPEATING:
                repeated.remove(name)
    return {
        name: {key: median(run[key] for run in each) for key in each[0]}
        for name, each in runs.items()
    }


def _report(figures: dict[str, dict[str, float]], folder: Path) -> None:
    if figures.keys() != CONTENDERS.keys():
        for name, row in figures.items():
            print(name, *(f"{column}={value}" for column, value in row.items()))
        return
    (RESULTS / "inference.csv").unlink(missing_ok=True)
    for name, row in figures.items():
        trained = json.loads((folder / f"{_trainer(name)}.json").read_text())
        record("inference", {"name": name, **row, "training_cpu_seconds": trained})
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(_module("limit", folder), env=one_thread, check=True)
    chart = RESULTS.parents[1] / "docs" / "speed.png"
    subprocess.run(_module("chart", RESULTS / "inference.csv", chart), check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, help="print only these")
    parser.add_argument("--release", type=Path, help="a checkout to compare start-up with")
    parser.add_argument("--folder", type=Path, default=Path("runs/inference"))
    parser.add_argument("--prepare", action="store_true", help="train and export, but time nothing")
    arguments = parser.parse_args()
    names, release, folder = arguments.only or list(CONTENDERS), arguments.release, arguments.folder
    _prepare([*names, "mvcnn_plus"] if release else names, folder)
    if release:
        (starting.prepare if arguments.prepare else starting.compare)(release, folder)
    if not arguments.prepare:
        _report(_measured(names, folder), folder)


if __name__ == "__main__":
    main()
