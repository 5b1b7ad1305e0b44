"""`mvcnn distill`."""

from argparse import Namespace
from typing import TextIO

from mvcnn_cli.answering import is_named, open_model
from mvcnn_cli.commands.flags import data_reader, model_choice
from mvcnn_cli.tables import print_run
from mvcnn_tf import datasets
from mvcnn_tf.runs.distill import distill


def run(arguments: Namespace, results: TextIO) -> None:
    named = (arguments.data, arguments.labelled, arguments.validation, arguments.test)
    choice = model_choice(arguments, task=next((x for x in named if x in datasets.NAMES), None))
    finished = distill(
        choice.build,
        data_reader(arguments),
        choice.folder(arguments.out, arguments.overwrite, arguments.resume),
        arguments.data,
        arguments.teacher,
        lambda teacher: open_model(teacher) if is_named(teacher) else teacher,
        labelled=arguments.labelled,
        validation=arguments.validation,
        test=arguments.test,
        augment=arguments.augment,
        temperature=arguments.temperature,
        teacher_labels=arguments.teacher_labels,
        epochs=arguments.epochs,
    )
    if not finished.was_finished:
        print_run(results, finished.metrics)
