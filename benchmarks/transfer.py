"""The papers' models from pretrained weights, beside the same network from a random start.

Runs that are already recorded are skipped.
"""

import argparse
import functools
import itertools
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

import zoo
from benchmarks import language_model
from benchmarks.records import is_recorded, percent, record
from benchmarks.training import splits, train_and_record
from mvcnn_tf import datasets
from mvcnn_tf.evaluation.scores import read_rows, score_model

_BENCHMARKS = ("sst2", "sst5", "trec")
_FEW_LABEL_SETS = (*_BENCHMARKS, "subj", "emotion_en")
_LANGUAGES = ("emotion_en", "intents_tr", "intents_zh", "sentiment_de", "sentiment_fr")
_FEW_LABELS = 500

# The paper updates after each sentence, at a rate of 0.01. Batches of 8 at eight times that rate
# move the weights as far in an epoch, and are several times as fast.
_PAPER: dict[str, Any] = {"recipe": "paper", "batch_size": 8, "learning_rate": 0.08}


def defaults(data: str, start: str, seed: int) -> None:
    key = {"comparison": "defaults", "data": data, "start": start, "seed": seed}
    train_and_record("transfer", key, "dcnn_lm", weights=_weights(start))


def paper(data: str, start: str, seed: int) -> None:
    key = {"comparison": "paper", "data": data, "start": start, "seed": seed}
    options: dict[str, Any] = _PAPER | {"weights": _weights(start)}
    train_and_record("transfer", key, "dcnn_lm", sentences_only=data != "trec", **options)


def few_labels(comparison: str, name: str, data: str, start: str, seed: int) -> None:
    """The seed also draws the sentences. They are all that `fit` is given."""
    key = {"comparison": comparison, "data": data, "start": start, "seed": seed}
    if is_recorded("transfer", key):
        return
    keras.utils.clear_session()
    train, test = _sentences(data)
    texts, labels = read_rows(train)
    drawn = np.random.default_rng(seed).permutation(len(texts))[:_FEW_LABELS]

    started = time.perf_counter()
    model = zoo.build(name, weights=_weights(start), seed=seed)
    history = model.fit([texts[n] for n in drawn], [labels[n] for n in drawn], verbose=0)
    seconds = round(time.perf_counter() - started)
    # `fit` finds nothing to hold out in TREC and Subj: `splits` has taken the same tenth already.
    validated = history.history.get("val_accuracy")
    scores = {
        "validation": validated and percent(max(validated)),
        "test": percent(score_model(model, test)["accuracy"]),
    }
    record("transfer", {**key, **scores, "epochs": len(history.epoch), "seconds": seconds})


def _sentences(name: str) -> tuple[Any, Any]:
    """Training and test rows."""
    if name in datasets.NAMES:
        data = splits(name, name.startswith("sst"), 0 if name == "subj" else None)
        return data.train, data.test
    folder = Path(os.environ["MVCNN_DATA_DIR"], "practice", name)
    return datasets.load(folder / "train.csv").train, datasets.load(folder / "test.csv").train


def _weights(start: str) -> str | Path | None:
    if start == "paper-model":
        return language_model.kept_model("paper")
    return {"shipped": "general", "random": None}[start]


_few_labels_lm = functools.partial(few_labels, "few-labels", "dcnn_lm")
_few_labels_dcnn = functools.partial(few_labels, "dcnn", "dcnn")
_few_labels_mvcnn = functools.partial(few_labels, "mvcnn", "mvcnn")

# Each comparison's run, data sets and starts.
_COMPARISONS: dict[str, tuple[Callable[[str, str, int], None], Sequence[str], Sequence[str]]] = {
    "few-labels": (_few_labels_lm, _FEW_LABEL_SETS, ("shipped", "random")),
    "defaults": (defaults, _BENCHMARKS, ("shipped", "random")),
    "paper": (paper, _BENCHMARKS, ("paper-model", "random")),
    "paper-from-shipped": (paper, _BENCHMARKS, ("shipped",)),
    "dcnn": (_few_labels_dcnn, _LANGUAGES, ("shipped", "random")),
    "mvcnn": (_few_labels_mvcnn, _LANGUAGES, ("shipped", "random")),
    "other-languages": (_few_labels_lm, _LANGUAGES[1:], ("shipped", "random")),
}


def run(names: Sequence[str] = tuple(_COMPARISONS), seeds: Sequence[int] = (0, 1, 2)) -> None:
    for name in names:
        one_run, data_sets, starts = _COMPARISONS[name]
        for data, seed, start in itertools.product(data_sets, seeds, starts):
            one_run(data, start, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    everything = list(_COMPARISONS)
    parser.add_argument("--comparisons", nargs="+", default=everything, choices=everything)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    chosen = parser.parse_args()
    run(chosen.comparisons, chosen.seeds)


if __name__ == "__main__":
    main()
