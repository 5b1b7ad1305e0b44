"""The CPU time of a step of a backbone under Keras's own Adam, against its classifier's step.

It replaces `results/backbone.csv`.
"""

import itertools
import statistics
import string
import time
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import zoo
from benchmarks.records import RESULTS, record

_BATCH = 50
_STEPS = 40
_WORDS_IN_A_TEXT = 20
_ROUNDS = 3
_CASES = [*((name, 20_000) for name in zoo.list_models()), ("mvcnn", 500_000), ("nbow", 500_000)]


class _EpochTimer(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.process_time()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.step_ms = 1000 * (time.process_time() - self._started) / _STEPS


def _step_ms(model: keras.Model, texts: Any, labels: np.ndarray) -> float:
    """Returns that of the second epoch, since the first traces the step."""
    timer = _EpochTimer()
    model.fit(texts, labels, batch_size=_BATCH, epochs=2, verbose=0, callbacks=[timer])
    return timer.step_ms


def _measure(name: str, size: int) -> dict[str, object]:
    spellings = itertools.islice(itertools.permutations(string.ascii_lowercase, 5), size)
    words, random = np.array(["".join(word) for word in spellings]), np.random.default_rng(0)
    chances = 1 / np.arange(1, size + 1)  # Zipf's law
    drawn = random.choice(words, (_BATCH * _STEPS, _WORDS_IN_A_TEXT), p=chances / chances.sum())
    texts, labels = [" ".join(row) for row in drawn], random.integers(0, 2, len(drawn))
    weights = "general" if name in ("dcnn", "dcnn_lm", "mvcnn_plus") else None
    classifier = zoo.build(name, weights=weights, word_pieces=False, seed=0)
    classifier.backbone.adapt([" ".join(row) for row in words.reshape(-1, 100)])

    text = keras.Input((), dtype="string")
    own = keras.Model(text, keras.layers.Dense(2, "softmax")(classifier.backbone(text)))
    own.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    rounds = [
        (_step_ms(classifier, texts, labels), _step_ms(own, tf.constant(texts), labels))
        for _ in range(_ROUNDS)
    ]
    classifier_ms, backbone_ms = map(statistics.median, zip(*rounds, strict=True))
    return {
        "model": name,
        "rows": len(classifier.network.vocabulary),
        "classifier_ms": round(classifier_ms, 1),
        "backbone_ms": round(backbone_ms, 1),
        "ratio": round(backbone_ms / classifier_ms, 2),
    }


def main() -> None:
    (RESULTS / "backbone.csv").unlink(missing_ok=True)
    for name, size in _CASES:
        record("backbone", _measure(name, size))


if __name__ == "__main__":
    main()
