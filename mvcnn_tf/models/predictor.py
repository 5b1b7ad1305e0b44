"""The fast way from raw text to probabilities, which `predict` and the SavedModel take.

Calling the model itself is the plain way, and the tests hold the two equal.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from mvcnn_runtime.rules import BYTES_PER_TOKEN
from mvcnn_tf.graph_ops import distinct_in_each, if_any, row_numbers, spread
from mvcnn_tf.layers._gathered import gathered
from mvcnn_tf.models import packed
from mvcnn_tf.models.by_length import map_by_length
from mvcnn_tf.models.in_parts import map_in_parts
from mvcnn_tf.models.word_tables import Described, FoldedTables, WordTables
from mvcnn_tf.text.spelling import distinct_words, is_unspaced, joined
from mvcnn_tf.text.tokenizer import Tokens

if TYPE_CHECKING:
    from mvcnn_tf.models.network import TextNetwork

TEXTS = tf.TensorSpec([None], tf.string, "text")


class Predictor:
    """With `FoldedTables` it is for the weights as they are now. Otherwise it follows them."""

    def __init__(self, model: "TextNetwork", tables: WordTables | None = None) -> None:
        self._model = model
        self.tables = tables or WordTables(model)
        self._packs = packed.can_pack(model.encoder)
        self._fixed_weights: packed.PackedWeights | None = None
        if self._packs and isinstance(tables, FoldedTables):
            weights = packed.packed_weights(model.encoder)
            self._fixed_weights = tf.nest.map_structure(np.asarray, weights)

    def probabilities(self, texts: tf.Tensor) -> tf.Tensor:
        model = self._model
        return model._activate(self._in_parts(self._logits, texts, len(model.labels)))

    def sentence_vectors(self, texts: tf.Tensor) -> tf.Tensor:
        def encoded(part: tf.Tensor) -> tf.Tensor:
            tokens = self._model.tokenizer.distinct(part)
            return self._encode(tokens, self.tables.describe(tokens.words).vectors)

        return self._in_parts(encoded, texts, self._model.encoder.output_shape[-1])

    def _logits(self, texts: tf.Tensor) -> tf.Tensor:
        model = self._model
        tokens = model.tokenizer.distinct(texts)
        words = self.tables.describe(tokens.words)
        logits = model._head(self._encode(tokens, words.vectors))
        linear = None if model._linear is None else self._linear_sums(tokens, words)
        return model._from_sums(logits, linear)

    def _encode(self, tokens: Tokens, vectors: tf.Tensor) -> tf.Tensor:
        encoder = self._model.encoder
        if self._packs:
            weights = self._fixed_weights or packed.packed_weights(encoder)
            return packed.encode_packed(weights, vectors, tokens.places, tokens.splits)
        rows = tf.pad(vectors, [[1, 0], [0, 0]])

        def encoded(numbers: tf.Tensor) -> tf.Tensor:
            used, places = distinct_words(numbers)
            return encoder(gathered(tf.gather(rows, used), places), mask=places > 0)

        return map_by_length(
            encoded,
            tf.RaggedTensor.from_row_splits(tokens.places + 1, tokens.splits, validate=False),
            encoder.output_shape[-1],
        )

    def _linear_sums(self, tokens: Tokens, words: Described) -> tf.Tensor:
        """`linear_rows` summed over each text's two groups of features."""
        assert words.scores is not None
        count, texts = tf.size(tokens.splits) - 1, row_numbers(tokens.splits)
        owners, places = distinct_in_each(texts, tf.cast(tokens.places, tf.int64))
        sums = tf.raw_ops.SparseSegmentSumWithNumSegments(
            data=words.scores, indices=places, segment_ids=owners, num_segments=count
        )
        # The words' hashes in a line, with a 0 before, between and after the texts.
        slots = tf.range(1, tf.size(texts) + 1) + texts
        hashes = tf.gather(words.hashes, tokens.places)
        line = spread(hashes, slots, tf.size(texts) + count + 1)
        pairs, owners = (
            joined(line[:-1], line[1:]),
            row_numbers(tokens.splits + tf.range(count + 1)),
        )

        def with_triples() -> tuple[tf.Tensor, tf.Tensor]:
            unspaced = is_unspaced(line)
            at = tf.where(unspaced[:-2] & unspaced[1:-1] & unspaced[2:])[:, 0]
            triples = joined(tf.gather(pairs, at), tf.gather(line, at + 2))
            return tf.concat([owners, tf.gather(owners, at)], 0), tf.concat([pairs, triples], 0)

        any_unspaced = tf.cast(is_unspaced(words.hashes), tf.int32)
        owners, pairs = distinct_in_each(
            *if_any(any_unspaced, with_triples, lambda: (owners, pairs))
        )
        rows = self.tables.linear_rows(pairs % self.tables.linear_buckets)
        of_pairs = tf.math.unsorted_segment_sum(rows, owners, count)
        of_pairs *= tf.cast(tokens.splits[1:] > tokens.splits[:-1], tf.float32)[:, None]
        sums += tf.pad(of_pairs, [[0, 0], [0, of_pairs.shape[1]]])
        return tf.reshape(sums, [count, 2, of_pairs.shape[1]])

    def _in_parts(
        self, network: Callable[[tf.Tensor], tf.Tensor], texts: tf.Tensor, width: int
    ) -> tf.Tensor:
        longest = BYTES_PER_TOKEN * self._model.tokenizer.max_tokens
        return map_in_parts(network, texts, width, longest)


def over_texts(function: Callable[[tf.Tensor], tf.Tensor]) -> Any:
    """`function`, traced once for any number of texts of any lengths."""
    return tf.function(function, autograph=False).get_concrete_function(TEXTS)
