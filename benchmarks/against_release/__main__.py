"""Times `predict`, the SavedModel and a training step here and in another checkout, in turns.

Run it on an idle machine. It replaces `results/against_release.csv`.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.records import RESULTS, record

_WORKER = Path(__file__).with_name("worker.py")


class _Worker:
    def __init__(self, checkout: Path, model: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, _WORKER, model],
            env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def read(self) -> str:
        assert self._process.stdout is not None
        return self._process.stdout.readline().strip()

    def seconds(self, task: str) -> float:
        print(task, file=self._process.stdin, flush=True)
        return float(self.read())

    def stop(self) -> None:
        self._process.communicate()


def _compare(release: Path, model: str, rounds: int) -> None:
    workers = [_Worker(checkout, model) for checkout in (release, _WORKER.parents[2])]
    tasks, _ = (worker.read().split("\t") for worker in workers)
    for task in tasks:
        times = [[worker.seconds(task) for worker in workers] for _ in range(rounds)]
        # The fastest round of each, since other work on the machine only ever adds time.
        theirs, ours = map(min, zip(*times, strict=True))
        figures = {"release_ms": round(1000 * theirs, 4), "ms": round(1000 * ours, 4)}
        speed = {"times_as_fast": round(theirs / ours, 2)}
        record("against_release", {"model": model, "task": task, **figures, **speed})
    for worker in workers:
        worker.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--models", nargs="+", default=["mvcnn_plus", "mvcnn", "dcnn"])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    (RESULTS / "against_release.csv").unlink(missing_ok=True)
    for model in arguments.models:
        _compare(arguments.release, model, arguments.rounds)


if __name__ == "__main__":
    main()
