"""From a model file's contents to all that the kernel needs."""

from typing import NamedTuple

import numpy as np

from mvcnn_runtime.abstention import NEVER
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.hashing import PRIME
from mvcnn_runtime.labels import Labels
from mvcnn_runtime.model_file import Contents
from mvcnn_runtime.planning import steps
from mvcnn_runtime.planning.encoder import KINDS, Planner
from mvcnn_runtime.planning.packing import unpacked
from mvcnn_runtime.planning.steps import Step
from mvcnn_runtime.planning.stored import BadContents, Stored, Strings, Table

_RESERVED_ROWS = 2  # for padding and for unknown words
_MOST_TOKENS = 2**31 - 1
_NO_TABLE = Table(0, 0)


class Pieces(NamedTuple):
    """As in `kernel.h`. A key's upper bits lead to a bucket of a few rows, which is searched."""

    table: Table = _NO_TABLE
    keys: np.ndarray | None = None
    bucket_starts: np.ndarray | None = None
    bucket_shift: int = 0


class Plan(NamedTuple):
    """The labels, and what `Network` in `kernel.h` holds."""

    labels: Labels
    threshold: float
    max_tokens: int
    tokenizer_tables: np.ndarray
    vocabulary: Strings
    channels: list[Table]
    spelling: Table
    pieces: Pieces
    word_steps: list[Step]
    row_width: int
    text_steps: list[Step]
    piece_steps: list[Step]
    linear: Table
    idf: Table
    linear_share: float
    abstain_below: float | None
    familiarity: np.ndarray | None
    abstains_if_unfamiliar: bool


@np.errstate(all="ignore")  # Weights that are not finite give such answers, as in Keras.
def plan(contents: Contents) -> Plan:
    """Raises `BadContents` unless the kernel can run the result without leaving its arrays."""
    model = Stored(*unpacked(contents))
    labels, vocabulary = _labels(model), model.strings("vocabulary")
    threshold = model.setting("threshold", float)
    model.require(threshold == threshold, "has a threshold that is not a number")

    rows = _RESERVED_ROWS + len(vocabulary.bounds) - 1
    channels = [
        each.table("table", (rows, None)) for each in model.operations("words", ["look_up"])
    ]
    model.require(channels, "has no table of words")
    pieces = _pieces(model)
    spelling, planner = _word_vectors(model, sum(channel.width for channel in channels), pieces)
    planner.add_operations(model.operations("encoder", KINDS))
    model.require(not planner.has_time, "does not pool a text into one vector")
    linear, idf, linear_share = _logits(model, planner, len(labels))
    piece_steps = [
        steps.product(linear_share * each.array("to_logits", (pieces.table.width, len(labels))))
        for each in model.exactly("pieces", "pieces")
    ]
    model.require(linear.rows or not piece_steps, "has word pieces but no linear path")
    return Plan(
        labels,
        threshold,
        model.number("max_tokens", _MOST_TOKENS),
        model.array("tokenizer", (None,), np.uint32),
        vocabulary,
        channels,
        spelling,
        pieces,
        planner.word_steps,
        planner.row_width,
        planner.text_steps,
        piece_steps,
        linear,
        idf,
        linear_share,
        *_abstention(model),
    )


def _abstention(model: Stored) -> tuple[float | None, np.ndarray | None, bool]:
    """A model that answers unfamiliar texts may still have a table, for measuring drift."""
    below = None
    for operation in model.exactly("abstention", "abstain"):
        below = operation.setting("below", float)
        operation.require(0 <= below <= NEVER, "has a threshold that is not from 0 to 1")
        if operation.has("familiarity"):
            return below, _familiarity(operation), True
    return below, next(map(_familiarity, model.exactly("drift", "familiarity")), None), False


def _familiarity(operation: Stored) -> np.ndarray:
    points = operation.array("familiarity", (2, None), np.int16)
    operation.require(points.shape[1].bit_count() == 1, "has a size that is no power of two")
    return points


def _labels(model: Stored) -> Labels:
    values, multi = model.setting("labels", list), model.setting("multi_label", bool)
    are_plain = all(isinstance(value, str | int | float) for value in values)
    model.require(values and are_plain, "has no list of labels")
    try:
        return Labels(values, multi)
    except InputError as error:
        raise BadContents("the model has too few labels, too many, or one twice") from error


def _pieces(model: Stored) -> Pieces:
    for operation in model.exactly("pieces", "pieces"):
        keys = operation.array("keys", (None,), np.int32)
        is_ordered = keys[0] >= 0 and (keys[:-1] < keys[1:]).all()
        operation.require(is_ordered, "has keys that do not ascend from 0")
        table = operation.table("table", (len(keys), None))
        shift = PRIME.bit_length() - len(keys).bit_length()
        sizes = np.bincount(keys >> shift, minlength=(PRIME >> shift) + 1)
        return Pieces(table, keys, np.pad(sizes.cumsum(dtype=np.uint32), (1, 0)), shift)
    return Pieces()


def _word_vectors(model: Stored, width: int, pieces: Pieces) -> tuple[Table, Planner]:
    """The kernel puts a word's spelling and pieces beside its channels. One product adds them."""
    spelling, projections = _NO_TABLE, []
    if operations := model.exactly("spelling", "spell", "affine"):
        spelling = operations[0].table("table", (None, None))
        projections.append(operations[1].array("kernel", (spelling.width, width)))
    for operation in model.exactly("pieces", "pieces"):
        projections.append(operation.array("to_words", (pieces.table.width, width)))
    in_bytes = model.setting("byte_products", bool, False)
    planner = Planner(width + spelling.width + pieces.table.width, in_bytes)
    if projections:
        planner.add_product(np.concatenate([steps.identity(width), *projections]))
    return spelling, planner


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
