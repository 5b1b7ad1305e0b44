"""`mvcnn rollback`."""

from argparse import Namespace
from typing import TextIO

from mvcnn_runtime.versions import rollback


def run(arguments: Namespace, results: TextIO) -> None:
    print(rollback(arguments.folder), file=results)
