"""`mvcnn evaluate`."""

import json
from argparse import Namespace
from typing import TextIO

from mvcnn_cli import inputs
from mvcnn_cli.reading import Reader
from mvcnn_cli.tables import print_table
from mvcnn_tf.evaluation.scores import score_model


def run(arguments: Namespace, results: TextIO) -> None:
    model = inputs.open_model(arguments.model)
    rows = Reader(arguments, arguments.model).load_split(arguments.data, "test", model.labels)
    scores = score_model(model, rows)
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
