"""`promote`: puts a model live, as the next number in a folder that servers watch."""

import logging
import os
from pathlib import Path
from typing import Any

from mvcnn_runtime import run_files, versions
from mvcnn_runtime.abstention import NEVER
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.label_map import Changes
from mvcnn_runtime.run_files import MODEL_FILE, RUNTIME_FILE
from mvcnn_runtime.scoring.comparing import account, compare
from mvcnn_tf.classifier import TextClassifier, load_model
from mvcnn_tf.export.runtime import export_runtime
from mvcnn_tf.export.saved_model import export_saved_model

logger = logging.getLogger(__name__)


def promote(
    run: str | os.PathLike[str] | TextClassifier,
    folder: str | os.PathLike[str],
    *,
    if_better: Any = None,
    threshold: float | None = None,
    label_map: Changes = (),
    exclude: Any = (),
    **file_flags: Any,
) -> Path | None:
    """Writes the next version in `folder`, as `mvcnn promote` does, and returns its path.

    The version is a SavedModel with `model.safetensors` in it, and appears whole or not at all.

    Args:
        run: A run folder, a `.keras` file or a classifier.
        folder: What TF Serving or `mvcnn serve` watches.
        if_better: Labelled data. Unless `mvcnn_runtime.compare` finds the model better there than
            the one that is live, nothing is written, and the result is None. The other arguments
            are those of `compare`.
    """
    is_given = any(value is not None for value in (threshold, *file_flags.values()))
    if if_better is None and (is_given or label_map or exclude):
        raise InputError("The flags about scoring and reading data go with --if-better DATA.")
    model, path = run if isinstance(run, TextClassifier) else _finished_model(run), Path(folder)
    folded = model.folded()
    with versions.locked(path):
        live = list(run_files.numbered(path).values())[-1:]
        if live and if_better is not None:
            options = {"threshold": threshold, "label_map": label_map, "exclude": exclude}
            result = compare(live[0], model, if_better, **options, **file_flags)
            if result["verdict"] != "better":
                logger.warning("%s Version %s stays live.", account(result), live[0].name)
                return None
            logger.info(account(result))
        with versions.drafted(path) as (draft, target):
            # First, since it is the quick one to refuse a model.
            runtime_file = export_runtime(folded, draft.with_name(RUNTIME_FILE))
            export_saved_model(folded, draft, quantize=False)
            runtime_file.rename(draft / RUNTIME_FILE)
    if model.abstain_below == NEVER:
        logger.warning("Version %s abstains on every text.", target.name)
    return target


def _finished_model(run: str | os.PathLike[str]) -> TextClassifier:
    path = Path(run)
    if run_files.is_provisional(path / MODEL_FILE if path.is_dir() else path):
        raise InputError(f"{run} is an unfinished run. Finish it with --resume, then promote it.")
    return load_model(run)
