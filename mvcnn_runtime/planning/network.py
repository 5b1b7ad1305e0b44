"""From a model file's contents to all that the kernel needs."""

from typing import NamedTuple

import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Labels
from mvcnn_runtime.model_file import Contents
from mvcnn_runtime.planning import steps
from mvcnn_runtime.planning.encoder import KINDS, Planner
from mvcnn_runtime.planning.steps import Step
from mvcnn_runtime.planning.stored import BadContents, Stored, Strings, Table

_RESERVED_ROWS = 2  # for padding and for unknown words
_MOST_TOKENS = 2**31 - 1
_NO_TABLE = Table(0, 0)


class Plan(NamedTuple):
    """The labels, and what `Network` in `kernel.h` holds."""

    labels: Labels
    threshold: float
    max_tokens: int
    tokenizer_tables: np.ndarray
    vocabulary: Strings
    channels: list[Table]
    spelling: Table
    word_steps: list[Step]
    row_width: int
    text_steps: list[Step]
    linear: Table
    idf: Table
    linear_share: float


@np.errstate(all="ignore")  # Weights that are not finite give such answers, as in Keras.
def plan(contents: Contents) -> Plan:
    """Raises `BadContents` unless the kernel can run the result without leaving its arrays."""
    model = Stored(*contents)
    labels, vocabulary = _labels(model), model.strings("vocabulary")
    threshold = model.setting("threshold", float)
    model.require(threshold == threshold, "has a threshold that is not a number")

    rows = _RESERVED_ROWS + len(vocabulary.bounds) - 1
    channels = [
        each.table("table", (rows, None)) for each in model.operations("words", ["look_up"])
    ]
    model.require(channels, "has no table of words")
    spelling, planner = _word_vectors(model, sum(channel.width for channel in channels))
    planner.add_operations(model.operations("encoder", KINDS))
    model.require(not planner.has_time, "does not pool a text into one vector")
    linear, idf, linear_share = _logits(model, planner, len(labels))
    return Plan(
        labels,
        threshold,
        model.number("max_tokens", _MOST_TOKENS),
        model.array("tokenizer", (None,), np.uint32),
        vocabulary,
        channels,
        spelling,
        planner.word_steps,
        planner.row_width,
        planner.text_steps,
        linear,
        idf,
        linear_share,
    )


def _labels(model: Stored) -> Labels:
    values, multi = model.setting("labels", list), model.setting("multi_label", bool)
    are_plain = all(isinstance(value, str | int | float) for value in values)
    model.require(values and are_plain, "has no list of labels")
    try:
        return Labels(values, multi)
    except InputError as error:
        raise BadContents("the model has too few labels, too many, or one twice") from error


def _word_vectors(model: Stored, width: int) -> tuple[Table, Planner]:
    """The kernel puts a word's spelling beside its channels, and one product adds it to them."""
    operations = model.exactly("spelling", "spell", "affine")
    if not operations:
        return _NO_TABLE, Planner(width)
    table = operations[0].table("table", (None, None))
    projection = operations[1].array("kernel", (table.width, width))
    planner = Planner(width + table.width)
    planner.add_product(np.concatenate([steps.identity(width), projection]))
    return table, planner


def _logits(model: Stored, planner: Planner, classes: int) -> tuple[Table, Table, float]:
    """Adds the head, with the calibration folded in. Returns the linear path and its share."""
    heads, calibrations = model.exactly("head", "affine"), model.exactly("calibration", "calibrate")
    model.require(heads and calibrations, "has no head")
    kernel = heads[0].array("kernel", (planner.width, classes))
    bias = heads[0].array("bias", (classes,))
    shares = np.array([1, 0]) / calibrations[0].array("temperature", ())
    table, idf, linear_bias = _NO_TABLE, _NO_TABLE, np.zeros(classes)
    for linear in model.exactly("linear", "linear_ngrams"):
        shares = shares[0] * calibrations[0].array("mixture", (2,))
        table = linear.table("table", (None, classes))
        idf, linear_bias = linear.table("idf", (table.rows,)), linear.array("bias", (classes,))
    planner.add_product(shares[0] * kernel)
    planner.add_activation(shares[0] * bias + shares[1] * linear_bias, "linear")
    return table, idf, float(shares[1])
