"""`mvcnn promote`."""

from argparse import Namespace
from typing import TextIO

import zoo
from mvcnn_cli.answering import is_named, open_model
from mvcnn_cli.commands.flags import FELL_SHORT, scored_data, scoring_options


def run(arguments: Namespace, results: TextIO) -> int:
    source, data = arguments.run, arguments.if_better
    version = zoo.promote(
        open_model(source) if is_named(source) else source,
        arguments.folder,
        if_better=data and scored_data(arguments, data, source),
        **scoring_options(arguments, source),
    )
    if version is None:
        return FELL_SHORT
    print(version, file=results)
    return 0
