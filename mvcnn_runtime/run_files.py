"""The files of a run folder, and how a command tells them and its inputs from its outputs."""

import json
import os
import stat
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

from mvcnn_runtime import model_file as runtime_file
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.source import KERAS_FILE

MODEL_FILE = KERAS_FILE
RUNTIME_FILE = runtime_file.FILE_NAME
CHECKPOINT_FILE = "checkpoint.npz"
METRICS_FILE = "metrics.json"
REPORT_FILE = "report.html"
HASHES_FILE = "text_hashes.npz"
SERVING_FOLDER = "serving"
FILES = (MODEL_FILE, RUNTIME_FILE, CHECKPOINT_FILE, METRICS_FILE, REPORT_FILE, HASHES_FILE)

SAVED_MODEL_FILE = "saved_model.pb"
PROVENANCE_FILE = "assets.extra/provenance.json"  # in a SavedModel
MODELS = (RUNTIME_FILE, MODEL_FILE, SAVED_MODEL_FILE)
LAST_NUMBER_FILE = ".mvcnn/last_number"  # in a folder of numbered models

PROVISIONAL = b"The best model so far of an unfinished run."
_DIGITS_OF_64_BITS = 19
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
    if path.name == HASHES_FILE:
        beside_a_run = in_a_run or is_provisional(path.with_name(MODEL_FILE))
        return beside_a_run and {"labelled.npy", "only_validated.npy"} <= _members(path)
    if path.name == RUNTIME_FILE:
        return in_a_run and runtime_file.is_model_file(path)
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


def is_runtime_file(source: str) -> bool:
    return source.endswith(".safetensors") and not Path(source).is_dir()


def folder_of(source: str | Path) -> Path:
    """The run folder, from its own path or that of either of its models."""
    path = Path(source)
    return path.parent if path.name in (MODEL_FILE, RUNTIME_FILE) and not path.is_dir() else path


def numbered(folder: Path) -> dict[int, Path]:
    """Returns the folders in `folder` that TF Serving takes for versions, the lowest first."""
    found = {int(path.name): path for path in folder.glob("*") if _is_a_number(path.name)}
    return {number: path for number, path in sorted(found.items()) if os.path.isdir(path)}


def served(source: str | os.PathLike[str]) -> Path:
    """Returns the highest version in a folder of numbered models, and any other path as it is."""
    path = Path(source)
    if not os.path.isdir(path) or any(os.path.exists(path / name) for name in MODELS):
        return path
    versions = list(numbered(path).values())
    has_models = any(os.path.isfile(x / name) for x in versions[::-1] for name in MODELS)
    return versions[-1] if has_models else path


def version_number(path: Path) -> int | None:
    """Returns the number of a version that was promoted or exported, and None for another path."""
    is_version = _is_a_number(path.name) and (path / SAVED_MODEL_FILE).is_file()
    return int(path.name) if is_version else None


def next_version(folder: Path) -> Path:
    """Returns the path for a number that no model in `folder` has had, even a deleted one."""
    last = folder / LAST_NUMBER_FILE
    names = [path.name for path in folder.glob("*")]
    names += last.read_text("latin-1").split() if last.is_file() else []
    return folder / str(max(map(int, filter(_is_a_number, names)), default=0) + 1)


def _is_a_number(name: str) -> bool:
    return name.isascii() and name.isdecimal() and len(name) < _DIGITS_OF_64_BITS


def read_record(run: str | Path) -> dict[str, Any]:
    """What was recorded for a run folder or its model; nothing for any other path."""
    path = folder_of(run) / METRICS_FILE
    if not path.is_file():
        return {}
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it or delete it.") from None


def mark_provisional(model_file: Path) -> None:
    with zipfile.ZipFile(model_file, "a") as archive:
        archive.comment = PROVISIONAL


def is_provisional(model_file: Path) -> bool:
    if not _members(model_file):
        return False
    with zipfile.ZipFile(model_file) as archive:
        return archive.comment.startswith(PROVISIONAL)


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


def channel_files(channels: Iterable[Any] | None) -> list[Path]:
    """Returns the paths that some sources of word vectors may name."""
    named = (str(source) for source in channels or () if isinstance(source, str | os.PathLike))
    return [Path(os.path.expanduser(source.removeprefix("frozen:"))) for source in named]


def model_files(source: str | None) -> list[Path]:
    """Returns the file that a MODEL argument names, and the other files of its run."""
    if source is None:
        return []
    path = Path(source)
    if not path.exists():
        path = Path(source.partition(":")[2] or source)  # NAME:WEIGHTS
    folder = folder_of(served(path))
    if not folder.is_dir():
        return [path]
    return [*(folder / name for name in FILES), *(folder / SERVING_FOLDER).rglob("*")]


def check_not_an_input(output: Path | TextIO, inputs: Iterable[Path | TextIO]) -> None:
    """Compares the files themselves, so that no link, path or redirection hides one."""
    written = _identity(output)
    if written is not None and written in map(_identity, inputs):
        name = output if isinstance(output, Path) else "Standard output"
        raise InputError(
            f"{name} is also an input of this command, and would be lost. Write somewhere else."
        )


def _identity(file: Path | TextIO) -> tuple[int, int] | None:
    """The same for every name of a regular file. None for anything else, such as a terminal."""
    try:
        found = os.stat(file if isinstance(file, Path) else file.fileno())
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
