"""Times one model in the checkout that is on `PYTHONPATH`, by the public interface alone.

It answers each task's name on standard input with that task's seconds.
"""

import functools
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import zoo
from mvcnn_tf import datasets

_BATCH = 50
_STEPS = 100
_SINGLE_TEXTS = 200


class _EpochTimer(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.seconds = time.perf_counter() - self._started


def _columns(rows: tf.data.Dataset, count: int) -> list[list[str]]:
    return [[x.decode() for x in column] for column in next(rows.batch(count).as_numpy_iterator())]


def _served(folder: str) -> Callable[[list[str]], Any]:
    """Through a session, as TF Serving runs it."""
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        signature = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def
    serving = signature["serving_default"]
    run = session.make_callable(serving.outputs["label"].name, [serving.inputs["text"].name])
    return lambda texts: run(np.array(texts, object))


def _seconds_a_text(answer: Callable[[list[str]], Any], requests: list[list[str]]) -> float:
    started = time.perf_counter()
    for texts in requests:
        answer(texts)
    return (time.perf_counter() - started) / sum(map(len, requests))


def _seconds_a_step(model: keras.Model, examples: list[list[str]]) -> float:
    timer = _EpochTimer()
    model.fit(*examples, batch_size=_BATCH, epochs=2, verbose=0, callbacks=[timer])
    return timer.seconds / _STEPS  # of the second epoch; the first starts a pipeline


def main(name: str, folder: str) -> None:
    phrases = _columns(datasets.load("sst2").train, _STEPS * _BATCH)
    data = datasets.load("sst2", sentences_only=True)
    sentences, (texts, _) = _columns(data.train, _STEPS * _BATCH), _columns(data.test, 10_000)
    # The papers' models have the same tables and dropout in both checkouts, whatever the defaults.
    alike: dict[str, Any] = {} if name == "mvcnn_plus" else {"weights": None, "vector_dropout": 0}
    model = zoo.build(name, seed=0, **alike)
    for examples in (phrases, sentences):
        _seconds_a_step(model, examples)
    served = _served(str(model.export(folder)))
    singles = [[text] for text in texts[:_SINGLE_TEXTS]]
    tasks = {
        "predict": functools.partial(_seconds_a_text, model.predict_on_batch, [texts] * 3),
        "predict, one text": functools.partial(_seconds_a_text, model.predict_on_batch, singles),
        "SavedModel": functools.partial(_seconds_a_text, served, [texts] * 3),
        "SavedModel, one text": functools.partial(_seconds_a_text, served, singles),
        "step on phrases": functools.partial(_seconds_a_step, model, phrases),
        "step on sentences": functools.partial(_seconds_a_step, model, sentences),
    }
    print(*tasks, sep="\t", flush=True)
    for line in sys.stdin:
        print(tasks[line.strip()](), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], scratch)
