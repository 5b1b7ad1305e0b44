"""Runs a folded network on raw text, in one TensorFlow graph."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from mvcnn_tf.graph_ops import distinct_places
from mvcnn_tf.layers.calibration import calibrated
from mvcnn_tf.network import lookups, packed
from mvcnn_tf.network.abstaining import are_familiar
from mvcnn_tf.network.by_length import map_by_length
from mvcnn_tf.network.folding import Folded
from mvcnn_tf.network.in_parts import map_in_parts
from mvcnn_tf.network.padded import encode_padded, keeps_an_order
from mvcnn_tf.text.tokenizer import Tokens
from mvcnn_tf.text.vocabulary import UNKNOWN

TEXTS = tf.TensorSpec([None], tf.string, "text")

_NO_KNOWN_WORD = "no word has a space"


class Predictor:
    """Each of its functions is traced on first use, once for any number of texts of any lengths."""

    def __init__(self, folded: Folded) -> None:
        self.folded = folded

    @functools.cached_property
    def probabilities(self) -> Callable[[tf.Tensor], tf.Tensor]:
        """From a vector of strings to `[texts, classes]`, with a notice if a text is cut."""
        traced = _traced(functools.partial(_probabilities_and_cut, self.folded), TEXTS)

        def answer(texts: tf.Tensor) -> tf.Tensor:
            probabilities, is_any_cut = traced(texts)
            if is_any_cut.numpy():
                self.folded.tokenizer.notice_cutting()
            return probabilities

        return answer

    @functools.cached_property
    def sentence_vectors(self) -> Callable[[tf.Tensor], tf.Tensor]:
        """From a vector of strings to what the encoder gives."""
        return _traced(functools.partial(_sentence_vectors, self.folded), TEXTS)

    @functools.cached_property
    def familiar(self) -> Callable[[tf.Tensor, Any], tf.Tensor]:
        """From a vector of strings, and an `Abstention`'s `familiarity`, to bool `[texts]`."""
        signature = [TEXTS, tf.TensorSpec([2, None], tf.int16)]
        function = functools.partial(are_familiar, self.folded.tokenizer)
        return tf.function(function, signature, autograph=False)

    @functools.cached_property
    def logits_of_tokens(self) -> Callable[[Tokens], tf.Tensor]:
        """For texts that have been tokenized already."""
        numbers = tf.TensorSpec([None], tf.int32)
        tokens = Tokens(tf.TensorSpec([None], tf.string), numbers, numbers)
        return _traced(functools.partial(_logits, self.folded), tokens)


class SharedPass:
    """What `Predictor` gives, as graphs to be made part of larger ones, from one trace."""

    def __init__(self, folded: Folded) -> None:
        self._folded = folded
        self._network = _traced(
            lambda part: _vectors_and_logits(folded, folded.tokenizer.distinct(part)), TEXTS
        )

    def sentence_vectors(self, texts: tf.Tensor) -> tf.Tensor:
        width = self._folded.sentence_width
        return _in_parts(self._folded, lambda part: self._network(part)[0], texts, width)

    def probabilities(self, texts: tf.Tensor) -> tf.Tensor:
        classes = len(self._folded.labels)
        logits = _in_parts(self._folded, lambda part: self._network(part)[1], texts, classes)
        return as_probabilities(self._folded, logits)


def head_logits(
    folded: Folded, sentences: tf.Tensor, linear_sums: tf.Tensor | None, of_pieces: tf.Tensor | None
) -> tf.Tensor:
    """Calibrated logits, from the encoder's vectors, `lookups.linear_sums` and the pieces'."""
    paths = [lookups.run_affine(folded.head, sentences)]
    if folded.linear is not None:
        paths.append(lookups.linear_logits(folded.linear, linear_sums))
    if folded.pieces is not None:
        paths[1] += tf.matmul(of_pieces, folded.pieces.arrays["to_logits"])
    return calibrated(paths, **folded.calibration.arrays)


def with_unknown_words_as_one(folded: Folded, tokens: Tokens) -> Tokens:
    """Words that share a vector have to share a row too, if they are to tie in k-max pooling."""
    if folded.spelling or folded.linear or not keeps_an_order(folded.encoder):
        return tokens
    is_unknown = tf.equal(folded.vocabulary.table.lookup(tokens.words), UNKNOWN)
    words, numbers = tf.unique(tf.where(is_unknown, _NO_KNOWN_WORD, tokens.words))
    return Tokens(words, tf.gather(numbers, tokens.places), tokens.splits)


def as_probabilities(folded: Folded, logits: tf.Tensor) -> tf.Tensor:
    return tf.sigmoid(logits) if folded.labels.multi else tf.nn.softmax(logits)


def _probabilities_and_cut(folded: Folded, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    def logits_and_cut(part: tf.Tensor) -> tf.Tensor:
        tokens, are_cut = folded.tokenizer.distinct_and_cut(part)
        marks = tf.expand_dims(tf.cast(are_cut, tf.float32), 1)
        return tf.concat([_logits(folded, tokens), marks], 1)

    classes = len(folded.labels)
    logits, marks = tf.split(_in_parts(folded, logits_and_cut, texts, classes + 1), [classes, 1], 1)
    return as_probabilities(folded, logits), tf.reduce_max(marks) > 0


def _sentence_vectors(folded: Folded, texts: tf.Tensor) -> tf.Tensor:
    def encoded(part: tf.Tensor) -> tf.Tensor:
        tokens = with_unknown_words_as_one(folded, folded.tokenizer.distinct(part))
        return _encoded(folded, tokens, _facts_and_pieces(folded, tokens.words)[0].vectors)

    return _in_parts(folded, encoded, texts, folded.sentence_width)


def _logits(folded: Folded, tokens: Tokens) -> tf.Tensor:
    return _vectors_and_logits(folded, tokens)[1]


def _vectors_and_logits(folded: Folded, tokens: Tokens) -> tuple[tf.Tensor, tf.Tensor]:
    tokens = with_unknown_words_as_one(folded, tokens)
    facts, piece_sums = _facts_and_pieces(folded, tokens.words)
    sums = of_pieces = None
    if folded.linear is not None:
        clusters = folded.tokenizer.clusters(tokens.words)
        sums = lookups.linear_sums(folded.linear, tokens, facts, clusters)
    if folded.pieces is not None:
        table = lookups.table_of_pieces(folded.pieces)
        of_pieces = table.text_vectors(piece_sums, facts.hashes, tokens.places, tokens.splits)
    sentences = _encoded(folded, tokens, facts.vectors)
    return sentences, head_logits(folded, sentences, sums, of_pieces)


def _facts_and_pieces(folded: Folded, words: tf.Tensor) -> tuple[lookups.WordFacts, Any]:
    """The facts, with what the pieces add to the vectors, and each word's sum of pieces if any."""
    facts = lookups.word_facts(folded, words)
    if folded.pieces is None:
        return facts, None
    table = lookups.table_of_pieces(folded.pieces)
    sums = table.sums(table.cut(words), tf.size(words))
    added = tf.matmul(sums, folded.pieces.arrays["to_words"])
    return facts._replace(vectors=facts.vectors + added), sums


def _encoded(folded: Folded, tokens: Tokens, vectors: tf.Tensor) -> tf.Tensor:
    if packed.can_pack(folded.encoder):
        return packed.encode_packed(folded.encoder, vectors, tokens.places, tokens.splits)
    rows = tf.pad(vectors, [[1, 0], [0, 0]])

    def encode_group(numbers: tf.Tensor) -> tf.Tensor:
        used, places = distinct_places(numbers)
        return encode_padded(folded.encoder, tf.gather(rows, used), places)

    texts = tf.RaggedTensor.from_row_splits(tokens.places + 1, tokens.splits, validate=False)
    return map_by_length(encode_group, texts, folded.sentence_width)


def _in_parts(
    folded: Folded, function: Callable[[tf.Tensor], tf.Tensor], texts: tf.Tensor, width: int
) -> tf.Tensor:
    return map_in_parts(function, texts, width, folded.tokenizer.max_bytes)


def _traced(function: Callable[[Any], Any], signature: Any) -> Any:
    return tf.function(lambda given: function(given), autograph=False).get_concrete_function(
        signature
    )
