"""The exports in a run folder: the SavedModels under `serving/`, and `model.safetensors`."""

import hashlib
import os
from pathlib import Path

import tensorflow as tf

from mvcnn_cli.run_files import SERVING_FOLDER, own_record
from mvcnn_runtime import source
from mvcnn_tf import TextClassifier
from mvcnn_tf.export.runtime import export_runtime
from mvcnn_tf.export.saved_model import next_version
from mvcnn_tf.scopes import outside_strategy


def write_runtime_file(model: TextClassifier, keras_file: Path, path: Path) -> None:
    """Raises `UnsupportedModel` for a model that has a user's own layers."""
    folded, origin = model.folded(), source.describe(keras_file)
    outside_strategy(lambda: export_runtime(folded, path, quantize=False, source=origin))


def versions_to_write(folder: Path) -> list[Path]:
    """A new number, since TF Serving reloads on no other, and 1 unless that is someone else's."""
    first, newest = folder / SERVING_FOLDER / "1", next_version(folder / SERVING_FOLDER)
    may_write_first = not os.path.lexists(first) or _is_own_export(first, folder)
    return [newest, first] if may_write_first and first != newest else [newest]


def export_fingerprint(export: Path) -> str:
    """Stands for a SavedModel's weights, or is empty if they cannot be read.

    Its names and their order are left out, since they differ between two runs that are the same.
    """
    try:
        stored = tf.train.load_checkpoint(str(export / "variables" / "variables"))
        names = [name for name in stored.get_variable_to_shape_map() if "VARIABLE_VALUE" in name]
        digests = [hashlib.sha256(stored.get_tensor(name).tobytes()).digest() for name in names]
    except (tf.errors.OpError, RuntimeError, ValueError):
        return ""
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def _is_own_export(export: Path, folder: Path) -> bool:
    """Whether the finished run in `folder` wrote `export`."""
    record = own_record(folder)
    if export.is_symlink() or not (export / "saved_model.pb").is_file():
        return False
    if "export_fingerprint" in record:
        return bool(record["export_fingerprint"] == export_fingerprint(export))
    return "data_fingerprint" in record  # Release 0.1.0 recorded none, and always wrote version 1.
