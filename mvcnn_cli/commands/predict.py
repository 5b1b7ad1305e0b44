"""`mvcnn predict`."""

import io
import itertools
import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO, cast

from mvcnn_cli import inputs, run_folder
from mvcnn_tf.datasets.csv_file import read_csv_texts
from mvcnn_tf.datasets.text_file import read_lines
from mvcnn_tf.text.rules import BYTES_PER_TOKEN

_BYTES_AT_ONCE = 1 << 17
_TEXTS_AT_ONCE = 2048


def run(arguments: Namespace, results: TextIO) -> None:
    model = inputs.open_model(arguments.model)
    model._require_labels()
    labels = model.labels
    for texts in _batches(arguments, BYTES_PER_TOKEN * model.tokenizer.max_tokens):
        for row in model.predict_on_batch(texts):
            answer = {"label": labels[row.argmax()], "probability": round(float(row.max()), 6)}
            print(json.dumps(answer), file=results)
        results.flush()


def _batches(arguments: Namespace, longest: int) -> Iterator[Sequence[str | bytes]]:
    if arguments.file in (None, "-"):
        return _lines_as_they_come(cast(io.BufferedReader, sys.stdin.buffer), longest)
    if inputs.is_table(arguments.file, arguments):
        run_folder.recall_reading(arguments)
        texts = read_csv_texts(Path(arguments.file), arguments.text_column, arguments.encoding)
    else:
        texts = filter(None, read_lines(Path(arguments.file), arguments.encoding))
    return iter(lambda: [text[:longest] for text in itertools.islice(texts, _TEXTS_AT_ONCE)], [])


def _lines_as_they_come(stream: io.BufferedReader, longest: int) -> Iterator[list[bytes]]:
    """Whatever whole lines have arrived, so a slow pipe is answered line by line."""
    unfinished = b""
    while data := stream.read1(_BYTES_AT_ONCE):
        *lines, unfinished = (unfinished + data).split(b"\n")
        unfinished = unfinished[:longest]  # the tokenizer reads no further
        if lines:
            yield lines
    if unfinished:
        yield [unfinished]
