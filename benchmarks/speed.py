"""Training speed of `mvcnn`: against the plain baseline, and against the size of the vocabulary.

Run it on an idle machine. It replaces `results/speed.csv`.
"""

import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

import zoo
from benchmarks.plain_mvcnn import plain_mvcnn
from benchmarks.records import RESULTS, record
from mvcnn_tf import datasets
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.evaluation.scores import read_rows
from mvcnn_tf.text import Tokenizer

_BATCH = 50
_ROUNDS = 7
_PLAIN_STEPS = 25  # all of its steps have one shape, so a few stand for an epoch
_OUR_STEPS = 140

Stepper = Callable[[], float]  # runs `fit`, and gives its milliseconds a step


class _EpochTimer(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.step_seconds = (time.perf_counter() - self._started) / self.params["steps"]


def _stepper(model: keras.Model, *data: Any) -> Stepper:
    def step_ms() -> float:
        timer = _EpochTimer()
        model.fit(*data, batch_size=_BATCH, epochs=2, verbose=0, callbacks=[timer])
        return 1000 * timer.step_seconds  # of the second epoch; the first starts a pipeline

    return step_ms


def _against_plain(sentences_only: bool, optimizer: str) -> tuple[Stepper, Stepper]:
    train = datasets.load("sst2", sentences_only=sentences_only).train
    rows = tokenize(as_examples(train), Tokenizer())
    sample = rows[: _PLAIN_STEPS * _BATCH]
    offsets = np.arange(rows.lengths.max())
    tokens = rows.tokens.take(sample.starts[:, None] + offsets, mode="clip")
    ids = np.where(offsets < sample.lengths[:, None], tokens + 1, 0)
    plain = plain_mvcnn(len(rows.words) + 1, len(offsets), classes=2)
    ours = zoo.build("mvcnn", weights=None, seed=0, optimizer=optimizer, vector_dropout=0.0)
    texts, labels = read_rows(train.take(_OUR_STEPS * _BATCH))
    return _stepper(plain, ids, sample.labels == b"positive"), _stepper(ours, texts, labels)


def _at_vocabulary(words: int) -> Stepper:
    """Texts of 20 words drawn evenly from the whole table, which is the worst case for caches."""
    model = zoo.build("mvcnn", weights=None, seed=0, optimizer="adam", vector_dropout=0.0)
    model.network.learn_words(dict.fromkeys(map(str, range(words)), 1), list, words, 0.05)
    numbers = np.random.default_rng(0).integers(words, size=(_OUR_STEPS * _BATCH, 20))
    return _stepper(model, [" ".join(map(str, row)) for row in numbers], numbers[:, 0] % 2)


def main() -> None:
    comparisons = {
        f"plain / ours, SST-2 {rows}, {optimizer}": _against_plain(rows == "sentences", optimizer)
        for rows in ("phrases", "sentences")
        for optimizer in ("adagrad", "adam")  # the baseline's, and our default
    }
    comparisons["500,000 / 20,000 words"] = (_at_vocabulary(500_000), _at_vocabulary(20_000))
    (RESULTS / "speed.csv").unlink(missing_ok=True)
    for name, steppers in comparisons.items():
        # In turns, since a shared machine's speed drifts from one minute to the next.
        first, second = np.array([[step() for step in steppers] for _ in range(_ROUNDS)]).T
        # The fastest of each: some rounds of the baseline take twice as long for the same CPU
        # time, which would flatter us in a median.
        figures = {
            "first_ms_a_step": min(first),
            "second_ms_a_step": min(second),
            "ratio": min(first) / min(second),
            "least_ratio": min(first / second),
            "most_ratio": max(first / second),
        }
        record("speed", {"comparison": name, **{k: round(v, 2) for k, v in figures.items()}})


if __name__ == "__main__":
    main()
