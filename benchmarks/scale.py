"""Time and memory of the command line as its input grows. Run it on an idle Linux machine."""

import argparse
import csv
import gzip
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.records import percent, record

_MVCNN = [sys.executable, "-m", "mvcnn_cli"]
_PORTS = (24_601, 24_602)


def _tweets(count: int) -> Iterator[list[str]]:
    """Rows of (label, text), which start again after the last."""
    path = Path(os.environ["MVCNN_DATA_DIR"], "sentiment140", "training.full.masked.csv.gz")

    def rows() -> Iterator[list[str]]:
        while True:
            with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
                yield from csv.reader(file)

    return itertools.islice(rows(), count)


def _run(commands: list[list[str | Path]]) -> dict[str, object]:
    """Runs one command, or those of a cluster. The figures are the first one's."""
    started, processes = time.perf_counter(), []
    with tempfile.TemporaryFile("w+") as log:
        for index, command in enumerate(commands):
            cluster = {"worker": [f"127.0.0.1:{port}" for port in _PORTS]}
            config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
            added = {"TF_CONFIG": json.dumps(config)} if len(commands) > 1 else {}
            streams: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            streams |= {"stderr": log} if index == 0 else {}
            processes.append(
                subprocess.Popen([*_MVCNN, *command], env=os.environ | added, **streams)
            )
        _, status, usage = os.wait4(processes[0].pid, 0)
        log.seek(0)
        if status or any(process.wait() for process in processes[1:]):
            raise RuntimeError(log.read())
        epochs = [int(seconds) for seconds in re.findall(r"\d+/\d+ - (\d+)s", log.read())]
    return {
        "seconds": round(time.perf_counter() - started, 1),
        "peak_mb": round(usage.ru_maxrss * 1024 / 1e6),
        "epochs": len(epochs) or "",
        "seconds_an_epoch": round(sum(epochs) / len(epochs)) if epochs else "",
    }


def _train(folder: Path, tweets: int, workers: int = 1) -> None:
    data, out = folder / "sorted.csv", folder / f"run-{tweets}-{workers}"
    with data.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["label", "text"])
        for label in ("0", "1"):
            writer.writerows(row for row in _tweets(tweets) if row[0] == label)
    figures = _run([["train", data, "--out", out]] * workers)
    accuracy = json.loads((out / "metrics.json").read_text())["validation"]["accuracy"]
    job = "train" if workers == 1 else f"train on {workers} workers"
    record("scale", {"job": job, "texts": tweets, **figures, "validation": percent(accuracy)})


def _predict(folder: Path, job: str, model: Path, texts: Iterator[str]) -> None:
    path, count = folder / "lines.txt", 0
    with path.open("w", encoding="utf-8") as file:
        for text in texts:
            file.write(f"{text}\n")
            count += 1
    figures = _run([["predict", model, path]])
    record("scale", {"job": job, "texts": count, **figures, "validation": ""})


def _training(folder: Path) -> None:
    for tweets in (160_000, 1_600_000):
        _train(folder, tweets)


def _workers(folder: Path) -> None:
    for workers in (1, 2):
        _train(folder, 10_000, workers)


def _exported(folder: Path, max_tokens: int) -> Path:
    """In a process of its own, since a command's peak memory is at least that of its parent."""
    model = f"zoo.build('mvcnn_plus', weights='sst2', max_tokens={max_tokens})"
    export = f"import sys, zoo; {model}.export(sys.argv[1], 'runtime')"
    subprocess.run([sys.executable, "-c", export, folder / "model"], check=True)
    return folder / "model"


def _streaming(folder: Path) -> None:
    model = _exported(folder, max_tokens=512)
    for count in (1, 1_000_000, 10_000_000):
        _predict(folder, "predict", model, (text for _, text in _tweets(count)))


def _lengths(folder: Path) -> None:
    """The same number of words in all, so equal times mean a cost that is linear in length."""
    model = _exported(folder, max_tokens=2000)
    for length in (100, 1000):
        words = (word for _, text in _tweets(1_000_000) for word in text.split())
        texts = (" ".join(itertools.islice(words, length)) for _ in range(10_000_000 // length))
        _predict(folder, f"predict {length} words", model, texts)


_PARTS: dict[str, Callable[[Path], None]] = {
    "training": _training,
    "workers": _workers,
    "streaming": _streaming,
    "lengths": _lengths,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=list(_PARTS), choices=_PARTS)
    for part in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder:
            _PARTS[part](Path(folder))


if __name__ == "__main__":
    main()
