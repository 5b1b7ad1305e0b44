"""Convolutional sentence classifiers. Importing this lets Keras load their saved models."""

from mvcnn_runtime.errors import InputError
from mvcnn_tf.models.classifier import TextClassifier
from mvcnn_tf.models.storage import load_model

__all__ = ["InputError", "TextClassifier", "load_model"]
