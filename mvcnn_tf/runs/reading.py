"""Turns DATA and the flags about files into examples or texts."""

import copy
import operator
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.places import Places
from mvcnn_runtime.examples.reading import ONLY_FOR_TRAINING
from mvcnn_runtime.examples.review import Reading
from mvcnn_runtime.files import formats
from mvcnn_runtime.files.delimited import as_delimiter
from mvcnn_runtime.files.listing import files_under
from mvcnn_runtime.files.sheet import Choices, as_list, bounded_lines
from mvcnn_runtime.table_reading import TableReader
from mvcnn_tf import datasets
from mvcnn_tf.datasets.examples import as_strings

_LAYOUT = operator.attrgetter("layout")


class Reader(TableReader):
    """Adds labelled examples and the data sets, which need TensorFlow."""

    def __init__(
        self,
        given: Choices,
        run: str | None = None,
        sentences_only: bool = False,
        fold: int | None = None,
    ) -> None:
        super().__init__(given, run)
        self._sentences_only = sentences_only
        self._fold = fold

    def load(
        self,
        source: str,
        labels: Sequence[Any] = (),
        unlabelled: bool = False,
        add: Sequence[str] = (),
    ) -> datasets.Splits:
        """Training data. The columns that it is found to have are remembered for other files."""
        own: dict[str, Any] = {"sentences_only": self._sentences_only, "fold": self._fold}
        own |= {"labels": labels, "unlabelled": unlabelled, "add": add}

        def load(choices: Choices) -> datasets.Splits:
            return datasets.load(source, **own, **vars(choices))

        data = self.attempt(source, load, _LAYOUT)
        given = {name: value for name, value in self.given.items() if value is not None}
        self.remembered = self.remembered | _chosen(data.reading, given) | {"fold": own["fold"]}
        self.remembered.pop("weight_column", None)
        return data

    def load_split(self, source: str, split: str, labels: Sequence[Any] = ()) -> tf.data.Dataset:
        """The `validation` or `test` split of a data set or folder, or the whole of a file."""
        return self.load_placed_split(source, split, labels)[0]

    def load_placed_split(
        self, source: str, split: str, labels: Sequence[Any] = ()
    ) -> tuple[tf.data.Dataset, Places | None]:
        """`load_split`, and where its rows stand."""
        fold = self.remembered.get("fold") if self._fold is None else self._fold
        own: dict[str, Any] = {"fold": fold if source == "subj" else None, "labels": labels}

        def load(choices: Choices) -> datasets.Splits:
            fewer: dict[str, Any] = vars(choices) | dict.fromkeys(ONLY_FOR_TRAINING)
            return datasets.load(source, **own, **fewer)

        # In a small file, columns of marks may vary too little to be recognised again.
        data = self.attempt(source, load, _LAYOUT, self.remembered.get("mark_columns"))
        if data.validation is None and data.test is None:
            return data.train, data.places.get("train")
        if getattr(data, split) is None:
            raise InputError(f"{source} has no {split} split. Give a file instead.")
        return getattr(data, split), data.places.get(split)

    def texts(self, source: str) -> Any:
        """Of a data set's training split, a folder of examples, a table or a file of lines."""
        path = Path(source)
        if source in datasets.NAMES or (path.is_dir() and not formats.is_in_parts(path)):
            return self.load(source).train
        if path.is_dir() or self.is_table(source):
            return [text for _, text in self.table(source)[1] if text]
        return self._lines(source)

    def unlabelled_texts(self, source: str) -> list[str]:
        """Returns the texts of a file, or of all the files in a folder, that goes with DATA."""
        path = Path(source)
        if path.is_dir() and not formats.is_in_parts(path):
            return [text for file in files_under(path) for text in self.unlabelled_texts(str(file))]
        if path.is_file() and not formats.is_table(path):
            lines = self._lines(source)
            if not (lines and self._has_columns(lines[0])):
                return lines
        # A copy reads it, since the run has to remember how DATA was read, and not this file.
        return as_strings(copy.copy(self).texts(source))

    def _lines(self, source: str) -> list[str]:
        lines = bounded_lines(Path(source), self.encoding(source))
        return list(filter(None, map(str.strip, lines)))

    def _has_columns(self, first_line: str) -> bool:
        """Flags about columns may be meant for DATA alone, so a plain file has to fit them."""
        delimiter, names = self.given["delimiter"], as_list(self.given["text_column"])
        cells = {cell.strip(' "') for cell in re.split("[,;|\t]", first_line)}
        is_delimited = bool(delimiter and as_delimiter(delimiter) in first_line)
        return is_delimited or not cells.isdisjoint(names)


def _chosen(reading: Reading | None, given: dict[str, Any]) -> dict[str, Any]:
    if reading is None or not reading.header:
        return given
    chosen = given | {"text_column": reading.text_columns}
    if not reading.mark_columns:
        return chosen | {"label_column": reading.label_column}
    # Further training finds them afresh, as a newer file may have more labels.
    return {"label_column": None, "mark_columns": reading.mark_columns} | chosen
