"""What `mvcnn` gains by pretraining on film reviews, beside the same start without it.

Each start is pretrained once, and kept in the cache. A seed draws the labelled texts and trains on
them. Runs that are already recorded are skipped.
"""

import argparse
import itertools
import os
import time
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

import zoo
from benchmarks.records import is_recorded, percent, record
from benchmarks.training import splits
from mvcnn_tf import datasets
from mvcnn_tf.cache import cache_dir
from mvcnn_tf.evaluation.scores import read_rows, score_model

STARTS = {"shipped": "default", "random": None}  # and their weights
_CASES = (("shipped", 500), ("random", 500), ("shipped", 6920))


def pretrained(start: str) -> Path:
    """Returns the file of a model that has made one pass over the reviews."""
    path = cache_dir() / "runs" / f"pretrained-{start}.keras"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        model = zoo.build("mvcnn", weights=STARTS[start], seed=0)
        reviews = Path(os.environ["MVCNN_DATA_DIR"], "imdb", "reviews.txt.gz")
        model.pretrain(reviews, checkpoint=path.with_suffix(".npz"))
        model.save(path)
        path.with_suffix(".npz").unlink()
    return path


def one_run(start: str, labels: int, is_pretrained: bool, seed: int) -> None:
    """The drawn sentences are all that `fit` is given, so the validation set chooses no epoch."""
    key = {"start": start, "labels": labels, "pretrained": is_pretrained, "seed": seed}
    if is_recorded("pretraining", key):
        return
    keras.utils.clear_session()
    data: datasets.Splits = splits("sst2", sentences_only=True)
    texts, classes = read_rows(data.train)
    drawn = np.random.default_rng(seed).permutation(len(texts))[:labels]
    weights = pretrained(start) if is_pretrained else STARTS[start]
    model = zoo.build("mvcnn", weights=weights, seed=seed)
    started = time.perf_counter()
    model.fit([texts[n] for n in drawn], [classes[n] for n in drawn], verbose=0)
    seconds = round(time.perf_counter() - started)
    scores = {
        part: percent(score_model(model, getattr(data, part))["accuracy"])
        for part in ("validation", "test")
    }
    record("pretraining", {**key, **scores, "seconds": seconds})


def run(starts: Sequence[str] = tuple(STARTS), seeds: Sequence[int] = (0, 1, 2)) -> None:
    for (start, labels), seed, is_pretrained in itertools.product(_CASES, seeds, (False, True)):
        if start in starts:
            one_run(start, labels, is_pretrained, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", nargs="+", default=list(STARTS), choices=STARTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    chosen = parser.parse_args()
    run(chosen.starts, chosen.seeds)


if __name__ == "__main__":
    main()
