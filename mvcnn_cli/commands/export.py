"""`mvcnn export`."""

from argparse import Namespace
from typing import TextIO

from mvcnn_cli import inputs
from mvcnn_tf.export.saved_model import next_version


def run(arguments: Namespace, results: TextIO) -> None:
    model = inputs.open_model(arguments.model)
    version = next_version(arguments.folder)
    model.export(version)
    print(version, file=results)
