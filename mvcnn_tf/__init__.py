"""Convolutional sentence classifiers. Importing this lets Keras load their saved models."""

from mvcnn_runtime.errors import InputError
from mvcnn_tf.backbone import Backbone
from mvcnn_tf.classifier import TextClassifier, load_model

__all__ = ["Backbone", "InputError", "TextClassifier", "load_model"]
