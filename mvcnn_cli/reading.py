"""Turns DATA and the flags about files into examples or texts."""

import dataclasses
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import tensorflow as tf

from mvcnn_cli import run_folder
from mvcnn_tf import InputError, datasets
from mvcnn_tf.datasets.files import formats
from mvcnn_tf.datasets.files.review import Reading
from mvcnn_tf.datasets.files.sheet import Choices, NotInFile, bounded_lines
from mvcnn_tf.datasets.files.unlabelled import read_texts
from mvcnn_tf.datasets.text_file import detect_encoding

Result = TypeVar("Result")

_FLAGS = [field.name for field in dataclasses.fields(Choices)]


class Reader:
    """Reads by the flags that were given, and failing those by what a run remembers."""

    def __init__(self, arguments: Namespace, run: str | None = None) -> None:
        self._arguments = arguments
        self._given = {name: getattr(arguments, name) for name in _FLAGS}
        self.remembered = {} if run is None else run_folder.read_record(run).get("reading", {})

    def load(self, source: str, labels: Sequence[Any] = ()) -> datasets.Splits:
        """Training data. The columns that it is found to have are remembered for other files."""
        own = {"sentences_only": self._arguments.sentences_only, "fold": self._arguments.fold}
        data = self._attempt(
            source, lambda c: datasets.load(source, labels=labels, **own, **vars(c))
        )
        given = {name: value for name, value in self._given.items() if value is not None}
        self.remembered = {**self.remembered, **given, **_chosen(data.reading), "fold": own["fold"]}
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

        data = self._attempt(source, load)
        if data.validation is None and data.test is None:
            return data.train
        if getattr(data, split) is None:
            raise InputError(f"{source} has no {split} split. Give a file instead.")
        return getattr(data, split)

    def is_table(self, source: str) -> bool:
        """Whether a file of unlabelled text has columns, and not one text a line."""
        return bool(self._given["text_column"] or self._given["header"]) or formats.is_table(
            Path(source)
        )

    def table(self, source: str) -> Any:
        return self._attempt(source, lambda choices: read_texts(Path(source), choices))

    def texts(self, source: str) -> Any:
        """Of a data set's training split, a folder of examples, a table or a file of lines."""
        if source in datasets.NAMES or Path(source).is_dir():
            return self.load(source).train
        if self.is_table(source):
            return [text for _, text in self.table(source)[1] if text]
        return list(
            filter(None, map(str.strip, bounded_lines(Path(source), self._given["encoding"])))
        )

    def _attempt(self, source: str, read: Callable[[Choices], Result]) -> Result:
        recalled = {name: self.remembered.get(name) for name in _FLAGS if self._given[name] is None}
        # Unicode shows itself, and an older encoding would turn it into nonsense in silence.
        if recalled.get("encoding") and _is_unicode(Path(source)):
            recalled["encoding"] = None
        if any(recalled.values()):
            try:
                return read(Choices(**self._given | recalled))
            except NotInFile:  # another kind of file
                recalled |= {name: None for name in recalled if name != "label_separator"}
        return read(Choices(**self._given | recalled))


def _chosen(reading: Reading | None) -> dict[str, Any]:
    if reading is None or not reading.header:
        return {}
    return {"text_column": reading.text_columns, "label_column": reading.label_column}


def _is_unicode(path: Path) -> bool:
    try:
        return detect_encoding(path, notice=False).lower().startswith("utf")
    except InputError:  # not a text file
        return False
