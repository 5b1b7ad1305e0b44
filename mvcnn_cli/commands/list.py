"""`mvcnn list`."""

from argparse import Namespace
from typing import TextIO

import zoo
from mvcnn_cli.tables import print_table
from zoo.registry import find


def run(arguments: Namespace, results: TextIO) -> None:
    rows = []
    for name in zoo.list_models():
        entry, model = find(name), zoo.build(name, weights=None)
        sizes = (model.encoder.count_params(), sum(model.embedding.dims))
        rows.append((name, *sizes, entry.paper, entry.builder.__doc__))
    print_table(results, ("model", "encoder weights", "weights a word", "paper", ""), rows)
