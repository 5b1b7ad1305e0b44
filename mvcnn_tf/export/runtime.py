"""`model.safetensors`, which `mvcnn_runtime` opens with no TensorFlow."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime import model_file
from mvcnn_runtime.abstention import Abstention
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.kernel_errors import UnsupportedModel
from mvcnn_runtime.model_file import FILE_NAME, Contents
from mvcnn_runtime.planning import BadContents, plan
from mvcnn_runtime.planning.packing import without_empty_rows
from mvcnn_runtime.planning.stored import string_arrays
from mvcnn_runtime.source import KERAS_FILE, describe
from mvcnn_tf import quantization
from mvcnn_tf.export.notice import notice_for
from mvcnn_tf.layers.operation import Operation
from mvcnn_tf.network import Folded, precomputed
from mvcnn_tf.network.padded import keeps_an_order
from mvcnn_tf.quantization import Quantized
from mvcnn_tf.text.kernel_tables import kernel_tables

_WORDS_WORTH_ROUNDING = 20_000
_INSTEAD = "Answer from its .keras file, or export it as a SavedModel."


def export_runtime(
    folded: Folded, path: str | os.PathLike[str], quantize: bool = False, source: Any = None
) -> Path:
    """Writes the file in one step. It needs no compiled kernel, and replaces only its own kind.

    Args:
        folded: The network.
        path: A `.safetensors` file, or a folder for `model.safetensors`.
        quantize: Whether the tables take a byte a value, or two in a model with k-max pooling.
        source: The record of the `model.keras` that it stands for; by default the one beside it.
    """
    file = runtime_file(path)
    model_file.write(runtime_contents(folded, file, quantize, source), file)
    return file


def runtime_file(path: str | os.PathLike[str]) -> Path:
    """The file that `path` stands for, if an export may replace what is there."""
    file = Path(path)
    if file.suffix != ".safetensors" or file.is_dir():
        file = file / FILE_NAME
    if os.path.lexists(file) and not model_file.is_model_file(file):
        raise InputError(f"{file} exists and is not an export. Move it, or choose another folder.")
    return file


def runtime_contents(
    folded: Folded, file: Path, quantize: bool = False, source: Any = None
) -> Contents:
    """What `export_runtime` writes to `file`."""
    if any(operation.kind == "call_keras" for operation in folded.encoder):
        raise UnsupportedModel(
            f"The runtime cannot run a model with branches or layers of its own. {_INSTEAD}"
        )
    source = describe(file.with_name(KERAS_FILE)) if source is None else source
    contents = without_empty_rows(_contents(_for_the_kernel(folded, quantize), source))
    if quantize:
        contents.description["byte_products"] = not keeps_an_order(folded.encoder)
    try:
        plan(contents)
    except BadContents as error:
        raise UnsupportedModel(f"The runtime cannot run this model: {error}. {_INSTEAD}") from error
    return model_file.with_own_id(contents) if quantize else contents


def _for_the_kernel(folded: Folded, quantize: bool) -> Folded:
    """Any rounding can change which values k-max pooling keeps, and a byte's often does.

    In other models, two bytes a value are far within the runtime's tolerance.
    """
    is_delicate = keeps_an_order(folded.encoder)
    folded = precomputed(folded, quantize and not is_delicate, most_word_scores=0, sparse=False)
    is_large = len(folded.vocabulary) >= _WORDS_WORTH_ROUNDING
    if not (quantize if is_delicate else is_large and not quantize):
        return folded
    tables = (operation.arrays["table"].numpy() for operation in folded.words)
    rounded = (quantization.quantize(table, 1, dtype=np.int16) for table in tables)
    return dataclasses.replace(folded, words=[Operation("look_up", {"table": x}) for x in rounded])


def _contents(folded: Folded, source: Any) -> Contents:
    description = {
        "labels": list(folded.labels.values),
        "multi_label": bool(folded.labels.multi),
        "threshold": float(folded.threshold),
        "max_tokens": int(folded.tokenizer.max_tokens),
        "source": source,
        "provenance": folded.provenance.as_json(),
        "notice": notice_for(folded),
    }
    arrays = {"tokenizer": kernel_tables(folded.tokenizer.version)}
    arrays |= string_arrays("vocabulary", folded.vocabulary.words)
    parts = {
        "words": folded.words,
        "spelling": folded.spelling,
        "encoder": folded.encoder,
        "head": folded.head,
        "linear": [folded.linear] if folded.linear else [],
        "pieces": [folded.pieces] if folded.pieces else [],
        "calibration": [folded.calibration],
        "abstention": [_abstaining(folded.abstention)] if folded.abstention else [],
    }
    if folded.familiarity is not None:
        parts["drift"] = [Operation("familiarity", {"familiarity": folded.familiarity})]
    for part, operations in parts.items():
        description[part] = [{"kind": each.kind, **_plain(each.settings)} for each in operations]
        for at, operation in enumerate(operations):
            for name, array in operation.arrays.items():
                arrays |= _named(f"{part}.{at}.{name}", array)
    return Contents(description, arrays)


def _abstaining(abstention: Abstention) -> Operation:
    below, familiarity = abstention
    arrays = {} if familiarity is None else {"familiarity": familiarity}
    return Operation("abstain", arrays, {"below": below})


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    """A user may have given a layer one of NumPy's integers."""
    return {name: np.asarray(value).item() for name, value in settings.items()}


def _named(name: str, array: Any) -> dict[str, np.ndarray]:
    if isinstance(array, Quantized):
        return _named(name, array.values) | _named(f"{name}.scales", array.scales)
    return {name: np.asarray(array.numpy() if hasattr(array, "numpy") else array, order="C")}
