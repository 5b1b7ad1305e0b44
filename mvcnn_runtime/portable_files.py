"""Where an ONNX or LiteRT export goes, and whether it may replace what is there."""

import json
import os
from pathlib import Path

from mvcnn_runtime.errors import InputError

SUFFIXES = {"onnx": ".onnx", "litert": ".tflite"}
LOADER_FILE = "mvcnn_loader.py"


def checked_model_file(path: str | os.PathLike[str], runtime: str) -> Path:
    """The model's file, from its own name or its folder's. Two more files go beside it.

    Of the three, one that the user did not name may replace only an earlier export's.
    """
    named = file = Path(path)
    if named.suffix != SUFFIXES[runtime] or named.is_dir():
        file = named / f"model{SUFFIXES[runtime]}"
    rules, loader = file.with_name(f"{file.name}.json"), file.with_name(LOADER_FILE)
    exported_before = _holds_rules(rules)
    replaceable = {
        file: file == named or exported_before,
        rules: exported_before,
        loader: _is_loader(loader),
    }
    for output, may_replace in replaceable.items():
        if os.path.lexists(output) and not may_replace:
            raise InputError(
                f"{output} exists and is not from an export. Move it, or choose another folder."
            )
    return file


def _holds_rules(path: Path) -> bool:
    try:
        return path.is_file() and {"runtime", "tokenizer_version"} <= set(
            json.loads(path.read_bytes())
        )
    except (TypeError, ValueError):
        return False


def _is_loader(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(b'"""Runs a classifier that mvcnn-tf')
