"""`mvcnn serve`."""

from argparse import Namespace
from typing import TextIO

from mvcnn_cli.server import serve


def run(arguments: Namespace, results: TextIO) -> None:
    serve(**{name: value for name, value in vars(arguments).items() if name != "command"})
