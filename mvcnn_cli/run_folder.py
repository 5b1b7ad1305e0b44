"""The folder that `train` and `pretrain` write."""

import json
import tempfile
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mvcnn_tf import InputError, TextClassifier
from mvcnn_tf.atomic import staged
from mvcnn_tf.models.storage import MODEL_FILE

METRICS_FILE = "metrics.json"
SERVING_FOLDER = "serving"
_REMEMBERED = ("text_column", "label_column", "fold")


def holds_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in (MODEL_FILE, METRICS_FILE, SERVING_FOLDER))


def check_free(folder: Path, overwrite: bool) -> None:
    """Finds out, before any training, whether a run can be written to `folder`."""
    if holds_run(folder) and not overwrite:
        raise InputError(f"{folder} already holds a run. Choose another --out, or --overwrite it.")
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    try:
        tempfile.TemporaryDirectory(prefix=".staging-", dir=nearest).cleanup()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Change --out.") from None


def write_run(arguments: Namespace, model: TextClassifier, metrics: dict[str, Any]) -> None:
    """Writes every output in full before any replaces an old one. Other files are left alone."""
    record = {
        "model": model.name,
        "seed": arguments.seed,
        **metrics,
        "reading": {name: getattr(arguments, name) for name in _REMEMBERED},
    }
    with ExitStack() as outputs:

        def draft(name: str) -> Path:
            return outputs.enter_context(staged(arguments.out / name))

        draft(METRICS_FILE).write_text(json.dumps(record, indent=2) + "\n", "utf-8")
        model.save(draft(MODEL_FILE))
        if arguments.command == "train":
            model.export(draft(SERVING_FOLDER) / "1")


def recall_reading(arguments: Namespace) -> None:
    """Fills in the flags that MODEL's run read its own data with, unless they are given."""
    model = Path(arguments.model)
    path = (model.parent if model.name == MODEL_FILE else model) / METRICS_FILE
    if not path.is_file():
        return
    try:
        remembered = json.loads(path.read_text("utf-8")).get("reading", {})
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it or delete it.") from None
    for name in _REMEMBERED:
        if getattr(arguments, name, None) is None:
            setattr(arguments, name, remembered.get(name))
