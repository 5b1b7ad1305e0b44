"""Trains `mvcnn_plus` on a data set's own labels and on its teacher's answers."""

import functools
from pathlib import Path
from typing import Any

import keras
import numpy as np
from scipy.special import softmax

import zoo
from benchmarks.distillation import teacher, texts
from benchmarks.training import splits, train_and_record
from mvcnn_tf import TextClassifier, datasets
from mvcnn_tf.evaluation.scores import read_rows

# Sorted, as `fit` would learn them.
LABELS = {data: sorted(labels) for data, labels in texts.LABELS.items()}
LABELS["sst2"] = LABELS["sentiment140"] = ["negative", "positive"]

# The teacher's texts are so many that the model needs more updates than usual, and less dropout.
_OPTIONS: dict[str, Any] = {
    "max_steps": 8000,
    "dropout": 0.1,
    "vector_dropout": 0.1,
    "word_dropout": 0.02,
}
# Those of two classes are nearly certain of every text, which hides what they know.
_TEMPERATURES = {"sst2": 1.0, "sst5": 1.0, "subj": 2.5, "trec": 2.0}
_NEUTRAL = texts.LABELS["sst5"].index("neutral")
# Emoticons miss much of what people call negative or positive, which the film classifier knows.
_TEACHER_OF_TWEETS = "sst2"
_SHARE_OF_THE_TWEETS_TEACHER = 0.4


def kept_model(data: str) -> Path:
    """Where the student of seed 0 is kept, to become a ready classifier."""
    return texts.FOLDER / f"{data}.keras"


def run(data: str, seed: int) -> None:
    """Does nothing if that run is recorded."""
    taught_by = f"mvcnn_plus:{_TEACHER_OF_TWEETS}" if data == "sentiment140" else teacher.MODEL
    key = {"data": data, "teacher": taught_by, "seed": seed}
    train = functools.partial(_fit, data)
    options = {"labels": LABELS[data], **_OPTIONS}
    model = train_and_record("distillation", key, "mvcnn_plus", train=train, **options)
    if model is not None and seed == 0:
        model.save(kept_model(data))


def trained(data: str) -> TextClassifier:
    """The student of seed 0, with no score recorded."""
    model = zoo.build("mvcnn_plus", labels=LABELS[data], task=data, seed=0, **_OPTIONS)
    _fit(data, model, splits(data))
    return model


def _fit(data: str, model: TextClassifier, parts: datasets.Splits) -> keras.callbacks.History:
    own, labels = read_rows(parts.train)
    true = np.array(labels)[:, None] == LABELS[data]
    if data == "sentiment140":
        answers = zoo.build("mvcnn_plus", weights=_TEACHER_OF_TWEETS).predict(own, verbose=0)
        taught, targets = own, true + _SHARE_OF_THE_TWEETS_TEACHER * (answers - true)
    else:
        others, answers = _teachers_answers(data)
        taught, targets = others + own, np.concatenate([answers, true])
    return model.fit(taught, targets, validation_data=parts.validation, verbose=0)


def _teachers_answers(data: str) -> tuple[list[str], np.ndarray]:
    folder = texts.prepared("sst5" if data == "sst2" else data)
    if not (folder / "logits.npy").exists():
        teacher.teach(folder)
    logits = np.load(folder / "logits.npy").astype(np.float32)
    answers = softmax(logits / _TEMPERATURES[data], axis=1)
    if data == "sst2":
        answers = np.stack([answers[:, :_NEUTRAL].sum(1), answers[:, _NEUTRAL + 1 :].sum(1)], 1)
        answers /= answers.sum(1, keepdims=True)
    else:
        answers = answers[:, np.argsort(texts.LABELS[data])]
    return teacher.lines(folder / "texts.txt"), answers
