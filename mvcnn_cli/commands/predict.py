"""`mvcnn predict`."""

import contextlib
import io
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from mvcnn_cli import output_checks
from mvcnn_cli.answering import open_answerer
from mvcnn_cli.prediction_input import open_inputs
from mvcnn_cli.prediction_output import AddedColumns, JsonLines, answers
from mvcnn_cli.table_reading import TableReader
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.streams import is_stream, open_stream


def run(arguments: Namespace, results: TextIO) -> None:
    _check_output(arguments, results)
    suffix = arguments.output.suffix.lower() if arguments.output else ""
    adds_columns = arguments.csv or suffix in (".csv", ".tsv")
    model = open_answerer(arguments.model, arguments.threads)
    reader = TableReader(arguments, arguments.model)
    layout, batches = open_inputs(arguments, reader, whole_lines=adds_columns)
    settings = (arguments.top_k, arguments.threshold)

    with _destination(arguments.output, results) as out:
        writer: AddedColumns | JsonLines = JsonLines(out)
        if adds_columns:
            (example,) = answers(model, model.assess([""]), *settings)
            separator = arguments.label_separator or reader.remembered.get("label_separator")
            writer = AddedColumns(out, layout, example, separator or "|", suffix)
        for batch in batches:
            assessment = model.assess([text for _, text in batch])
            writer.write([cells for cells, _ in batch], answers(model, assessment, *settings))
            out.flush()


def _check_output(arguments: Namespace, results: TextIO) -> None:
    path = arguments.output
    texts = sys.stdin if arguments.file in (None, "-") else Path(arguments.file)
    read = [texts, *output_checks.model_files(arguments.model)]
    output_checks.check_not_an_input(path or results, read)
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --output the name of a file.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".gz"):
        raise InputError(f"Cannot write {path.suffix} files. Name a .csv or a .jsonl file.")


@contextlib.contextmanager
def _destination(path: Path | None, results: TextIO) -> Iterator[TextIO]:
    if path is None:
        yield results
        return
    with contextlib.ExitStack() as stack:
        # A pipe's reader gets each answer as it is made, so there is no draft.
        file = (
            open_stream(path) if is_stream(path) else stack.enter_context(staged(path)).open("wb")
        )
        with io.TextIOWrapper(file, "utf-8", errors="replace", newline="") as text:
            yield text
