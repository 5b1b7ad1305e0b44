"""Answering without TensorFlow: `load` opens a `model.safetensors`, and a compiled kernel runs it.

The tokenizer's rules, hashing, label decisions and the readers of files are here too.
"""

from typing import TYPE_CHECKING, Any

from mvcnn_runtime.errors import InputError

if TYPE_CHECKING:
    from mvcnn_runtime.model import Model, load

__all__ = ["InputError", "Model", "load"]


def __getattr__(name: str) -> Any:
    """The model's libraries are imported on first use, so that `mvcnn --help` does not wait."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mvcnn_runtime import model

    return getattr(model, name)
