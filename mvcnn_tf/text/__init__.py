"""The tokenizer and the vocabulary, in core TensorFlow ops so that they export."""

from mvcnn_tf.text.tokenizer import Tokenizer

__all__ = ["Tokenizer"]
