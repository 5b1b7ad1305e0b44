"""`mvcnn list`."""

from argparse import Namespace
from pathlib import Path
from typing import TextIO

import zoo
from mvcnn_cli.tables import print_table
from mvcnn_tf.channels import corpus_tables, shared_table
from zoo import shipped
from zoo.registry import find


def run(arguments: Namespace, results: TextIO) -> None:
    rows = []
    for name in zoo.list_models():
        entry, model = find(name), zoo.build(name, weights=None)
        sizes = (model.encoder.count_params(), sum(model.embedding.dims))
        rows.append((name, *sizes, entry.paper, entry.builder.__doc__))
    print_table(results, ("model", "encoder weights", "weights a word", "paper", ""), rows)

    weights = [
        ("shipped:general", _size(shared_table.PATH), "", "The table that the others share.")
    ]
    for name in corpus_tables.NAMES:
        size = _size(corpus_tables.path(name))
        weights.append((f"shipped:{name}", size, "", "A channel of mvcnn:general."))
    for name in zoo.list_models():
        for kind in shipped.names(name):
            summary, accuracy = shipped.summary_and_accuracy(name, kind)
            weights.append((f"{name}:{kind}", _size(shipped.path(name, kind)), accuracy, summary))
    print(file=results)
    print_table(results, ("weights", "size", "test accuracy", ""), weights)


def _size(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:.1f} MB" if path.exists() else ""
