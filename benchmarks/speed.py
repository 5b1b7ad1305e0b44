"""Training speed of `mvcnn`: against the plain baseline, and against the size of the vocabulary.

Run it on an idle machine. It replaces `results/speed.csv`.
"""

import statistics
import time
from typing import Any

import keras
import numpy as np

import zoo
from benchmarks.plain_mvcnn import plain_mvcnn
from benchmarks.records import RESULTS, record
from mvcnn_tf import datasets
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.text import Tokenizer

_BATCH = 50
_ROUNDS = 3
_PLAIN_STEPS = 40  # all of its steps have one shape, so a few stand for an epoch
_VOCABULARY_STEPS = 200


class _EpochTimer(keras.callbacks.Callback):
    def __init__(self) -> None:
        super().__init__()
        self.step_seconds: list[float] = []

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.step_seconds.append((time.perf_counter() - self._started) / self.params["steps"])


def _step_ms(model: keras.Model, *data: Any) -> float:
    """The median of a few epochs under `fit`; the first of them also traces the graph."""
    timer = _EpochTimer()
    model.fit(*data, batch_size=_BATCH, epochs=_ROUNDS, verbose=0, callbacks=[timer])
    return 1000 * statistics.median(timer.step_seconds)


def _against_plain(sentences_only: bool) -> tuple[float, float]:
    train = datasets.load("sst2", sentences_only=sentences_only).train
    rows = tokenize(as_examples(train), Tokenizer())
    sample = rows[: _PLAIN_STEPS * _BATCH]
    offsets = np.arange(rows.lengths.max())
    tokens = rows.tokens.take(sample.starts[:, None] + offsets, mode="clip")
    ids = np.where(offsets < sample.lengths[:, None], tokens + 1, 0)
    plain = plain_mvcnn(len(rows.words) + 1, len(offsets), classes=2)
    ours = zoo.build("mvcnn", weights=None, seed=0)
    return _step_ms(plain, ids, sample.labels == b"positive"), _step_ms(ours, train)


def _at_vocabulary(words: int) -> float:
    """Texts of 20 words drawn evenly from the whole table, which is the worst case for caches."""
    model = zoo.build("mvcnn", weights=None, seed=0)
    model._add_words(model._vocabulary.extended(map(str, range(words))))
    numbers = np.random.default_rng(0).integers(words, size=(_VOCABULARY_STEPS * _BATCH, 20))
    return _step_ms(model, [" ".join(map(str, row)) for row in numbers], numbers[:, 0] % 2)


def main() -> None:
    comparisons = {
        "plain / ours, SST-2 phrases": _against_plain(sentences_only=False),
        "plain / ours, SST-2 sentences": _against_plain(sentences_only=True),
        "500,000 / 20,000 words": (_at_vocabulary(500_000), _at_vocabulary(20_000)),
    }
    (RESULTS / "speed.csv").unlink(missing_ok=True)
    for name, (first, second) in comparisons.items():
        times = {"first_ms_a_step": round(first, 1), "second_ms_a_step": round(second, 1)}
        record("speed", {"comparison": name, **times, "ratio": round(first / second, 2)})


if __name__ == "__main__":
    main()
