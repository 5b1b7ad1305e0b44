"""`mvcnn evaluate`."""

import json
from argparse import Namespace
from typing import TextIO, cast

import numpy as np
import tensorflow as tf

from mvcnn_cli.answering import Answerer, open_answerer
from mvcnn_cli.reading import Reader
from mvcnn_cli.tables import print_table
from mvcnn_tf.evaluation.interface import Classifier
from mvcnn_tf.evaluation.scores import score_model

_TEXTS_AT_ONCE = 4096


class _Scored:
    """As much of a classifier as `score_model` uses."""

    def __init__(self, model: Answerer) -> None:
        self._model = model
        self.labels, self.multi_label = list(model.classes.values), model.classes.multi
        self.threshold = model.threshold

    def predict(self, x: tf.data.Dataset, verbose: int) -> np.ndarray:
        batches = x.batch(_TEXTS_AT_ONCE).as_numpy_iterator()
        return np.concatenate([self._model.predict(texts.tolist()) for (texts,) in batches])


def run(arguments: Namespace, results: TextIO) -> None:
    model = _Scored(open_answerer(arguments.model))
    rows = Reader(arguments, arguments.model).load_split(arguments.data, "test", model.labels)
    scores = score_model(cast(Classifier, model), rows)
    if arguments.json:
        print(json.dumps(scores), file=results)
        return
    overall = {
        "accuracy": scores["accuracy"],
        "macro-F1": scores["macro_f1"],
        "examples": scores["examples"],
        "calibration error": scores["calibration_error"],
    }
    if model.multi_label:
        overall["micro-F1"] = scores["micro_f1"]
        overall |= {f"P@{k}": value for k, value in scores["precision_at_k"].items()}
        overall |= {f"R@{k}": value for k, value in scores["recall_at_k"].items()}
    print_table(results, list(overall), [list(overall.values())])
    print(file=results)
    classes = [(name, *row.values()) for name, row in scores["classes"].items()]
    print_table(results, ("label", "precision", "recall", "F1", "examples"), classes)
