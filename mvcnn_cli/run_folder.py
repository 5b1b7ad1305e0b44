"""The folder that `train`, `distill` and `pretrain` write."""

import contextlib
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock

from mvcnn_runtime.atomic import STAGING_PREFIX, staged, tidied_by
from mvcnn_tf import InputError, TextClassifier
from mvcnn_tf.models.storage import MODEL_FILE
from mvcnn_tf.training import distribution

CHECKPOINT_FILE = "checkpoint.npz"
METRICS_FILE = "metrics.json"
_REPORT_FILE = "report.html"
_SERVING_FOLDER = "serving"
_LOCK_FILE = ".lock"


def holds_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in (MODEL_FILE, METRICS_FILE, _SERVING_FOLDER))


def check_free(folder: Path) -> None:
    if holds_run(folder):
        raise InputError(f"{folder} already holds a run. Choose another --out, or --overwrite it.")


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
        for leftover in folder.glob(f"{STAGING_PREFIX}*"):  # of a run that was killed
            if not any(leftover.glob("*.previous")):
                shutil.rmtree(leftover)
        yield


def write_run(
    folder: Path, model: TextClassifier, record: dict[str, Any], report: str | None = None
) -> None:
    """Writes every output in full before any replaces an old one. Other files are left alone.

    A run with a `report` is a classifier's, and is exported too.
    """
    with contextlib.ExitStack() as outputs:

        def draft(name: str) -> Path:
            return outputs.enter_context(staged(folder / name))

        # The last to be put in place, so it marks a finished run.
        draft(METRICS_FILE).write_text(json.dumps(record, indent=2) + "\n", "utf-8")
        model.save(draft(MODEL_FILE))
        if report is not None:
            draft(_REPORT_FILE).write_text(report, "utf-8", errors="replace")
            model.export(draft(_SERVING_FOLDER) / "1")
    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)


def read_record(run: str | Path) -> dict[str, Any]:
    """What `write_run` recorded for a run folder or its model; nothing for any other path."""
    path = (Path(run).parent if Path(run).name == MODEL_FILE else Path(run)) / METRICS_FILE
    if not path.is_file():
        return {}
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it or delete it.") from None
