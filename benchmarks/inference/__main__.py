"""Trains and measures every contender on SST-2, each in a process of its own.

Run it on an idle machine. It replaces `results/inference.csv` and the chart. Models that
`runs/inference` already holds are not trained again.
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.inference import chart
from benchmarks.inference.serving import CONTENDERS
from benchmarks.inference.training import TRAINERS
from benchmarks.records import RESULTS, record
from mvcnn_tf import datasets
from mvcnn_tf.evaluation.scores import read_rows

_FOLDER = Path("runs/inference")
_ROUNDS = 3


def _training_seconds(trainer: str) -> int | None:
    kept = _FOLDER / f"{trainer}.json"
    if not kept.exists():
        (_FOLDER / trainer).mkdir(parents=True, exist_ok=True)
        seconds = TRAINERS[trainer](_FOLDER / trainer)
        kept.write_text(json.dumps(seconds and round(seconds)))
    return json.loads(kept.read_text())


def _measured(name: str, test: str) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.inference.serving", name, str(_FOLDER)]
    return json.loads(subprocess.check_output(command, input=test, text=True))


def main() -> None:
    seconds = {trainer: _training_seconds(trainer) for trainer in TRAINERS}
    test = json.dumps(read_rows(datasets.load("sst2").test))
    # In turns, since a shared machine's speed drifts from one minute to the next.
    rounds = [{name: _measured(name, test) for name in CONTENDERS} for _ in range(_ROUNDS)]
    (RESULTS / "inference.csv").unlink(missing_ok=True)
    for name, (files, _) in CONTENDERS.items():
        figures = {key: median(each[name][key] for each in rounds) for key in rounds[0][name]}
        trained = seconds[files.split("/")[0]]
        record("inference", {"name": name, **figures, "training_seconds": trained})
    chart.draw(RESULTS / "inference.csv", RESULTS.parents[1] / "docs" / "speed.png")


if __name__ == "__main__":
    main()
