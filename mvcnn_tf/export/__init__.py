"""Exports for serving, each made from a folded network."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

from mvcnn_runtime.errors import unknown_name
from mvcnn_tf.export.portable import export_portable
from mvcnn_tf.export.runtime import export_runtime
from mvcnn_tf.export.saved_model import export_saved_model
from mvcnn_tf.network import Folded

Exporter = Callable[[Folded, str | os.PathLike[str], bool], Path]  # the bool is `quantize`

_EXPORTERS: dict[str, Exporter] = {
    "tf_saved_model": export_saved_model,
    "savedmodel": export_saved_model,
    "runtime": export_runtime,
    "onnx": functools.partial(export_portable, runtime="onnx"),
    "litert": functools.partial(export_portable, runtime="litert"),
}


def exporter(format: str) -> Exporter:
    if format not in _EXPORTERS:
        raise unknown_name("format", format, _EXPORTERS)
    return _EXPORTERS[format]
