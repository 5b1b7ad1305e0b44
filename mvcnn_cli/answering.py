"""Opens the argument MODEL: to answer in the runtime if it can, or else through TensorFlow."""

import functools
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mvcnn_runtime
from mvcnn_cli import tensorflow_start
from mvcnn_cli.shell import command_line
from mvcnn_runtime.abstention import Assessment
from mvcnn_runtime.answerer import Answerer
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.kernel_errors import NoKernel
from mvcnn_runtime.model_file import read_source
from mvcnn_runtime.run_files import (
    MODEL_FILE,
    RUNTIME_FILE,
    SAVED_MODEL_FILE,
    is_runtime_file,
    served,
)
from mvcnn_runtime.source import describe, has_changed

if TYPE_CHECKING:
    from mvcnn_tf import TextClassifier

logger = logging.getLogger(__name__)


class SameModel(InputError):
    """A server's files have changed, but not the model in them."""


class _NeedsTensorFlow(Exception):
    """`source` is what TensorFlow should open. `remedy` is a command that makes it unnecessary."""

    def __init__(self, source: str | Path, reason: str, remedy: str = "") -> None:
        self.source, self.reason, self.remedy = str(source), reason, remedy


def open_answerer(
    source: str, threads: int | None = None, replacing: Answerer | None = None
) -> Answerer:
    """Opens MODEL. Where a run folder's two files disagree, its model is `model.keras`.

    A server passes the model that it is `replacing`. It then gets an error with the reason, where
    TensorFlow would only open that same model again, or stand in for a file that is half copied.
    """
    strict = replacing is not None and not replacing.uses_tensorflow
    try:
        return _in_runtime(
            str(served(source)) if os.path.isdir(source) else source, threads, strict
        )
    except _NeedsTensorFlow as need:
        fallback = need
    origin = describe(Path(fallback.source))
    if replacing and origin and origin == replacing.origin:
        raise SameModel(f"{fallback.source} holds the same model. {fallback.reason}")
    return _through_tensorflow(fallback, threads, origin)


def open_model(source: str) -> "TextClassifier":
    """Opens MODEL as a Keras model, which needs TensorFlow."""
    import zoo
    from mvcnn_tf import load_model

    if is_runtime_file(source):
        raise InputError(
            f"{source} serves only for answering and scoring. Give the run folder or the .keras "
            "file that it came from."
        )
    name, _, weights = source.partition(":")
    return zoo.build(name, weights=weights) if is_named(source) else load_model(source)


def is_named(source: str) -> bool:
    """Says whether it is MODEL:WEIGHTS, and neither a path nor on the hub."""
    from mvcnn_tf.storage.archive import is_stored

    return source.find(":") > 1 and not is_stored(source)  # one letter is a Windows drive


def _in_runtime(source: str, threads: int | None, strict: bool) -> Answerer:
    path, is_folder = Path(source), os.path.isdir(source)
    if not is_folder and not is_runtime_file(source):
        if not path.exists() and ":" not in source:
            raise InputError(f"There is no model at {source}. Give a run folder or a model's file.")
        reason = f"{source} is not in the runtime's format."
        raise _NeedsTensorFlow(source, reason, _export_command(source, "DIR"))

    file = path / RUNTIME_FILE if is_folder else path
    keras_file, remedy = file.with_name(MODEL_FILE), _export_command(file.parent, file.parent)
    if is_folder and not file.exists():
        if not keras_file.exists() and (path / SAVED_MODEL_FILE).exists():
            raise InputError(
                f"{path} is a SavedModel with no {RUNTIME_FILE}, so only TF Serving can serve it. "
                "`mvcnn promote` writes a version that has both."
            )
        if not keras_file.exists():
            raise InputError(f"There is no model at {keras_file}, and none at {file}.")
        raise _NeedsTensorFlow(keras_file, f"{path} has no {RUNTIME_FILE}.", remedy)
    belongs_to_run = is_folder
    try:
        recorded = read_source(file)
        # A file that was named, and that records no source, is an export that stands alone.
        belongs_to_run |= recorded is not None and file.name == RUNTIME_FILE
        if belongs_to_run and has_changed(keras_file, recorded):
            reason = (
                f"{keras_file} has changed since {RUNTIME_FILE} was written, or the two come from "
                f"different runs, so {RUNTIME_FILE} is not used. If that is the model that you "
                f"want, copy its own {MODEL_FILE} too, or move this one away."
            )
            raise _NeedsTensorFlow(keras_file, reason, remedy)
        model = mvcnn_runtime.load(file, threads)
    except InputError as error:
        may_fall_back = belongs_to_run if isinstance(error, NoKernel) else is_folder and not strict
        if may_fall_back and keras_file.exists():
            raise _NeedsTensorFlow(keras_file, str(error)) from None
        raise
    return model.answerer()


def _through_tensorflow(
    need: _NeedsTensorFlow, threads: int | None, origin: dict[str, Any] | None
) -> Answerer:
    tensorflow_start.require(need.reason, need.remedy)
    if "tensorflow" not in sys.modules:
        # oneDNN builds and keeps code for each shape of matrix, and here no two batches are alike.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
        if threads:
            os.environ["TF_NUM_INTRAOP_THREADS"] = str(threads)
            os.environ["TF_NUM_INTEROP_THREADS"] = str(threads)
        tensorflow_start.start()
    from mvcnn_tf.datasets.examples import as_texts
    from mvcnn_tf.network import Predictor, precomputed

    model = open_model(need.source)
    folded, labelled = model.folded(), model.trainer.labelled
    reason, advice = need.reason, need.remedy and f" To do without TensorFlow, run: {need.remedy}"
    if any(operation.kind == "call_keras" for operation in folded.encoder):
        reason, advice = f"{need.source} has branches or layers that the runtime cannot run.", ""
    logger.warning("%s The answers come through TensorFlow, which is slower.%s", reason, advice)
    predictor = Predictor(precomputed(folded))
    probabilities = predictor.probabilities  # traced now, and not in the first request
    below, points = folded.abstention or (None, None)

    def assess(table: Any, texts: Sequence[str | bytes]) -> Assessment:
        strings = as_texts(texts)
        familiar = None if table is None else predictor.familiar(strings, table).numpy()
        return Assessment(probabilities(strings).numpy(), familiar)

    watch = None if folded.familiarity is None else functools.partial(assess, folded.familiarity)
    return Answerer(
        folded.labels,
        folded.threshold,
        below,
        functools.partial(assess, points),
        (folded.tokenizer.max_tokens, folded.tokenizer.version),
        lambda: labelled,
        folded.provenance,
        watch,
        tells_familiar=points is not None or watch is not None,
        origin=origin,
        uses_tensorflow=True,
    )


def _export_command(source: str | Path, folder: str | Path) -> str:
    return command_line(["mvcnn", "export", str(source), str(folder), "--format", "runtime"])
