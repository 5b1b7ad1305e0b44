"""`mvcnn audit`."""

import itertools
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from mvcnn_cli import review_file
from mvcnn_cli.commands.flags import data_reader, model_choice
from mvcnn_runtime import run_files
from mvcnn_runtime.files.layout import Layout
from mvcnn_runtime.files.review_columns import AUDIT_COLUMNS
from mvcnn_tf import datasets
from mvcnn_tf.datasets.files.places import Places
from mvcnn_tf.datasets.spool import TextSpool
from mvcnn_tf.evaluation.auditing import Findings, examine
from mvcnn_tf.evaluation.scores import spooled_rows


def run(arguments: Namespace, results: TextIO) -> None:
    channels = run_files.channel_files(arguments.channels)
    read = [Path(arguments.data).expanduser(), *run_files.model_files(arguments.weights)]
    review_file.check_output(arguments.output, read + channels)
    task = arguments.data if arguments.data in datasets.NAMES else None
    model, reader = model_choice(arguments, task).build(), data_reader(arguments, arguments.weights)
    data = reader.load(arguments.data, model.labels)
    if data.validation is not None or data.test is not None:
        print(f"Only the training split of {arguments.data} is audited.")
    texts, labels = spooled_rows(data.train)
    print(f"Training {model.name} on {len(labels):,} texts, and then in {arguments.folds} folds.")
    options = {"epochs": arguments.epochs, "verbose": 1 if sys.stderr.isatty() else 2}
    found = examine(model, data.train, labels, arguments.folds, **options)

    separator = reader.remembered.get("label_separator")
    places, layout = data.places.get("train"), data.layout
    if layout is not None:
        assert places is not None
        names = review_file.own_names(layout, layout.columns.labels)
        rows = _table_rows(layout, places, found, separator)
    else:
        names = ["text", "label", "file"] if places else ["text", "label"]
        rows = _plain_rows(texts, labels, places, found, separator)
    unjudged = range(len(labels), len(labels) + len(_unjudged_lines(data)))
    rows = itertools.chain(rows, _unjudged_rows(data))
    names = review_file.header(names, AUDIT_COLUMNS)
    order = itertools.chain(found.order, unjudged)
    review_file.write(arguments.output, layout, names, rows, order)
    print(
        f"Wrote {arguments.output}. {found.suspects.sum():,} of the {len(labels):,} labels are "
        "suspect, and their rows come first. Correct those that are wrong, and give the file to "
        "`mvcnn train` with --add."
    )


def _table_rows(
    layout: Layout, places: Places, found: Findings, separator: str | None
) -> Iterator[list[Any]]:
    rows = layout.rows()
    for number, line in enumerate(places.lines):
        row = next(row for row in rows if row.line == line)
        cells = review_file.own_cells(layout, layout.cells(row))
        yield [*cells, line, *_verdict(found, number, separator)]


def _plain_rows(
    texts: TextSpool,
    labels: list[Any],
    places: Places | None,
    found: Findings,
    separator: str | None,
) -> Iterator[list[Any]]:
    """For a folder or a data set, which has no one table's columns to keep."""
    for number, (text, label) in enumerate(zip(texts, labels, strict=True)):
        place = places[number] if places else (number + 1,)
        yield [text, _label_cell(label, separator), *place, *_verdict(found, number, separator)]


def _unjudged_lines(data: datasets.Splits) -> set[int]:
    """Of the table's rows that lack a label or a text."""
    skipped = data.reading.skipped if data.reading and data.layout else []
    return {row.line for row in skipped if row.reason in ("no label", "no text")}


def _unjudged_rows(data: datasets.Splits) -> Iterator[list[Any]]:
    layout, lines = data.layout, _unjudged_lines(data)
    for row in layout.rows() if layout and lines else ():
        if layout and row.line in lines:
            yield [*review_file.own_cells(layout, layout.cells(row)), row.line, "", "", "false"]


def _verdict(found: Findings, row: int, separator: str | None) -> list[str]:
    suggested = _label_cell(found.suggested_labels[row], separator)
    return [suggested, f"{found.label_probabilities[row]:.6f}", str(found.suspects[row]).lower()]


def _label_cell(label: Any, separator: str | None) -> str:
    is_list = isinstance(label, list | tuple)
    return review_file.list_cell(label, separator) if is_list else str(label)
