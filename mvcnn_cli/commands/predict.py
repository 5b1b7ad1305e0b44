"""`mvcnn predict`."""

import contextlib
import io
import itertools
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO, cast

import numpy as np

from mvcnn_cli import inputs
from mvcnn_cli.prediction_output import AddedColumns, JsonLines, answers
from mvcnn_cli.reading import Reader
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.rules import BYTES_PER_TOKEN
from mvcnn_tf import InputError
from mvcnn_tf.datasets.examples import as_texts
from mvcnn_tf.datasets.files.layout import Layout
from mvcnn_tf.datasets.files.records import FASTTEXT_LABEL
from mvcnn_tf.datasets.files.sheet import bounded_lines
from mvcnn_tf.models.predictor import Predictor, over_texts
from mvcnn_tf.models.word_tables import FoldedTables

_BYTES_AT_ONCE = 1 << 19
_TEXTS_AT_ONCE = 4096

Batch = list[tuple[list[str], str]]  # each input's cells, and its text


def run(arguments: Namespace, results: TextIO) -> None:
    model, reader = inputs.open_model(arguments.model), Reader(arguments, arguments.model)
    model._require_labels()
    model._require_words()
    longest = BYTES_PER_TOKEN * model.tokenizer.max_tokens  # the tokenizer reads no further
    layout, batches = _inputs(arguments, reader, longest)
    predict = over_texts(Predictor(model, FoldedTables(model)).probabilities)
    settings = (arguments.top_k, arguments.threshold)

    with _destination(arguments.output, results) as out:
        writer: AddedColumns | JsonLines = JsonLines(out)
        if arguments.csv or (
            arguments.output and arguments.output.suffix.lower() in (".csv", ".tsv")
        ):
            (example,) = answers(model, np.ones((1, len(model.labels))), *settings)
            separator = arguments.label_separator or reader.remembered.get("label_separator")
            writer = AddedColumns(out, layout, example, separator or "|")
        for batch in batches:
            probabilities = predict(as_texts([text[:longest] for _, text in batch])).numpy()
            writer.write([cells for cells, _ in batch], answers(model, probabilities, *settings))
            out.flush()


@contextlib.contextmanager
def _destination(path: Path | None, results: TextIO) -> Iterator[TextIO]:
    if path is None:
        yield results
        return
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".gz"):
        raise InputError(f"Cannot write {path.suffix} files. Name a .csv or a .jsonl file.")
    with (
        staged(path) as draft,
        draft.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        yield file


def _inputs(
    arguments: Namespace, reader: Reader, longest: int
) -> tuple[Layout | None, Iterator[Batch]]:
    if arguments.file in (None, "-"):
        stream = cast(io.BufferedReader, sys.stdin.buffer)
        return None, _lines_as_they_come(stream, longest)
    if reader.is_table(arguments.file):
        layout, rows = reader.table(arguments.file)
        return layout, _batched((row.cells, text) for row, text in rows)
    lines = (
        line.rstrip("\r\n") for line in bounded_lines(Path(arguments.file), arguments.encoding)
    )
    return None, _batched(([line], FASTTEXT_LABEL.sub("", line)) for line in lines)


def _batched(rows: Iterable[tuple[list[str], str]]) -> Iterator[Batch]:
    rest = iter(rows)
    return iter(lambda: list(itertools.islice(rest, _TEXTS_AT_ONCE)), [])


def _lines_as_they_come(stream: io.BufferedReader, longest: int) -> Iterator[Batch]:
    """Whatever whole lines have arrived, so a slow pipe is answered line by line."""

    def decoded(lines: list[bytes]) -> Batch:
        return [([text := line.decode(errors="replace").rstrip("\r")], text) for line in lines]

    unfinished = b""
    while data := stream.read1(_BYTES_AT_ONCE):
        *lines, unfinished = (unfinished + data).split(b"\n")
        unfinished = unfinished[:longest]
        if lines:
            yield decoded(lines)
    if unfinished:
        yield decoded([unfinished])
