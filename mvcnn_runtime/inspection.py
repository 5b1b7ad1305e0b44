"""`inspect`: reads where a model came from, without loading its weights."""

import contextlib
import dataclasses
import json
import os
import zipfile
from pathlib import Path
from typing import Any

from mvcnn_runtime import model_file, run_files
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.provenance import Provenance
from mvcnn_runtime.run_files import MODEL_FILE, PROVENANCE_FILE, RUNTIME_FILE, SAVED_MODEL_FILE
from mvcnn_runtime.source import has_changed

KERAS_METADATA, KERAS_KEY = "metadata.json", "mvcnn"


def inspect(model: Any) -> dict[str, Any]:
    """Says where a model came from, as `mvcnn inspect MODEL --json` does.

    Args:
        model: A run folder, a folder that `promote` writes or one of its versions, a SavedModel,
            a `.keras` or `.safetensors` file, or a model that is loaded.
    """
    if isinstance(model, str | os.PathLike):
        path = run_files.served(model)
        provenance, number = read_provenance(path), run_files.version_number(path)
    else:
        provenance, number = model.answerer().provenance, None
    facts = {"fields": list(provenance.fields), **provenance.as_json()}
    del facts["text_hashes"]
    return {"id": provenance.id, **({} if number is None else {"version": number}), **facts}


def holds_a_model(source: str) -> bool:
    """Says whether a path is a model's, and so is not one of data."""
    path = run_files.served(source)
    if not path.is_dir():
        return path.suffix in (".keras", ".safetensors")
    return any((path / name).is_file() for name in run_files.MODELS)


def read_provenance(path: Path) -> Provenance:
    """Where a run folder's two files disagree, its model is `model.keras`."""
    file = path
    if path.is_dir():
        present = [path / name for name in run_files.MODELS if (path / name).is_file()]
        file = present[0] if present else path / MODEL_FILE
        if file.name == RUNTIME_FILE and path / MODEL_FILE in present:
            is_current = model_file.is_model_file(file) and not has_changed(
                path / MODEL_FILE, model_file.read_source(file)
            )
            file = file if is_current else path / MODEL_FILE
    if not file.is_file():
        raise InputError(f"There is no model at {path}. Give a run folder or a model's file.")
    if file.suffix == ".safetensors":
        return with_its_runs_reading(model_file.read_provenance(file), file)
    try:
        return with_its_runs_reading(Provenance.from_json(_stored(file)), file)
    except (zipfile.BadZipFile, AttributeError, KeyError, ValueError) as error:
        raise InputError(f"{file} is damaged, or is no model ({error!s:.200}).") from None


def reading_of(source: str) -> dict[str, Any]:
    """Returns the flags by which a MODEL's data was read, or none if it names no such model."""
    if reading := run_files.read_record(source).get("reading"):
        return dict(reading)
    with contextlib.suppress(InputError):  # which whoever opens the model will report
        return read_provenance(run_files.served(source)).reading if holds_a_model(source) else {}
    return {}


def with_its_runs_reading(provenance: Provenance, file: Path) -> Provenance:
    """Earlier releases recorded how the data was read only in the run's `metrics.json`."""
    if provenance.package_version:
        return provenance
    reading = run_files.own_record(run_files.folder_of(file)).get("reading")
    return dataclasses.replace(provenance, reading=reading or provenance.reading)


def _stored(file: Path) -> Any:
    if file.name == SAVED_MODEL_FILE:
        record = file.parent / PROVENANCE_FILE
        return json.loads(record.read_bytes()) if record.is_file() else {}
    with zipfile.ZipFile(file) as archive:
        name = json.loads(archive.read("config.json"))["config"]["name"]
        return json.loads(archive.read(KERAS_METADATA)).get(KERAS_KEY, {"model": name})
