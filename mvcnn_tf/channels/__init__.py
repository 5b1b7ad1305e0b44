"""Sources of word vectors, mutual learning between them, and their coverage of a text."""

from mvcnn_tf.channels.channel import Channel
from mvcnn_tf.channels.hits import Coverage, coverage
from mvcnn_tf.channels.loading import embedding
from mvcnn_tf.channels.mutual_learning import fill_missing

__all__ = ["Channel", "Coverage", "coverage", "embedding", "fill_missing"]
