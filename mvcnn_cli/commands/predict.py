"""`mvcnn predict`."""

import contextlib
import csv
import io
import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import orjson

from mvcnn_cli.answering import Answerer, open_answerer
from mvcnn_cli.commands.flags import file_choices
from mvcnn_cli.text_input import Batch, open_inputs
from mvcnn_runtime import run_files
from mvcnn_runtime.abstention import Assessment
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.formulas import guarded
from mvcnn_runtime.files.layout import Layout
from mvcnn_runtime.streams import is_stream, open_stream
from mvcnn_runtime.table_reading import TableReader


class _Picks(NamedTuple):
    """For each text, one of a few `values`. Each of those is then formatted only once."""

    values: Sequence[Any]
    places: np.ndarray

    def formatted(self, form: Callable[[Any], str]) -> list[str]:
        forms = np.empty(len(self.values), object)
        for place in np.flatnonzero(np.bincount(self.places)).tolist():
            forms[place] = form(self.values[place])
        return forms[self.places].tolist()


class _Answers(NamedTuple):
    """Column by column, since a Python object for each text takes longer than answering it.

    Attributes:
        ranks: For each rank that is asked for, its labels and their probabilities.
    """

    label: _Picks
    probability: np.ndarray
    notes: dict[str, _Picks]
    labels: list[Any] | None
    ranks: list[tuple[_Picks, np.ndarray]]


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
            example = _answers(model, model.assess([""]), *settings)
            separator = arguments.label_separator or reader.remembered.get("label_separator")
            writer = _AddedColumns(out, layout, example, separator or "|", suffix)
        for batch in batches:
            writer.write(batch, _answers(model, model.assess(batch.texts), *settings))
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
) -> _Answers:
    probabilities, rule = assessment.probabilities, (model.threshold, model.abstain_below)
    labels, best = model.classes.values, probabilities.argmax(1)
    rows = np.arange(len(best))
    chances = probabilities[rows, best].astype(np.float64)
    answered = chances >= (threshold or 0)
    if model.abstain_below is not None:
        answered &= assessment.answered(model.classes, *rule, threshold)
    notes = {}
    if threshold is not None or model.abstain_below is not None:
        notes["best_label"] = _Picks(labels, best)
    if assessment.familiar is not None:
        notes["familiar"] = _Picks((False, True), assessment.familiar.astype(int))
    chosen = assessment.decisions(model.classes, *rule, threshold) if model.classes.multi else None
    orders = np.argsort(-probabilities, 1, kind="stable").T[:top_k] if top_k else ()
    ranks = [(_Picks(labels, order), probabilities[rows, order]) for order in orders]
    label = _Picks((*labels, None), np.where(answered, best, len(labels)))
    return _Answers(label, chances, notes, chosen, ranks)


def _decimals(chances: np.ndarray) -> list[str]:
    rounded = chances.astype(np.float64).round(6)
    return orjson.dumps(rounded, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode().split(",")


class _JsonLines:
    def __init__(self, results: TextIO) -> None:
        self._results = results

    def write(self, batch: Batch, answers: _Answers) -> None:
        count = len(answers.probability)
        columns = self._labelled("", answers.label, answers.probability)
        for name, picks in answers.notes.items():
            columns += [[f', "{name}": '] * count, picks.formatted(json.dumps)]
        if answers.labels is not None:
            columns.append([f', "labels": {json.dumps(chosen)}' for chosen in answers.labels])
        for rank, (label, chances) in enumerate(answers.ranks):
            columns += self._labelled("}, " if rank else ', "top": [', label, chances)
        parts = ["}]}\n" if answers.ranks else "}\n"] * (count * (len(columns) + 1))
        for at, column in enumerate(columns):
            parts[at :: len(columns) + 1] = column
        self._results.write("".join(parts))

    def _labelled(self, before: str, label: _Picks, chances: np.ndarray) -> list[list[str]]:
        starts = label.formatted(lambda x: f'{before}{{"label": {json.dumps(x)}, "probability": ')
        return [starts, _decimals(chances)]


class _AddedColumns:
    """`layout` is None for one text a line. Only cells from a CSV file are written unguarded."""

    def __init__(
        self,
        results: TextIO,
        layout: Layout | None,
        example: _Answers,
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

    def write(self, batch: Batch, answers: _Answers) -> None:
        added = zip(*self._cells(answers).values(), strict=True)
        pairs = zip(batch, added, strict=True)
        self._writer.writerows([*self._own(cells), *more] for (cells, _), more in pairs)

    def _own(self, cells: Sequence[str]) -> list[str]:
        kept = list(cells if self._as_they_were else map(guarded, cells))
        return kept + [""] * (self._width - len(kept))

    def _cells(self, answers: _Answers) -> dict[str, list[str]]:
        cells = {"label": answers.label.formatted(guarded)}
        cells["probability"] = _decimals(answers.probability)
        if answers.labels is not None:
            joined = (self._separator.join(map(str, chosen or ())) for chosen in answers.labels)
            cells["labels"] = list(map(guarded, joined))
        for rank, (label, chances) in enumerate(answers.ranks[1:], 2):
            cells[f"label_{rank}"] = label.formatted(guarded)
            cells[f"probability_{rank}"] = _decimals(chances)
        return cells | {name: picks.formatted(guarded) for name, picks in answers.notes.items()}


def _delimiter(layout: Layout | None, suffix: str) -> str:
    """The input's own, unless the output file's `suffix` promises another."""
    own = layout.sheet.delimiter if layout else ","
    if suffix == ".tsv":
        return "\t"
    return "," if suffix == ".csv" and own == "\t" else own
