"""`mvcnn train`."""

import sys
from argparse import Namespace
from typing import Any, TextIO

from mvcnn_cli import inputs, run_folder
from mvcnn_cli.tables import print_table
from mvcnn_tf import datasets
from mvcnn_tf.datasets.split import split_validation
from mvcnn_tf.evaluation.scores import score_model


def run(arguments: Namespace, results: TextIO) -> None:
    run_folder.check_free(arguments.out, arguments.overwrite)
    task = arguments.task or (arguments.data if arguments.data in datasets.NAMES else None)
    model = inputs.build_model(arguments, task=task, freeze=arguments.freeze)

    data = inputs.load_data(arguments.data, arguments)
    train, validation, test = data.train, data.validation, data.test
    if arguments.test:
        test = inputs.load_split(arguments.test, "test", arguments)
    if arguments.validation:
        validation = inputs.load_split(arguments.validation, "validation", arguments)
    if validation is None:
        train, validation = split_validation(train)
    if validation is None:
        print("Too few texts to hold any out, so there is no validation score.")
    print(f"Training {model.name} on {len(train):,} texts.")

    history = model.fit(
        train,
        validation_data=validation,
        epochs=arguments.epochs,
        keep_best=True,
        verbose=1 if sys.stderr.isatty() else 2,
    )
    parts = {"validation": validation, "test": test}
    scores = {name: score_model(model, rows) for name, rows in parts.items() if rows is not None}
    metrics: dict[str, Any] = {"validation": None, **scores, "history": history.history}
    run_folder.write_run(arguments, model, metrics)
    print(f"Wrote {arguments.out}")
    if scores:
        rows = [(name, s["accuracy"], s["macro_f1"], s["examples"]) for name, s in scores.items()]
        print_table(results, ("split", "accuracy", "macro-F1", "examples"), rows)
