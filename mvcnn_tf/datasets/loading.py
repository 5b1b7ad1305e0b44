"""`datasets.load`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

from mvcnn_tf.datasets.csv_file import Reading, read_csv
from mvcnn_tf.datasets.examples import as_texts
from mvcnn_tf.errors import InputError, unknown_name

NAMES = ("sst2", "sst5", "subj", "sentiment140", "trec", "trec50")


@dataclass(frozen=True)
class Splits:
    """Unbatched datasets of (text, label) strings; None for a part that the source lacks.

    For a file, `reading` says which columns were used and which rows were skipped.
    """

    train: tf.data.Dataset
    validation: tf.data.Dataset | None = None
    test: tf.data.Dataset | None = None
    reading: Reading | None = None


def load(
    source: str | os.PathLike[str],
    *,
    sentences_only: bool = False,
    fold: int | None = None,
    text_column: str | int | Sequence[str | int] | None = None,
    label_column: str | int | None = None,
    encoding: str | None = None,
) -> Splits:
    """A benchmark by name, or a CSV file with a header, whose rows all go to `train`.

    Args:
        source: One of `NAMES`, or a path.
        sentences_only: For SST, train on whole sentences and not on every labelled phrase.
        fold: For Subj, which of the 10 folds is the test set; 0 by default.
        text_column: A name, or a position counted from 1. The texts of several are joined.
        label_column: A name, or a position counted from 1.
        encoding: Of the file; by default it is detected.
    """
    if sentences_only and source not in ("sst2", "sst5"):
        raise InputError(f"Only sst2 and sst5 have phrases to leave out; {source} does not.")
    if fold is not None and source != "subj":
        raise InputError(f"Only subj comes in folds; {source} does not.")
    if isinstance(source, str) and source in NAMES:
        from mvcnn_tf.datasets.benchmarks import read_benchmark  # TFDS is slow to import

        train, validation, test = read_benchmark(source, sentences_only, fold or 0)
        return Splits(train, validation, test)
    path = Path(source)
    if not path.exists() and path.name == source and not path.suffix:
        raise unknown_name("data set or file", source, NAMES)
    table = read_csv(path, text_column, label_column, encoding)
    rows = tf.data.Dataset.from_tensor_slices((as_texts(table.texts), as_texts(table.labels)))
    return Splits(rows, reading=table.reading)
