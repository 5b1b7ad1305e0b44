"""The catalogue of models: `zoo.build(name)` gives a compiled Keras model over raw text."""

from zoo import baselines, dcnn, mvcnn  # noqa: F401  (importing a family registers its builders)
from zoo.building import build
from zoo.registry import list_models

__all__ = ["build", "list_models"]
