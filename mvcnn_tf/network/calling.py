"""Calls a network's layers on raw texts or on word ids. Predicting has a faster way."""

import tensorflow as tf

from mvcnn_tf.graph_ops import distinct_places, padded
from mvcnn_tf.network.by_length import map_by_length
from mvcnn_tf.network.folding import Folded, fold
from mvcnn_tf.network.network import Network
from mvcnn_tf.network.padded import encode_padded, keeps_an_order
from mvcnn_tf.network.predictor import with_unknown_words_as_one
from mvcnn_tf.text.word_list import WordBatch, WordList


def logits_of_texts(network: Network, texts: tf.Tensor, training: bool) -> tf.Tensor:
    """`texts` is string `[batch]`, or one column of that."""
    folded = fold(network)
    words, numbers = _numbered(network, folded, texts)
    if training:
        return network.logits(words.batch(numbers.to_tensor()), training)
    classes = len(network.labels)
    return map_by_length(lambda ids: _answer(network, folded, words.batch(ids)), numbers, classes)


def vectors_of_texts(network: Network, texts: tf.Tensor, training: bool) -> tf.Tensor:
    """Returns what the head takes. Gradients flow in either mode."""
    folded = fold(network)
    words, numbers = _numbered(network, folded, texts)
    if training:
        batch = words.batch(padded(numbers))
        rows = network.word_vectors(batch, drops_out=True)
        return network.head_inputs(rows, batch.places, training=True, drops_out=True)
    # The tables are read before the loop, inside which their gradients would be dense.
    batch = words.batch(numbers.flat_values[None])
    rows = network.word_vectors(batch)

    def encode(places: tf.Tensor) -> tf.Tensor:
        used, places = distinct_places(places)
        return _encoded(network, folded, tf.gather(rows, used), places)

    return map_by_length(encode, numbers.with_flat_values(batch.places[0]), network.head.width)


def logits_of_ids(network: Network, ids: tf.Tensor, training: bool) -> tf.Tensor:
    """`ids` is `[batch, time]`, padded with 0."""
    distinct, places = distinct_places(tf.cast(ids, tf.int32))
    words = network.word_list(tf.gather(network.vocabulary.tokens, distinct))
    if training:
        return network.logits(words.batch(places), training)
    return _answer(network, fold(network), words.batch(places))


def _numbered(
    network: Network, folded: Folded, texts: tf.Tensor
) -> tuple[WordList, tf.RaggedTensor]:
    """Returns the texts' distinct words, and each token's position among them."""
    tokens = network.tokenizer.distinct(tf.reshape(texts, tf.shape(texts)[:1]))
    tokens = with_unknown_words_as_one(folded, tokens)
    words = network.word_list(tf.concat([[""], tokens.words], 0))
    return words, tf.RaggedTensor.from_row_splits(tokens.places + 1, tokens.splits, validate=False)


def _answer(network: Network, folded: Folded, batch: WordBatch) -> tf.Tensor:
    head = network.head
    assert head.dense is not None
    paths = [head.dense(_encoded(network, folded, network.word_vectors(batch), batch.places))]
    return head.calibration(paths if head.linear is None else [*paths, head.linear(batch)])


def _encoded(network: Network, folded: Folded, rows: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """The layers are made for training, and let rounding break a tie in k-max pooling."""
    if keeps_an_order(folded.encoder):
        return encode_padded(folded.encoder, rows, places)
    return network.sentence_vectors(rows, places)
