"""Answering without TensorFlow: `load` opens a `model.safetensors`, and a compiled kernel runs it.

The tokenizer's rules, hashing, label decisions, the readers of files and the scores are here too.
"""

import importlib
from typing import TYPE_CHECKING, Any

from mvcnn_runtime.errors import InputError

if TYPE_CHECKING:
    from mvcnn_runtime.inspection import inspect
    from mvcnn_runtime.model import Model, load
    from mvcnn_runtime.scoring.comparing import compare
    from mvcnn_runtime.scoring.evaluating import evaluate
    from mvcnn_runtime.versions import rollback

__all__ = ["InputError", "Model", "compare", "evaluate", "inspect", "load", "rollback"]

_MODULES = {
    "Model": "model",
    "compare": "scoring.comparing",
    "evaluate": "scoring.evaluating",
    "inspect": "inspection",
    "load": "model",
    "rollback": "versions",
}


def __getattr__(name: str) -> Any:
    """Their libraries are imported on first use, so that `mvcnn --help` does not wait."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
