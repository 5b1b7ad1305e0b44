"""`mvcnn evaluate`."""

import json
from argparse import Namespace
from typing import TextIO

from mvcnn_cli import inputs, run_folder
from mvcnn_cli.tables import print_table
from mvcnn_tf.evaluation.scores import score_model


def run(arguments: Namespace, results: TextIO) -> None:
    model = inputs.open_model(arguments.model)
    run_folder.recall_reading(arguments)
    scores = score_model(model, inputs.load_split(arguments.data, "test", arguments))
    if arguments.json:
        print(json.dumps(scores), file=results)
        return
    overall = (scores["accuracy"], scores["macro_f1"], scores["examples"])
    print_table(results, ("accuracy", "macro-F1", "examples"), [overall])
    print(file=results)
    rows = [(name, *row.values()) for name, row in scores["classes"].items()]
    print_table(results, ("label", "precision", "recall", "F1", "examples"), rows)
