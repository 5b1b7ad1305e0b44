"""Adds to a folder of numbered models, of which TF Serving and `mvcnn serve` serve the highest."""

import contextlib
import json
import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from mvcnn_runtime import model_file, run_files
from mvcnn_runtime.atomic import tidied_by
from mvcnn_runtime.errors import InputError, writing
from mvcnn_runtime.inspection import read_provenance
from mvcnn_runtime.run_files import LAST_NUMBER_FILE, RUNTIME_FILE, SAVED_MODEL_FILE

logger = logging.getLogger(__name__)

_ROLLBACK_FILE = "assets.extra/rollback.json"


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes any other promotion or rollback wait. The system ends the lock of a killed process."""
    if folder.is_file() or any((folder / name).exists() for name in run_files.MODELS):
        raise InputError(f"{folder} is a file or holds a model. Give a folder for numbered models.")
    own = (folder / LAST_NUMBER_FILE).parent
    with contextlib.ExitStack() as held:
        with writing(folder):
            own.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(own / "lock")
            try:
                held.enter_context(lock.acquire(blocking=False))
            except filelock.Timeout:
                logger.warning("Waiting for another promotion or rollback in %s.", folder)
                held.enter_context(lock.acquire())
        yield


@contextlib.contextmanager
def drafted(folder: Path) -> Iterator[tuple[Path, Path]]:
    """Yields a path to write a version to, and the one that it gets if the block succeeds.

    The caller holds the lock, so any draft that is there was left by a process that was killed.
    """
    last_number, target = folder / LAST_NUMBER_FILE, run_files.next_version(folder)
    scratch = last_number.with_name("draft")
    draft, number = scratch / target.name, scratch / last_number.name
    shutil.rmtree(scratch, ignore_errors=True)
    with writing(target), tidied_by(lambda: shutil.rmtree(scratch, ignore_errors=True)):
        scratch.mkdir()
        yield draft, target
        number.write_text(target.name, "ascii")
        for path in filter(Path.is_file, scratch.rglob("*")):
            _flush(path)
        draft.rename(target)
        number.replace(last_number)


def rollback(folder: str | os.PathLike[str]) -> Path:
    """Serves the model before the current one again, as `mvcnn rollback` does.

    It copies the latest earlier model that was not rolled back to the next number, and returns the
    new version's path. Nothing is deleted. A model that is promoted again gets a fresh start.
    """
    path = Path(folder)
    if not run_files.numbered(path):
        raise InputError(f"{path} holds no numbered model. Give the folder that promote wrote to.")
    with locked(path):
        versions = list(run_files.numbered(path).values())
        current, earlier = versions[-1], _earlier_model(versions)
        if (earlier / RUNTIME_FILE).exists():
            model_file.read(earlier / RUNTIME_FILE)  # which refuses one that is damaged
        with drafted(path) as (draft, target):
            _copy(earlier, draft)
            record = {"rolled_back": _model_in(current), "from": current.name, "to": earlier.name}
            (draft / _ROLLBACK_FILE).parent.mkdir(exist_ok=True)
            (draft / _ROLLBACK_FILE).write_text(json.dumps(record) + "\n", "utf-8")
    logger.info("Version %s is a copy of version %s.", target.name, earlier.name)
    return target


def _earlier_model(versions: list[Path]) -> Path:
    models, rolled_back = list(map(_model_in, versions)), set()
    for version, model in zip(versions, models, strict=True):
        if record := _rollback_record(version):
            rolled_back.add(record["rolled_back"])
        else:
            rolled_back.discard(model)
    for version, model in zip(versions[::-1], models[::-1], strict=True):
        if model not in (models[-1], *rolled_back) and (version / SAVED_MODEL_FILE).is_file():
            return version
    raise InputError(
        f"{versions[-1].parent} has no earlier model that was not rolled back, so version "
        f"{versions[-1].name} stays. To serve another model, promote it."
    )


def _model_in(version: Path) -> str:
    """Returns its id. A version whose id is lost or was never recorded goes by its first number."""
    with contextlib.suppress(InputError):
        if found := read_provenance(version).id:
            return found
    return _rollback_record(version).get("to", version.name)


def _rollback_record(version: Path) -> dict[str, str]:
    file = version / _ROLLBACK_FILE
    if not file.is_file():
        return {}
    try:
        record = json.loads(file.read_bytes())
        return {key: str(record[key]) for key in ("rolled_back", "to")}
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{file} is damaged. Restore it, or promote a model instead.") from None


def _copy(source: Path, target: Path) -> None:
    """`shutil.copytree` would hide a full disk in a list of errors, and copy a read-only mode."""
    target.mkdir()
    for entry in source.iterdir():
        (_copy if entry.is_dir() else shutil.copyfile)(entry, target / entry.name)


def _flush(path: Path) -> None:
    """Some file systems report a full disk only now, and a power cut must not leave empty files."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
