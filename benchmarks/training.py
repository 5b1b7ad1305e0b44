"""One training run on a benchmark, scored and recorded."""

import functools
import time
from collections.abc import Mapping
from typing import Any

import keras

import zoo
from benchmarks.records import is_recorded, percent, record
from mvcnn_tf import datasets
from mvcnn_tf.datasets.split import split_validation
from mvcnn_tf.evaluation.scores import score_model


def train_and_record(
    table: str, key: Mapping[str, Any], model: str, sentences_only: bool = False, **options: Any
) -> None:
    """Trains as `mvcnn train` does, unless `table` has `key`, which holds `data` and `seed`."""
    if is_recorded(table, key):
        return
    data = _splits(key["data"], sentences_only)
    started = time.perf_counter()
    classifier = zoo.build(model, task=key["data"], seed=key["seed"], **options)
    history = classifier.fit(data.train, validation_data=data.validation, verbose=0)
    measured = {
        "validation": percent(score_model(classifier, data.validation)["accuracy"]),
        "test": percent(score_model(classifier, data.test)["accuracy"]),
        "epochs": len(history.epoch),
        "seconds": round(time.perf_counter() - started),
    }
    record(table, {**key, **measured})
    keras.utils.clear_session()


@functools.cache
def _splits(name: str, sentences_only: bool) -> datasets.Splits:
    data = datasets.load(name, sentences_only=sentences_only)
    if data.validation is not None:
        return data
    train, validation = split_validation(data.train)
    return datasets.Splits(train, validation, data.test)
