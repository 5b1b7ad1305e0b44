"""`mvcnn suggest`."""

import itertools
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from mvcnn_cli import review_file
from mvcnn_cli.answering import open_model
from mvcnn_cli.commands.flags import data_reader
from mvcnn_cli.text_input import open_inputs
from mvcnn_runtime import run_files
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.edits.row_ids import RowIds
from mvcnn_runtime.files.columns import label_columns
from mvcnn_runtime.files.layout import Layout
from mvcnn_runtime.files.sheet import Row, Several, as_list
from mvcnn_tf.datasets.examples import as_strings
from mvcnn_tf.evaluation.suggesting import suggest
from mvcnn_tf.runs.reading import Reader


def run(arguments: Namespace, results: TextIO) -> None:
    source = sys.stdin if arguments.file in (None, "-") else Path(arguments.file)
    read = [*run_files.model_files(arguments.model), *map(Path, arguments.exclude)]
    output = review_file.Output(arguments.output, arguments.overwrite)
    review_file.check_output(output, [source, *read])
    model, reader = open_model(arguments.model), data_reader(arguments, arguments.model)
    if not arguments.exclude:
        model.trainer.labelled.warn_if_missing()
    others = (data_reader(arguments, arguments.model).texts(file) for file in arguments.exclude)
    excluded = itertools.chain.from_iterable(map(as_strings, others))

    layout, batches = open_inputs(arguments.file, reader, whole_lines=True)
    pool: Iterator[tuple[Row, str]]
    if layout is None:
        labels: list[int] = []
        lines = enumerate(itertools.chain.from_iterable(batches), 1)
        # A line that is more than its text has a label in fastText's form.
        pool = ((Row(number, cells), text) for number, (cells, text) in lines if cells == [text])
    else:
        labels = _label_columns(layout, reader)
        pool = _rows(layout, labels, False)
        if labels:
            excluded = itertools.chain(excluded, (text for _, text in _rows(layout, labels, True)))
    with tqdm(pool, "Reading", unit=" texts", mininterval=1 if sys.stderr.isatty() else 10) as rows:
        chosen = suggest(model, rows, arguments.count, model.trainer.labelled.holds, excluded)
    if not chosen:
        raise InputError(
            f"{arguments.file or 'Standard input'} has no text left to label: each is blank, has "
            "a label, was trained on or is excluded."
        )

    write_suggestions(output, layout, labels, chosen)
    if len(chosen) < arguments.count:
        print(f"There are only {len(chosen):,} different texts left to label.")
    print(
        f"Wrote {len(chosen):,} rows to {arguments.output}, the most useful first. Fill in their "
        "labels, and give the file to `mvcnn train` with --add."
    )


def write_suggestions(
    output: review_file.Output, layout: Layout | None, labels: list[int], chosen: list[Row]
) -> None:
    """Writes the rows with their own columns, and with `label` if none of those is for labels."""
    columns = review_file.OwnColumns(["text"], [0], [])
    if layout:
        columns = review_file.own_columns(layout, labels)
    if not labels:
        names = review_file.header(columns.names, ["label"])
        columns = review_file.OwnColumns(names, columns.texts, [len(columns.names)])
    ids = RowIds(columns.hashes(), columns.texts)
    rows = []
    for line, cells in chosen:
        own = review_file.own_cells(layout, cells) if layout else cells
        blank_label = [] if labels else [""]
        rows.append([*own, *blank_label, line, ids.of(own)])
    review_file.write(output, layout, review_file.header(columns.names, ["line"]), rows)


def _label_columns(layout: Layout, reader: Reader) -> list[int]:
    """Those that the flag names, or else those that the run's data had, or else `label`."""
    path, names = layout.sheet.path, layout.columns.names
    if given := as_list(reader.given["label_column"]):
        return label_columns(path, names, given)
    recalled = reader.remembered.get("mark_columns") or reader.remembered.get("label_column")
    for wanted in filter(None, (as_list(recalled), as_list("label"))):
        try:
            found = label_columns(path, names, wanted)
        except InputError:
            continue
        # A position that the run remembers says nothing about a file that names its columns.
        is_guess = str(wanted[0]).isdecimal() and not names[found[0]].isdecimal()
        if not is_guess and set(found).isdisjoint(layout.columns.texts):
            return found
    return []


def _rows(layout: Layout, labels: list[int], labelled: bool) -> Iterator[tuple[Row, str]]:
    """Those with a label, or those without. An empty list is a label: it says that none applies."""
    for row in layout.rows():
        cells = layout.cells(row)
        if any(isinstance(cells[at], Several) or cells[at].strip() for at in labels) == labelled:
            yield Row(row.line, cells), layout.text(cells)
