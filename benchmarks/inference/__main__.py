"""Trains and measures every contender on SST-2, each in a process of its own.

Run it on an idle machine. It replaces the rows of `results/inference.csv` that it measures, and
draws the chart. fastText is always measured, and each row has its speed as a multiple of that. Our
models are exported afresh, unless you pass --prepared. No model is trained twice, unless you delete
its `.json` file from the folder.
"""

import argparse
import csv
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.inference import million, starting
from benchmarks.inference.contenders import CONTENDERS
from benchmarks.records import RESULTS, record

_ROUNDS = 3
_SECONDS_WORTH_REPEATING = 6
_RATIOS = {
    "speed_ratio": "texts_a_second",
    "first_pass_ratio": "new_texts_a_second",
    "one_text_ratio": "median_ms",
}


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
    results, peer = RESULTS / "inference.csv", figures["fastText"]
    earlier = {row["name"]: row for row in csv.DictReader(results.read_text("utf-8").splitlines())}
    results.unlink()
    for name in CONTENDERS:
        if row := figures.get(name):
            ratios = {new: round(row[old] / peer[old], 4) for new, old in _RATIOS.items()}
            seconds = json.loads((folder / f"{_trainer(name)}.json").read_text())
            record("inference", {"name": name, **row, **ratios, "training_cpu_seconds": seconds})
        elif name in earlier:
            record("inference", earlier[name])
    if "mvcnn_plus int8" in figures:
        million.measure(folder)
    chart = RESULTS.parents[1] / "docs" / "speed.png"
    subprocess.run(_module("chart", RESULTS / "inference.csv", chart), check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, help="measure only these")
    parser.add_argument("--release", type=Path, help="a checkout to compare start-up with")
    parser.add_argument("--folder", type=Path, default=Path("runs/inference"))
    parser.add_argument("--prepare", action="store_true", help="train and export, but time nothing")
    parser.add_argument("--prepared", action="store_true", help="only time what --prepare made")
    arguments = parser.parse_args()
    names = list(dict.fromkeys(["fastText", *(arguments.only or CONTENDERS)]))
    release, folder = arguments.release, arguments.folder
    if not arguments.prepared:
        _prepare([*names, "mvcnn_plus"] if release else names, folder)
    if release:
        (starting.prepare if arguments.prepare else starting.compare)(release, folder)
    if not arguments.prepare:
        _report(_measured(names, folder), folder)


if __name__ == "__main__":
    main()
