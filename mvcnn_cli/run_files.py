"""The files of a run folder, and how each is told from a user's file of the same name."""

import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

import tensorflow as tf

MODEL_FILE = "model.keras"
CHECKPOINT_FILE = "checkpoint.npz"
METRICS_FILE = "metrics.json"
REPORT_FILE = "report.html"
SERVING_FOLDER = "serving"
FILES = (MODEL_FILE, CHECKPOINT_FILE, METRICS_FILE, REPORT_FILE)

_PROVISIONAL = b"The best model so far of an unfinished run."
_REPORT_TITLE = b": training report</title>"


def is_own(path: Path) -> bool:
    """Whether a run wrote `path`, which has one of the names in `FILES`."""
    if path.name == METRICS_FILE:
        return bool(own_record(path.parent))
    if path.name == CHECKPOINT_FILE:
        return {"fingerprint.npy", "position.npy"} <= _members(path)
    # A model or a report that the user wrote from Python looks the same, but lies beside no run.
    in_a_run = is_own(path.with_name(METRICS_FILE)) or is_own(path.with_name(CHECKPOINT_FILE))
    if path.name == MODEL_FILE:
        return is_provisional(path) or (in_a_run and _is_classifier(path))
    return in_a_run and _is_report(path)


def own_record(folder: Path) -> dict[str, Any]:
    """What a finished run recorded, or nothing if the folder holds none."""
    path = folder / METRICS_FILE
    try:
        record = json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError:
        return {}
    if not isinstance(record, dict) or not {"model", "seed"} <= record.keys():
        return {}
    return record if "data_fingerprint" in record or "pretraining" in record else {}


def mark_provisional(model_file: Path) -> None:
    with zipfile.ZipFile(model_file, "a") as archive:
        archive.comment = _PROVISIONAL


def is_provisional(model_file: Path) -> bool:
    if not _members(model_file):
        return False
    with zipfile.ZipFile(model_file) as archive:
        return archive.comment == _PROVISIONAL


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


def is_own_export(export: Path, folder: Path) -> bool:
    """Whether the finished run in `folder` wrote `export`."""
    record = own_record(folder)
    if export.is_symlink() or not (export / "saved_model.pb").is_file():
        return False
    if "export_fingerprint" in record:
        return bool(record["export_fingerprint"] == export_fingerprint(export))
    return "data_fingerprint" in record  # Release 0.1.0 recorded none, and always wrote version 1.


def _members(path: Path) -> set[str]:
    """The names in a zip archive, and none for any other file."""
    if not path.is_file():
        return set()
    try:
        with zipfile.ZipFile(path) as archive:
            return set(archive.namelist())
    except zipfile.BadZipFile:
        return set()


def _is_classifier(path: Path) -> bool:
    if "config.json" not in _members(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return b"mvcnn_tf>TextClassifier" in archive.read("config.json")
    except zipfile.BadZipFile:
        return False


def _is_report(path: Path) -> bool:
    return path.is_file() and _REPORT_TITLE in path.read_bytes()
