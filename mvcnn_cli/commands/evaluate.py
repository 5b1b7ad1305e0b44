"""`mvcnn evaluate`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import TextIO, cast

import numpy as np
import tensorflow as tf

from mvcnn_cli.answering import Answerer, is_named, open_answerer
from mvcnn_cli.commands.flags import data_reader
from mvcnn_cli.tables import headline, intervals, print_table
from mvcnn_runtime.abstention import Assessment
from mvcnn_runtime.label_map import LabelMap
from mvcnn_runtime.run_files import MODEL_FILE, is_runtime_file
from mvcnn_tf.evaluation.interface import Classifier
from mvcnn_tf.evaluation.relabelled import Relabelled
from mvcnn_tf.evaluation.scores import score_model
from mvcnn_tf.runs.splits import Split, relabelled_rows
from mvcnn_tf.storage.archive import is_stored, training_record
from mvcnn_tf.training.labelled_texts import trained_on

_TEXTS_AT_ONCE = 4096


class _Scored:
    """As much of a classifier as `score_model` uses."""

    def __init__(self, model: Answerer, source: str) -> None:
        self._model = model
        self._source = source
        self.labels, self.multi_label = list(model.classes.values), model.classes.multi
        self.threshold, self.abstain_below = model.threshold, model.abstain_below

    def was_trained_on(self, x: tf.data.Dataset) -> np.ndarray:
        """Only a model's `.keras` file has a record of its training texts."""
        source = self._source
        if is_runtime_file(source):
            source = str(Path(source).with_name(MODEL_FILE))
        if is_named(source):
            return np.zeros(len(x), bool)
        if not is_stored(source) or (
            Path(source).is_dir() and not Path(source, MODEL_FILE).exists()
        ):
            print(f"With no {MODEL_FILE}, there is no telling which texts it was trained on.")
            return np.zeros(len(x), bool)
        labelled, tokenizer = training_record(source)
        return trained_on(labelled, x, tokenizer)

    def predict(self, x: tf.data.Dataset, verbose: int) -> np.ndarray:
        return self.assess(x).probabilities

    def assess(self, x: tf.data.Dataset) -> Assessment:
        batches = x.batch(_TEXTS_AT_ONCE).as_numpy_iterator()
        parts = [self._model.assess(texts.tolist()) for (texts,) in batches]
        probabilities, marks = zip(*parts, strict=True)
        familiar = None if marks[0] is None else np.concatenate(marks)
        return Assessment(np.concatenate(probabilities), familiar)


def run(arguments: Namespace, results: TextIO) -> None:
    model = cast(Classifier, _Scored(open_answerer(arguments.model), arguments.model))
    reader = data_reader(arguments, arguments.model)
    split = Split(reader.load_split(arguments.data, "test", model.labels), None)
    rows = split.rows
    if arguments.label_map:
        label_map = LabelMap(arguments.label_map, [*model.labels, *split.label_names()])
        model, rows = (
            cast(Classifier, Relabelled(model, label_map)),
            relabelled_rows(label_map, rows, "test")[0],
        )
    scores = score_model(model, rows, arguments.threshold)
    if arguments.json:
        print(json.dumps(scores), file=results)
        return
    overall = headline(scores, model.multi_label)
    if "overlap" in scores:
        title = "trained on" if scores["is_training_data"] else "left out, as trained on"
        overall[title] = scores["overlap"]
    overall["calibration error"] = scores["calibration_error"]
    if "coverage" in scores:
        overall |= {"coverage": scores["coverage"], "precision": scores["precision"]}
    if model.multi_label:
        overall |= {f"P@{k}": value for k, value in scores["precision_at_k"].items()}
        overall |= {f"R@{k}": value for k, value in scores["recall_at_k"].items()}
    overall |= intervals(scores, model.multi_label)
    print_table(results, list(overall), [list(overall.values())])
    print(file=results)
    classes = [(name, *row.values()) for name, row in scores["classes"].items()]
    print_table(results, ("label", "precision", "recall", "F1", "examples"), classes)
