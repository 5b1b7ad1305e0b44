"""The decisions of `mvcnn_runtime.abstention`, in TensorFlow ops."""

import tensorflow as tf

from mvcnn_runtime.hashing import joined
from mvcnn_tf.graph_ops import row_numbers, spread
from mvcnn_tf.network.folding import Folded
from mvcnn_tf.text import Tokenizer
from mvcnn_tf.text.spelling import spell


def are_familiar(tokenizer: Tokenizer, texts: tf.Tensor, familiarity: tf.Tensor) -> tf.Tensor:
    """bool `[texts]`. `familiarity` is as in `Abstention`."""
    tokens, count = tokenizer.distinct(texts), tf.size(texts)
    hashes, owners = tf.gather(spell(tokens.words).words, tokens.places), row_numbers(tokens.splits)
    # The words' hashes in a line, with a 0 before, between and after the texts.
    line = spread(hashes, tf.range(1, tf.size(owners) + 1) + owners, tf.size(owners) + count + 1)
    buckets = tf.shape(familiarity, tf.int64)[1]
    rows = tf.concat([hashes % buckets, buckets + joined(line[:-1], line[1:]) % buckets], 0)
    owners = tf.concat([owners, row_numbers(tokens.splits + tf.range(count + 1))], 0)
    points = tf.cast(tf.gather(tf.reshape(familiarity, [-1]), rows), tf.int64)
    return tf.math.unsorted_segment_sum(points, owners, count) >= 0


def are_answered(folded: Folded, texts: tf.Tensor, probabilities: tf.Tensor) -> tf.Tensor:
    """bool `[texts]`."""
    if folded.abstention is None or not folded.abstention.below:
        return tf.ones_like(texts, tf.bool)
    below, familiarity = folded.abstention
    if folded.labels.multi:
        chances = tf.where(probabilities >= folded.threshold, probabilities, 1 - probabilities)
        are_sure = tf.reduce_prod(chances, 1) >= below
    else:
        are_sure = tf.reduce_max(probabilities, 1) >= below
    if familiarity is None:
        return are_sure
    return are_sure & are_familiar(folded.tokenizer, texts, tf.constant(familiarity))
