"""`mvcnn evaluate`."""

import json
from argparse import Namespace
from typing import TextIO

from mvcnn_cli.answering import open_answerer
from mvcnn_cli.commands.flags import scored_data, scoring_options
from mvcnn_cli.tables import headline, intervals, print_table
from mvcnn_runtime.scoring.evaluating import evaluate


def run(arguments: Namespace, results: TextIO) -> None:
    model = open_answerer(arguments.model)
    data = scored_data(arguments, arguments.data, arguments.model)
    scores = evaluate(model, data, **scoring_options(arguments, arguments.model))
    if arguments.json:
        print(json.dumps(scores), file=results)
        return
    multi_label = model.classes.multi
    overall = headline(scores, multi_label)
    if "overlap" in scores:
        title = "trained on" if scores["is_training_data"] else "left out, as trained on"
        overall[title] = scores["overlap"]
    overall["calibration error"] = scores["calibration_error"]
    if "coverage" in scores:
        overall |= {"coverage": scores["coverage"], "precision": scores["precision"]}
    if multi_label:
        overall |= {f"P@{k}": value for k, value in scores["precision_at_k"].items()}
        overall |= {f"R@{k}": value for k, value in scores["recall_at_k"].items()}
    overall |= intervals(scores, multi_label)
    print_table(results, list(overall), [list(overall.values())])
    print(file=results)
    classes = [(name, *row.values()) for name, row in scores["classes"].items()]
    print_table(results, ("label", "precision", "recall", "F1", "examples"), classes)
