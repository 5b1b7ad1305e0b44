"""`mvcnn predict`."""

import contextlib
import csv
import io
import itertools
import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from mvcnn_cli.answering import Answerer, open_answerer
from mvcnn_cli.commands.flags import file_choices
from mvcnn_cli.text_input import open_inputs
from mvcnn_runtime import run_files
from mvcnn_runtime.abstention import Assessment
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.formulas import guarded
from mvcnn_runtime.files.layout import Layout
from mvcnn_runtime.streams import is_stream, open_stream
from mvcnn_runtime.table_reading import TableReader

Answer = dict[str, Any]


def run(arguments: Namespace, results: TextIO) -> None:
    _check_output(arguments, results)
    suffix = arguments.output.suffix.lower() if arguments.output else ""
    adds_columns = arguments.csv or suffix in (".csv", ".tsv")
    model = open_answerer(arguments.model, arguments.threads)
    reader = TableReader(file_choices(arguments), arguments.model)
    layout, batches = open_inputs(arguments.file, reader, whole_lines=adds_columns)
    settings = (arguments.top_k, arguments.threshold)

    with _destination(arguments.output, results) as out:
        writer: _AddedColumns | _JsonLines = _JsonLines(out)
        if adds_columns:
            (example,) = _answers(model, model.assess([""]), *settings)
            separator = arguments.label_separator or reader.remembered.get("label_separator")
            writer = _AddedColumns(out, layout, example, separator or "|", suffix)
        for batch in batches:
            assessment = model.assess([text for _, text in batch])
            writer.write([cells for cells, _ in batch], _answers(model, assessment, *settings))
            out.flush()


def _check_output(arguments: Namespace, results: TextIO) -> None:
    path = arguments.output
    texts = sys.stdin if arguments.file in (None, "-") else Path(arguments.file)
    read = [texts, *run_files.model_files(arguments.model)]
    run_files.check_not_an_input(path or results, read)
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


def _answers(
    model: Answerer, assessment: Assessment, top_k: int | None, threshold: float | None
) -> list[Answer]:
    probabilities, rule = assessment.probabilities, (model.threshold, model.abstain_below)
    tops = zip(probabilities.argmax(1).tolist(), probabilities.max(1).tolist(), strict=True)
    labels, least = model.classes.values, threshold or 0
    rows: list[Answer] = [
        {"label": labels[column] if chance >= least else None, "probability": round(chance, 6)}
        for column, chance in tops
    ]
    if model.abstain_below is not None:
        answered = assessment.answered(model.classes, *rule, threshold)
        for row in itertools.compress(rows, (~answered).tolist()):
            row["label"] = None
    if threshold is not None or model.abstain_below is not None:
        for row, column in zip(rows, probabilities.argmax(1).tolist(), strict=True):
            row["best_label"] = labels[column]
    if assessment.familiar is not None:
        for row, is_familiar in zip(rows, assessment.familiar.tolist(), strict=True):
            row["familiar"] = is_familiar
    if model.classes.multi:
        chosen_labels = assessment.decisions(model.classes, *rule, threshold)
        for row, chosen in zip(rows, chosen_labels, strict=True):
            row["labels"] = chosen
    if top_k:
        rankings = model.classes.ranked(probabilities, top_k)
        for row, ranked in zip(rows, rankings, strict=True):
            row["top"] = [{"label": label, "probability": round(p, 6)} for label, p in ranked]
    return rows


class _JsonLines:
    def __init__(self, results: TextIO) -> None:
        self._results = results

    def write(self, inputs: Sequence[Any], rows: Sequence[Answer]) -> None:
        self._results.write("".join(json.dumps(row) + "\n" for row in rows))


class _AddedColumns:
    """`layout` is None for one text a line. Only cells from a CSV file are written unguarded."""

    def __init__(
        self,
        results: TextIO,
        layout: Layout | None,
        example: Answer,
        separator: str,
        suffix: str,
    ) -> None:
        self._separator = separator
        self._as_they_were = layout is not None and layout.sheet.is_delimited
        self._writer = csv.writer(results, delimiter=_delimiter(layout, suffix))
        self._width = max(len(row.cells) for row in layout.sheet.rows()) if layout else 1
        header: list[str] | None = ["text"]
        if layout is not None:
            self._writer.writerows(self._own(row.cells) for row in layout.titles)
            header = layout.header.cells if layout.header else layout.sheet.names
        if header:
            taken = {name.strip().casefold() for name in header}
            prefix = "predicted_"
            while any(prefix + name in taken for name in self._cells(example)):
                prefix = f"new_{prefix}"
            added = [prefix + name for name in self._cells(example)]
            self._writer.writerow(self._own(header) + added)

    def write(self, inputs: Sequence[Any], rows: Sequence[Answer]) -> None:
        for cells, row in zip(inputs, rows, strict=True):
            self._writer.writerow([*self._own(cells), *map(guarded, self._cells(row).values())])

    def _own(self, cells: Sequence[str]) -> list[str]:
        kept = list(cells if self._as_they_were else map(guarded, cells))
        return kept + [""] * (self._width - len(kept))

    def _cells(self, row: Answer) -> dict[str, Any]:
        cells = {"label": row["label"], "probability": row["probability"]}
        if "labels" in row:
            cells["labels"] = self._separator.join(map(str, row["labels"] or ()))
        for rank, entry in enumerate(row.get("top", ())[1:], 2):
            cells |= {f"{name}_{rank}": value for name, value in entry.items()}
        return cells | {name: row[name] for name in ("best_label", "familiar") if name in row}


def _delimiter(layout: Layout | None, suffix: str) -> str:
    """The input's own, unless the output file's `suffix` promises another."""
    own = layout.sheet.delimiter if layout else ","
    if suffix == ".tsv":
        return "\t"
    return "," if suffix == ".csv" and own == "\t" else own
