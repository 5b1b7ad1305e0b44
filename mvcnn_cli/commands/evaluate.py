"""`mvcnn evaluate`."""

import json
from argparse import Namespace
from typing import TextIO, cast

import numpy as np
import tensorflow as tf

from mvcnn_cli.answering import Answerer, open_answerer
from mvcnn_cli.commands.flags import data_reader
from mvcnn_cli.tables import interval, print_table
from mvcnn_runtime.abstention import Assessment
from mvcnn_tf.evaluation.interface import Classifier
from mvcnn_tf.evaluation.scores import score_model

_TEXTS_AT_ONCE = 4096


class _Scored:
    """As much of a classifier as `score_model` uses."""

    def __init__(self, model: Answerer) -> None:
        self._model = model
        self.labels, self.multi_label = list(model.classes.values), model.classes.multi
        self.threshold, self.abstain_below = model.threshold, model.abstain_below

    def predict(self, x: tf.data.Dataset, verbose: int) -> np.ndarray:
        return self.assess(x).probabilities

    def assess(self, x: tf.data.Dataset) -> Assessment:
        batches = x.batch(_TEXTS_AT_ONCE).as_numpy_iterator()
        parts = [self._model.assess(texts.tolist()) for (texts,) in batches]
        probabilities, marks = zip(*parts, strict=True)
        familiar = None if marks[0] is None else np.concatenate(marks)
        return Assessment(np.concatenate(probabilities), familiar)


def run(arguments: Namespace, results: TextIO) -> None:
    model = _Scored(open_answerer(arguments.model))
    rows = data_reader(arguments, arguments.model).load_split(arguments.data, "test", model.labels)
    scores = score_model(cast(Classifier, model), rows, arguments.threshold)
    if arguments.json:
        print(json.dumps(scores), file=results)
        return
    overall: dict[str, object] = {
        "accuracy": scores["accuracy"],
        "macro-F1": scores["macro_f1"],
        "examples": scores["examples"],
        "calibration error": scores["calibration_error"],
    }
    if "coverage" in scores:
        overall |= {"coverage": scores["coverage"], "precision": scores["precision"]}
    if model.multi_label:
        overall["micro-F1"] = scores["micro_f1"]
        overall |= {f"P@{k}": value for k, value in scores["precision_at_k"].items()}
        overall |= {f"R@{k}": value for k, value in scores["recall_at_k"].items()}
    overall["accuracy, 95% interval"] = interval(scores["accuracy_interval"])
    overall["macro-F1, 95% interval"] = interval(scores["macro_f1_interval"])
    print_table(results, list(overall), [list(overall.values())])
    print(file=results)
    classes = [(name, *row.values()) for name, row in scores["classes"].items()]
    print_table(results, ("label", "precision", "recall", "F1", "examples"), classes)
