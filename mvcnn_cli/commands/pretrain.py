"""`mvcnn pretrain`."""

from argparse import Namespace
from typing import TextIO

from mvcnn_cli.commands.flags import data_reader, model_choice
from mvcnn_cli.tables import print_table
from mvcnn_tf.runs.pretrain import pretrain


def run(arguments: Namespace, results: TextIO) -> None:
    choice = model_choice(arguments)
    finished = pretrain(
        choice.build,
        data_reader(arguments),
        choice.folder(arguments.out, arguments.overwrite, arguments.resume),
        arguments.corpus,
        validation=arguments.validation,
        epochs=arguments.epochs,
        steps=arguments.steps,
    )
    if finished.metrics and not finished.was_finished:
        print_table(results, ("metric", "value"), finished.metrics["pretraining"].items())
