"""The catalogue of models: `zoo.build(name)` gives a compiled Keras model over raw text."""

# Importing a family registers its builders.
from zoo import baselines, dcnn, mvcnn, mvcnn_plus  # noqa: F401
from zoo.building import build
from zoo.estimator import SklearnClassifier
from zoo.registry import list_models
from zoo.training import train

__all__ = ["SklearnClassifier", "build", "list_models", "train"]
