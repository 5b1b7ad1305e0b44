"""Calls a network's layers on raw texts or on word ids. Predicting has a faster way."""

import tensorflow as tf

from mvcnn_tf.graph_ops import distinct_places
from mvcnn_tf.network.by_length import map_by_length
from mvcnn_tf.network.network import Network


def logits_of_texts(network: Network, texts: tf.Tensor, training: bool) -> tf.Tensor:
    """`texts` is string `[batch]`, or one column of that."""
    tokens = network.tokenizer.distinct(tf.reshape(texts, tf.shape(texts)[:1]))
    words = network.word_list(tf.concat([[""], tokens.words], 0))
    numbers = tf.RaggedTensor.from_row_splits(tokens.places + 1, tokens.splits, validate=False)
    if training:
        return network.logits(words.batch(numbers.to_tensor()), training)
    classes = len(network.labels)
    return map_by_length(lambda group: network.logits(words.batch(group)), numbers, classes)


def logits_of_ids(network: Network, ids: tf.Tensor, training: bool) -> tf.Tensor:
    """`ids` is `[batch, time]`, padded with 0."""
    distinct, places = distinct_places(tf.cast(ids, tf.int32))
    words = network.word_list(tf.gather(network.vocabulary.tokens, distinct))
    return network.logits(words.batch(places), training)
