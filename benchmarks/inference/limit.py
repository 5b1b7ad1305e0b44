"""The speed that `mvcnn_plus` would have on one core if its convolution were all that took time.

As a script, it takes the benchmark's folder. NumPy's BLAS must be held to one thread.
"""

import json
import math
import sys
import time
import timeit
from pathlib import Path

import numpy as np

from benchmarks.inference.contenders import CONTENDERS
from benchmarks.records import RESULTS, record
from mvcnn_runtime import model_file
from mvcnn_runtime.tokenizer import tokenize

_SIDE = 768
_TILE = 4  # as in kernel/toom_cook.h


def _best_multiply_adds_a_second() -> float:
    matrix = np.ones((_SIDE, _SIDE), np.float32)
    other = matrix.copy()
    seconds = timeit.repeat(lambda: matrix @ other, timer=time.process_time, number=1, repeat=100)
    return _SIDE**3 / min(seconds)


def _toom_cook_products(tokens: int, size: int) -> int:
    return tokens if size == 1 else math.ceil(tokens / _TILE) * (_TILE + size - 1)


def measure(folder: Path) -> None:
    description, arrays = model_file.read(folder / CONTENDERS["mvcnn_plus"][0])
    names = [name for name in arrays if name.startswith("encoder") and ".kernel_" in name]
    shapes = [arrays[name].shape for name in names]
    texts = json.loads((folder / "texts.json").read_text())["test"]
    lengths = [len(tokenize(text, description["max_tokens"])) for text in texts]
    rate = _best_multiply_adds_a_second()

    (RESULTS / "inference_limit.csv").unlink(missing_ok=True)
    for method, products in {"plain": int.__mul__, "Toom-Cook": _toom_cook_products}.items():
        work = sum(products(n, size) * rows * cols for n in lengths for size, rows, cols in shapes)
        row = {
            "convolution": method,
            "multiply_adds_a_text": round(work / len(texts)),
            "billions_a_second": round(rate / 1e9, 1),
            "texts_a_second": round(len(texts) * rate / work),
        }
        record("inference_limit", row)


if __name__ == "__main__":
    measure(Path(sys.argv[1]))
