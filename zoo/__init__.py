"""The catalogue of models: `zoo.build(name)` gives a compiled Keras model over raw text."""

from typing import TYPE_CHECKING, Any

from mvcnn_tf.runs.promotion import promote

# Importing a family registers its builders.
from zoo import baselines, dcnn, mvcnn, mvcnn_plus  # noqa: F401
from zoo.building import backbone, build
from zoo.registry import list_models
from zoo.training import train

if TYPE_CHECKING:
    from zoo.estimator import SklearnClassifier

__all__ = ["SklearnClassifier", "backbone", "build", "list_models", "promote", "train"]


def __getattr__(name: str) -> Any:
    """Imports scikit-learn, which is slow, only for those who use the estimator."""
    if name != "SklearnClassifier":
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    from zoo.estimator import SklearnClassifier

    return SklearnClassifier
