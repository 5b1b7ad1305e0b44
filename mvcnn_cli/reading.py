"""Turns DATA and the flags about files into examples or texts."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from mvcnn_cli.table_reading import TableReader
from mvcnn_runtime.files import formats
from mvcnn_runtime.files.sheet import Choices, bounded_lines
from mvcnn_tf import InputError, datasets
from mvcnn_tf.datasets.files.places import Places
from mvcnn_tf.datasets.files.review import Reading


class Reader(TableReader):
    """Adds labelled examples and the data sets, which need TensorFlow."""

    def load(
        self,
        source: str,
        labels: Sequence[Any] = (),
        unlabelled: bool = False,
        add: Sequence[str] = (),
    ) -> datasets.Splits:
        """Training data. The columns that it is found to have are remembered for other files."""
        own = {"sentences_only": self.arguments.sentences_only, "fold": self.arguments.fold}
        own |= {"labels": labels, "unlabelled": unlabelled, "add": add}
        data = self.attempt(source, lambda choices: datasets.load(source, **own, **vars(choices)))
        given = {name: value for name, value in self.given.items() if value is not None}
        self.remembered = self.remembered | _chosen(data.reading, given) | {"fold": own["fold"]}
        self.remembered.pop("weight_column", None)  # a file to be scored need not have one
        return data

    def load_split(self, source: str, split: str, labels: Sequence[Any] = ()) -> tf.data.Dataset:
        """The `validation` or `test` split of a data set or folder, or the whole of a file."""
        return self.load_placed_split(source, split, labels)[0]

    def load_placed_split(
        self, source: str, split: str, labels: Sequence[Any] = ()
    ) -> tuple[tf.data.Dataset, Places | None]:
        """`load_split`, and where its rows stand."""
        fold = self.arguments.fold
        fold = self.remembered.get("fold") if fold is None else fold
        own: dict[str, Any] = {"fold": fold if source == "subj" else None, "labels": labels}

        def load(choices: Choices) -> datasets.Splits:
            unweighted = dataclasses.replace(choices, weight_column=None)
            return datasets.load(source, **own, **vars(unweighted))

        # In a small file, columns of marks may vary too little to be recognised again.
        data = self.attempt(source, load, self.remembered.get("mark_columns"))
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
        return list(filter(None, map(str.strip, bounded_lines(path, self.encoding(source)))))


def _chosen(reading: Reading | None, given: dict[str, Any]) -> dict[str, Any]:
    if reading is None or not reading.header:
        return given
    chosen = given | {"text_column": reading.text_columns}
    if not reading.mark_columns:
        return chosen | {"label_column": reading.label_column}
    # Further training finds them afresh, as a newer file may have more labels.
    return {"label_column": None, "mark_columns": reading.mark_columns} | chosen
