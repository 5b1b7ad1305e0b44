"""Where the pickles of earlier releases look for the classifier."""

from mvcnn_tf.classifier import TextClassifier

__all__ = ["TextClassifier"]
