"""Calls a network's layers on raw texts or on word ids. Predicting has a faster way."""

import tensorflow as tf

from mvcnn_tf.graph_ops import distinct_places
from mvcnn_tf.network.by_length import map_by_length
from mvcnn_tf.network.folding import Folded, fold
from mvcnn_tf.network.network import Network
from mvcnn_tf.network.padded import encode_padded, keeps_an_order
from mvcnn_tf.network.predictor import with_unknown_words_as_one
from mvcnn_tf.text.word_list import WordBatch


def logits_of_texts(network: Network, texts: tf.Tensor, training: bool) -> tf.Tensor:
    """`texts` is string `[batch]`, or one column of that."""
    folded = fold(network)
    tokens = network.tokenizer.distinct(tf.reshape(texts, tf.shape(texts)[:1]))
    tokens = with_unknown_words_as_one(folded, tokens)
    words = network.word_list(tf.concat([[""], tokens.words], 0))
    numbers = tf.RaggedTensor.from_row_splits(tokens.places + 1, tokens.splits, validate=False)
    if training:
        return network.logits(words.batch(numbers.to_tensor()), training)
    classes = len(network.labels)
    return map_by_length(lambda ids: _answer(network, folded, words.batch(ids)), numbers, classes)


def logits_of_ids(network: Network, ids: tf.Tensor, training: bool) -> tf.Tensor:
    """`ids` is `[batch, time]`, padded with 0."""
    distinct, places = distinct_places(tf.cast(ids, tf.int32))
    words = network.word_list(tf.gather(network.vocabulary.tokens, distinct))
    if training:
        return network.logits(words.batch(places), training)
    return _answer(network, fold(network), words.batch(places))


def _answer(network: Network, folded: Folded, batch: WordBatch) -> tf.Tensor:
    """The layers are made for training, and let rounding break a tie in k-max pooling."""
    if not keeps_an_order(folded.encoder):
        return network.logits(batch)
    head = network.head
    assert head.dense is not None
    paths = [head.dense(encode_padded(folded.encoder, network.word_vectors(batch), batch.places))]
    return head.calibration(paths if head.linear is None else [*paths, head.linear(batch)])
