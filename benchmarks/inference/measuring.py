"""Measures one contender in this process, and prints its figures as JSON."""

import json
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.inference.contenders import CONTENDERS, Classify

_WARM_UP_BATCH = 64
_SECONDS_OF_WARM_UP = 0.5
_SECONDS_OF_BATCHES = 1.5
_SECONDS_OF_SINGLES = 2
_SINGLE_TEXTS = 400


def peak_megabytes() -> float:
    """Of this process, on Linux. `getrusage` would include the parent's from before `exec`."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _timed(classify: Classify, texts: list[str]) -> tuple[float, Sequence[Any]]:
    started = time.perf_counter()
    labels = classify(texts)
    return time.perf_counter() - started, labels


def _times(classify: Classify, batches: list[list[str]], seconds: float) -> list[float]:
    """Of each batch in turn, until they have taken so long."""
    times: list[float] = []
    for batch in batches:
        times.append(_timed(classify, batch)[0])
        if sum(times) > seconds:
            break
    return times


def _measure(name: str, folder: Path) -> dict[str, float]:
    """The warm-up is on other sentences, so the first pass is over texts that are new to it."""
    texts = json.loads((folder / "texts.json").read_text())
    test, others = texts["test"], texts["others"]
    files, load = CONTENDERS[name]
    classify = load(folder / files)
    batches = [others[at : at + _WARM_UP_BATCH] for at in range(0, len(others), _WARM_UP_BATCH)]
    classify(batches[0])
    _times(classify, batches, _SECONDS_OF_WARM_UP)

    first, answers = _timed(classify, test)
    is_slow = first > _SECONDS_OF_BATCHES
    passes = [first] if is_slow else _times(classify, [test] * 1000, _SECONDS_OF_BATCHES)
    singles = _times(classify, [[text] for text in test[:_SINGLE_TEXTS]], _SECONDS_OF_SINGLES)
    on_disk = [path for path in (folder / files, *(folder / files).rglob("*")) if path.is_file()]
    return {
        "accuracy": round(100 * float(np.mean(np.array(answers) == texts["labels"])), 2),
        "texts_a_second": round(len(test) / float(np.median(passes))),
        "new_texts_a_second": round(len(test) / first),
        "median_ms": round(1000 * float(np.median(singles)), 5),
        "p99_ms": round(1000 * float(np.percentile(singles, 99)), 4),
        "peak_mb": round(peak_megabytes()),
        "disk_mb": round(sum(path.stat().st_size for path in on_disk) / 1e6, 2),
    }


if __name__ == "__main__":
    print(json.dumps(_measure(sys.argv[1], Path(sys.argv[2]))))
