"""Turns DATA and the flags about files into examples or texts."""

import dataclasses
import itertools
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import tensorflow as tf

from mvcnn_cli import run_folder
from mvcnn_runtime.files import formats
from mvcnn_runtime.files.delimited import as_delimiter
from mvcnn_runtime.files.listing import files_under
from mvcnn_runtime.files.sheet import Choices, NotInFile, bounded_lines
from mvcnn_runtime.files.text_file import is_unicode, read_lines
from mvcnn_runtime.files.unlabelled import read_texts
from mvcnn_tf import InputError, datasets
from mvcnn_tf.datasets.files.review import Reading

Result = TypeVar("Result")

_FLAGS = [field.name for field in dataclasses.fields(Choices)]
_LINES_LOOKED_AT = 20


class Reader:
    """Reads by the flags that were given, and failing those by what a run remembers."""

    def __init__(self, arguments: Namespace, run: str | None = None) -> None:
        self._arguments = arguments
        self._given = {name: getattr(arguments, name) for name in _FLAGS}
        self.remembered = {} if run is None else run_folder.read_record(run).get("reading", {})

    def load(
        self, source: str, labels: Sequence[Any] = (), unlabelled: bool = False
    ) -> datasets.Splits:
        """Training data. The columns that it is found to have are remembered for other files."""
        own = {"sentences_only": self._arguments.sentences_only, "fold": self._arguments.fold}
        data = self._attempt(
            source,
            lambda c: datasets.load(source, labels=labels, unlabelled=unlabelled, **own, **vars(c)),
        )
        given = {name: value for name, value in self._given.items() if value is not None}
        self.remembered = self.remembered | _chosen(data.reading, given) | {"fold": own["fold"]}
        self.remembered.pop("weight_column", None)  # a file to be scored need not have one
        return data

    def load_split(self, source: str, split: str, labels: Sequence[Any] = ()) -> tf.data.Dataset:
        """The `validation` or `test` split of a data set or folder, or the whole of a file."""
        fold = self._arguments.fold
        fold = self.remembered.get("fold") if fold is None else fold
        own: dict[str, Any] = {"fold": fold if source == "subj" else None, "labels": labels}

        def load(choices: Choices) -> datasets.Splits:
            unweighted = dataclasses.replace(choices, weight_column=None)
            return datasets.load(source, **own, **vars(unweighted))

        # In a small file, columns of marks may vary too little to be recognised again.
        data = self._attempt(source, load, self.remembered.get("mark_columns"))
        if data.validation is None and data.test is None:
            return data.train
        if getattr(data, split) is None:
            raise InputError(f"{source} has no {split} split. Give a file instead.")
        return getattr(data, split)

    def is_table(self, source: str) -> bool:
        """Whether a file of unlabelled text has columns, and not one text a line."""
        implied = any(self._given[name] for name in ("text_column", "header", "delimiter"))
        return implied or formats.is_table(Path(source))

    def table(self, source: str) -> Any:
        return self._attempt(source, lambda choices: read_texts(Path(source), choices))

    def texts(self, source: str) -> Any:
        """Of a data set's training split, a folder of examples, a table or a file of lines."""
        path = Path(source)
        if source in datasets.NAMES or (path.is_dir() and not formats.is_in_parts(path)):
            return self.load(source).train
        if path.is_dir() or self.is_table(source):
            return [text for _, text in self.table(source)[1] if text]
        return list(filter(None, map(str.strip, bounded_lines(path, self.encoding(source)))))

    def encoding(self, source: str) -> str | None:
        """The one that was given or is remembered, or None to have it detected."""
        given, recalled = self._given["encoding"], self.remembered.get("encoding")
        # Unicode shows itself, and an older encoding would turn it into nonsense in silence.
        if given or not recalled or all(map(is_unicode, _files(source))):
            return given
        return recalled

    def _attempt(
        self, source: str, read: Callable[[Choices], Result], marks: list[str] | None = None
    ) -> Result:
        remembered: dict[str, Any] = self.remembered | {"encoding": self.encoding(source)}
        remembered["label_column"] = remembered.get("label_column") or marks
        recalled = {name: remembered.get(name) for name in _FLAGS if self._given[name] is None}
        if recalled.get("delimiter") and not _holds(source, str(recalled["delimiter"])):
            recalled["delimiter"] = None
        if any(recalled.values()):
            try:
                return read(Choices(**self._given | recalled))
            except NotInFile:  # another kind of file
                recalled |= dict.fromkeys(recalled.keys() - {"label_separator"})
        return read(Choices(**self._given | recalled))


def _chosen(reading: Reading | None, given: dict[str, Any]) -> dict[str, Any]:
    if reading is None or not reading.header:
        return given
    chosen = given | {"text_column": reading.text_columns}
    if not reading.mark_columns:
        return chosen | {"label_column": reading.label_column}
    # Further training finds them afresh, as a newer file may have more labels.
    return {"label_column": None, "mark_columns": reading.mark_columns} | chosen


def _files(source: str) -> list[Path]:
    path = Path(source).expanduser()
    return files_under(path) if path.is_dir() else [path] if path.is_file() else []


def _holds(source: str, delimiter: str) -> bool:
    """Whether most of the first lines do. Latin-1 finds an ASCII character in any encoding."""
    files = _files(source)[:1]
    lines = (line for file in files for line in read_lines(file, "latin-1", 1 << 16))
    top = list(itertools.islice(filter(str.strip, lines), _LINES_LOOKED_AT))
    return 2 * sum(as_delimiter(delimiter) in line for line in top) > len(top)
