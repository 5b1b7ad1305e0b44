"""From `--unlabelled` and `--teacher` to the arguments of `fit`."""

import copy
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import tensorflow as tf

from mvcnn_cli.reading import Reader
from mvcnn_runtime.files import formats
from mvcnn_runtime.files.delimited import as_delimiter
from mvcnn_runtime.files.listing import files_under
from mvcnn_runtime.files.sheet import bounded_lines
from mvcnn_tf import InputError
from mvcnn_tf.datasets.examples import as_strings


def are_given(arguments: Namespace) -> bool:
    return arguments.unlabelled is not None or arguments.teacher is not None


def fit_options(
    arguments: Namespace, reader: Reader, own_rows: tf.data.Dataset | None
) -> dict[str, Any]:
    """`own_rows` are DATA's rows without a label."""
    if not are_given(arguments):
        return {}
    texts = as_strings(own_rows)
    if arguments.unlabelled:
        # A copy, since the run has to remember how DATA was read, and not this file.
        more = _texts(copy.copy(reader), arguments.unlabelled)
        if not more:
            raise InputError(f"{arguments.unlabelled} holds no text.")
        texts += more
    return {"unlabelled": texts, "teacher": arguments.teacher}


def excluding(options: dict[str, Any], *splits: tf.data.Dataset | None) -> dict[str, Any]:
    """`options`, such that no unlabelled text is used that is also in one of `splits`."""
    return options and options | {"exclude": [x for rows in splits for x in as_strings(rows)]}


def _texts(reader: Reader, source: str) -> list[str]:
    path = Path(source)
    if path.is_dir() and not formats.is_in_parts(path):
        return [text for file in files_under(path) for text in _texts(reader, str(file))]
    if path.is_file() and not formats.is_table(path):
        lines = list(filter(None, map(str.strip, bounded_lines(path, reader.encoding(source)))))
        if not (lines and _has_columns(reader, lines[0])):
            return lines
    return as_strings(reader.texts(source))


def _has_columns(reader: Reader, first_line: str) -> bool:
    """Flags about columns may be meant for DATA alone, so a plain file has to show that it fits."""
    delimiter, names = reader.given["delimiter"], reader.given["text_column"] or ()
    cells = {cell.strip(' "') for cell in re.split("[,;|\t]", first_line)}
    return not cells.isdisjoint(names) or bool(delimiter and as_delimiter(delimiter) in first_line)
