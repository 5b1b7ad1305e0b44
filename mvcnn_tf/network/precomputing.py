"""Works out ahead of time what depends on a word alone, for a network that will not change."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from mvcnn_runtime.planning.packing import filled_rows
from mvcnn_tf.layers.operation import Operation
from mvcnn_tf.network.folding import Folded
from mvcnn_tf.network.lookups import word_facts, word_vectors
from mvcnn_tf.quantization import Quantized, Sparse, quantize
from mvcnn_tf.text.vocabulary import UNKNOWN

_MOST_WORD_SCORES = 2_000_000
_WORDS_AT_ONCE = 16_384


def precomputed(
    folded: Folded,
    quantized: bool = False,
    most_word_scores: int = _MOST_WORD_SCORES,
    sparse: bool = True,
) -> Folded:
    """A copy in which a known word's channels, spelling and projection are one row of a table.

    Args:
        folded: Its arrays must not change afterwards, since large ones may still be shared.
        quantized: Whether the tables take a byte a value.
        most_word_scores: How many numbers to spend on keeping the linear path's scores for the
            most frequent words, which is faster than spelling them.
        sparse: Whether a hashed table leaves out its empty rows.
    """
    hashed = _without_empty_rows if sparse else _table
    words, spelling, linear = folded.words, folded.spelling, folded.linear
    if quantized or any(operation.kind != "look_up" for operation in words):
        words = [Operation("look_up", {"table": _table(_all_vectors(folded), 1, quantized)})]
    if spelling:
        table = hashed(spelling[0].arrays["table"].numpy(), 1, quantized)
        spelling = [Operation("spell", {"table": table}, {"known_words": False}), *spelling[1:]]
    if linear is not None:
        # With a few classes, a scale for each row would be larger than the row.
        arrays = {n: hashed(linear.arrays[n].numpy(), 0, quantized) for n in ("table", "idf")}
        arrays |= _word_scores(folded, most_word_scores) if most_word_scores else {}
        linear = dataclasses.replace(linear, arrays=linear.arrays | arrays)
    encoder = list(map(_with_constants, folded.encoder))
    return dataclasses.replace(
        folded, words=words, spelling=spelling, linear=linear, encoder=encoder
    )


def _all_vectors(folded: Folded) -> np.ndarray:
    if not (folded.spelling and folded.spelling[0].settings["known_words"]):
        ids = tf.range(len(folded.vocabulary))
        return np.concatenate([word_vectors(folded, part) for part in _in_parts(ids)])
    # Without the linear path, whose scores would dwarf the vectors if classes are many.
    only_vectors = dataclasses.replace(folded, linear=None)
    parts = _in_parts(folded.vocabulary.tokens)
    vectors = np.concatenate([word_facts(only_vectors, part).vectors for part in parts])
    # An unknown word's spelling is added when it comes.
    vectors[UNKNOWN] = word_vectors(folded, tf.constant([UNKNOWN]))[0]
    return vectors


def _word_scores(folded: Folded, most_numbers: int) -> dict[str, Any]:
    count = max(most_numbers // (2 * len(folded.labels) + 2), UNKNOWN + 1)
    facts = [word_facts(folded, part) for part in _in_parts(folded.vocabulary.tokens[:count])]
    return {
        "word_hashes": _variable(np.concatenate([part.hashes for part in facts])),
        "word_scores": _variable(np.concatenate([part.scores for part in facts])),
    }


def _table(values: np.ndarray, scaled_along: int, quantized: bool) -> Any:
    if not quantized:
        return _variable(values)
    return Quantized(*map(_variable, quantize(values, scaled_along)))


def _without_empty_rows(values: np.ndarray, scaled_along: int, quantized: bool) -> Any:
    places, rows = np.zeros(len(values), np.int32), filled_rows(values)
    size = values.size if quantized else values.nbytes
    if rows is None or size * (1 - len(rows) / len(values)) <= places.nbytes:
        return _table(values, scaled_along, quantized)
    places[rows] = 1 + np.arange(len(rows))
    kept = np.pad(values[rows], [(1, 0), (0, 0)])
    return Sparse(_variable(places), _table(kept, scaled_along, quantized))


def _variable(values: np.ndarray) -> tf.Variable:
    """A constant would be stored in the graph, which cannot pass 2 GB."""
    return tf.Variable(values, trainable=False)


def _with_constants(operation: Operation) -> Operation:
    """TensorFlow then rearranges the kernels once, and not for each batch."""
    arrays = {name: array.numpy() for name, array in operation.arrays.items()}
    return dataclasses.replace(operation, arrays=arrays)


def _in_parts(values: tf.Tensor) -> list[tf.Tensor]:
    return [values[at : at + _WORDS_AT_ONCE] for at in range(0, len(values), _WORDS_AT_ONCE)]
