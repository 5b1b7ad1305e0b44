"""Times `mvcnn predict` on a million lines, from start to exit, beside the kernel alone."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import mvcnn_runtime
from benchmarks.inference.contenders import CONTENDERS
from benchmarks.records import RESULTS, record

_LINES = 1_000_000
_ROUNDS = 3


def _command_seconds(model: Path, lines: Path, threads: int) -> float:
    command = [sys.executable, "-m", "mvcnn_cli", "predict", model, lines, f"--threads={threads}"]
    # With Python's compiled files kept, as in an installed package.
    kept = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile() as answers:
        started = time.perf_counter()
        subprocess.run(list(map(str, command)), stdout=answers, env=kept, check=True)
        seconds = time.perf_counter() - started
        answers.seek(0)
        if answers.read().count(b"\n") != _LINES:
            raise RuntimeError(f"{command} did not answer every line.")
    return seconds


def _kernel_seconds(model: Path, texts: list[str], threads: int) -> float:
    loaded = mvcnn_runtime.load(model, threads)
    started = time.perf_counter()
    loaded.predict(texts)
    return time.perf_counter() - started


def measure(folder: Path) -> None:
    """The lines are the treebank's training sentences, over and over."""
    sentences = json.loads((folder / "texts.json").read_text())["others"]
    texts = list(itertools.islice(itertools.cycle(sentences), _LINES))
    model, lines = folder / CONTENDERS["mvcnn_plus int8"][0], folder / "million.txt"
    lines.write_text("\n".join(texts) + "\n", "utf-8")
    (RESULTS / "million_lines.csv").unlink(missing_ok=True)
    for threads in (1, 2):
        rounds = [
            (_kernel_seconds(model, texts, threads), _command_seconds(model, lines, threads))
            for _ in range(_ROUNDS)
        ]
        kernel, command = map(median, zip(*rounds, strict=True))
        seconds = {"kernel_seconds": round(kernel, 2), "command_seconds": round(command, 2)}
        record(
            "million_lines", {"threads": threads, **seconds, "share": round(kernel / command, 2)}
        )
    lines.unlink()
