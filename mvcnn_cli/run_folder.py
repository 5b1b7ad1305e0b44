"""The folder that `train`, `distill` and `pretrain` write."""

import contextlib
import json
import logging
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock

from mvcnn_cli import run_exports, run_files
from mvcnn_cli.run_files import (
    CHECKPOINT_FILE,
    METRICS_FILE,
    MODEL_FILE,
    REPORT_FILE,
    RUNTIME_FILE,
    SERVING_FOLDER,
)
from mvcnn_runtime.atomic import clear_leftovers, staged, tidied_by
from mvcnn_runtime.kernel_errors import UnsupportedModel
from mvcnn_tf import InputError, TextClassifier
from mvcnn_tf.training import distribution

logger = logging.getLogger(__name__)

_LOCK_FILE = ".mvcnn-lock"


def writes_here() -> bool:
    """False on every worker of a cluster but its chief."""
    return distribution.is_chief(distribution.current())


def as_the_chief_finds(look: Callable[[], bool]) -> bool:
    """Other workers need not see the folder."""
    return bool(distribution.from_chief(distribution.current(), writes_here() and look()))


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keeps other runs out of `folder`. One that was made here and stays empty is removed."""
    with _locked(folder) if writes_here() else contextlib.nullcontext():
        yield
    as_the_chief_finds(lambda: True)  # A worker that left first would take the chief with it.


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = filelock.FileLock(folder / _LOCK_FILE)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder} is in use by another run. Wait, or change --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Change --out.") from None

    def release() -> None:
        with contextlib.suppress(OSError):  # Windows does not delete a file that is open
            (folder / _LOCK_FILE).unlink()
        lock.release()
        with contextlib.suppress(OSError):
            for path in made:
                path.rmdir()

    with tidied_by(release):
        clear_leftovers(folder, lambda name: name in (*run_files.FILES, SERVING_FOLDER))
        clear_leftovers(folder / SERVING_FOLDER, str.isdecimal)
        yield


def write_run(
    folder: Path, model: TextClassifier, record: dict[str, Any], report: str | None = None
) -> None:
    """Writes every output in full before any replaces an old one. Other files are left alone.

    A run with a `report` is a classifier's, and is exported too.
    """
    outdated = [folder / CHECKPOINT_FILE]
    with contextlib.ExitStack() as outputs:

        def draft(path: Path) -> Path:
            return outputs.enter_context(staged(path, follow_link=False))

        # The last to be put in place, so it marks a finished run.
        metrics = draft(folder / METRICS_FILE)
        keras_file = draft(folder / MODEL_FILE)
        model.save(keras_file)
        has_runtime_file = report is not None and _draft_runtime_file(
            model, keras_file, folder, outputs
        )
        if not has_runtime_file and run_files.is_own(folder / RUNTIME_FILE):
            outdated.append(folder / RUNTIME_FILE)
        if report is not None:
            draft(folder / REPORT_FILE).write_text(report, "utf-8", errors="replace")
            export, *copies = map(draft, run_exports.versions_to_write(folder))
            model.export(export)
            for copy in copies:
                shutil.copytree(export, copy)
            record = {**record, "export_fingerprint": run_exports.export_fingerprint(export)}
        metrics.write_text(json.dumps(record, indent=2) + "\n", "utf-8")
    for path in outdated:
        path.unlink(missing_ok=True)


def _draft_runtime_file(
    model: TextClassifier, keras_file: Path, folder: Path, outputs: contextlib.ExitStack
) -> bool:
    """Whether the runtime can run the model. The file is put in place when `outputs` closes."""
    try:
        with contextlib.ExitStack() as attempt:
            draft = attempt.enter_context(staged(folder / RUNTIME_FILE, follow_link=False))
            run_exports.write_runtime_file(model, keras_file, draft)
            outputs.push(attempt.pop_all())
    except UnsupportedModel as error:
        logger.warning("%s is left out, so answering will need TensorFlow. %s", RUNTIME_FILE, error)
        return False
    return True
