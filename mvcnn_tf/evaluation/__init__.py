"""Scores, calibration, explanations and the report."""

import importlib
from typing import Any

# Imported on first use, since the classifier imports this package and these import the classifier.
_HOMES = {"cross_validate": "cross_validation", "score_model": "scores", "write_report": "report"}

__all__ = ["cross_validate", "score_model", "write_report"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
