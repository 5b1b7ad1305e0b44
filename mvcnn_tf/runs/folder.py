"""The folder that a run writes: its lock, what may be replaced in it, and its outputs."""

import contextlib
import hashlib
import json
import logging
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import keras
import tensorflow as tf

from mvcnn_runtime import run_files, source
from mvcnn_runtime.atomic import clear_leftovers, staged, tidied_by
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.kernel_errors import UnsupportedModel
from mvcnn_runtime.run_files import (
    CHECKPOINT_FILE,
    HASHES_FILE,
    METRICS_FILE,
    MODEL_FILE,
    REPORT_FILE,
    RUNTIME_FILE,
    SERVING_FOLDER,
    check_not_an_input,
    next_version,
)
from mvcnn_tf.classifier import TextClassifier
from mvcnn_tf.export.runtime import export_runtime
from mvcnn_tf.storage import checkpoints, legacy
from mvcnn_tf.training import distribution
from mvcnn_tf.training.data import Rules

logger = logging.getLogger(__name__)

_LOCK_FILE = ".mvcnn-lock"
_WORK_FOR_EACH_SECOND_OF_SAVING = 30


def writes_here() -> bool:
    """Returns False on every worker of a cluster but its chief."""
    return distribution.is_chief(distribution.current())


def as_the_chief_finds(look: Callable[[], Any]) -> Any:
    """Gives every worker the result of `look`, since only the chief need see the folder."""
    return distribution.from_chief(distribution.current(), look() if writes_here() else None)


@dataclass(frozen=True)
class RunFolder:
    """Where a run goes, and what it may do to a run that is there.

    Attributes:
        path: The folder.
        overwrite: Whether a run that is there is replaced.
        resume: Whether an unfinished run that is there is carried on.
        weights: What the model starts from, which may be the finished run in this folder.
        channels: The sources of the model's word vectors.
    """

    path: Path
    overwrite: bool = False
    resume: bool = False
    weights: str | None = None
    channels: Sequence[Any] = ()

    @property
    def checkpoint(self) -> Path:
        return self.path / CHECKPOINT_FILE

    @contextlib.contextmanager
    def claimed(
        self, data: Sequence[str | None] = (), teacher: str | None = None, pretrains: bool = False
    ) -> Iterator[None]:
        """Keeps other runs out, and refuses a run that would destroy its inputs or a user's file.

        A folder that was made here and stays empty is removed.
        """
        with _locked(self.path) if writes_here() else contextlib.nullcontext():
            if writes_here():
                self._check([Path(source) for source in data if source], teacher, pretrains)
            yield
        as_the_chief_finds(lambda: True)  # A worker that left first would take the chief with it.

    def finished_record(self) -> dict[str, Any]:
        """Returns the record of the run that is here, if resuming it leaves nothing to do."""

        def look() -> dict[str, Any]:
            # Beside a checkpoint, a run was killed while it wrote its outputs or replaced old ones.
            is_open = self.overwrite or self.checkpoint.exists()
            return {} if is_open else run_files.own_record(self.path)

        return dict(as_the_chief_finds(look))

    def rules(self) -> Rules:
        """Returns the rules of the unfinished run if it is resumed, and otherwise today's."""
        return checkpoints.stored_rules(self.checkpoint) if self.resume else Rules()

    def start_training(self) -> dict[str, Any]:
        """Discards a checkpoint that is not resumed, and returns the folder's options of `fit`."""
        model_file, callbacks = self.path / MODEL_FILE, []
        if writes_here():
            if not (self.resume and run_files.is_own(self.checkpoint)):
                self.checkpoint.unlink(missing_ok=True)
            # Any other model stays until the new run is whole.
            if not model_file.exists() or run_files.is_provisional(model_file):
                callbacks.append(_SaveBestSoFar(model_file))
        return {"checkpoint": self.checkpoint, "callbacks": callbacks}

    def _check(self, data: list[Path], teacher: str | None, pretrains: bool) -> None:
        folder = self.path
        not_written = (REPORT_FILE, RUNTIME_FILE) if pretrains else ()
        names = [name for name in run_files.FILES if name not in not_written]
        existing = [folder / name for name in names if os.path.lexists(folder / name)]
        foreign = [path for path in existing if not run_files.is_own(path)]
        finished = bool(run_files.own_record(folder))

        inputs = [*data, *run_files.channel_files(self.channels), *run_files.model_files(teacher)]
        # A finished run may be trained on in place, since what that replaces is the run's own.
        if not finished:
            inputs += run_files.model_files(self.weights)
        for path in existing:
            check_not_an_input(path, inputs)
        for path in foreign:  # any of which a folder of data may count among its files
            for data_folder in filter(Path.is_dir, data):
                check_not_an_input(path, data_folder.rglob("*"))

        serving = folder / SERVING_FOLDER
        in_the_way = [path for path in existing if path.is_dir()]
        if not pretrains and os.path.lexists(serving) and not serving.is_dir():
            in_the_way.append(serving)
        if in_the_way:
            raise InputError(
                f"A run cannot replace {in_the_way[0]}. Move it, or choose another --out."
            )
        if self.overwrite:
            return

        if foreign:
            raise InputError(
                f"{folder} holds files that no run wrote: {', '.join(x.name for x in foreign)}. "
                "Choose another --out, or --overwrite them."
            )
        has_checkpoint = run_files.is_own(self.checkpoint)
        unfinished = has_checkpoint or (
            not finished and run_files.is_provisional(folder / MODEL_FILE)
        )
        if unfinished and not (self.resume or (pretrains and has_checkpoint)):
            raise InputError(f"{folder} holds an unfinished run. --resume it, or --overwrite it.")
        if finished and not unfinished and not self.resume:
            raise self.already_holds_a_run()
        if not finished and not unfinished and any(serving.glob("*")):
            raise InputError(
                f"{serving} holds files that no run wrote. Choose another --out, or pass "
                "--overwrite to add a version beside them."
            )

    def already_holds_a_run(self) -> InputError:
        return InputError(
            f"{self.path} already holds a run. Choose another --out, or --overwrite it."
        )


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
) -> str:
    """Writes every output in full before any replaces an old one. Other files are left alone.

    A run with a `report` is a classifier's, and is exported too. Returns the metrics as JSON.
    """
    outdated = [folder / CHECKPOINT_FILE]
    with contextlib.ExitStack() as outputs:

        def draft(path: Path) -> Path:
            return outputs.enter_context(staged(path, follow_link=False))

        # The last to be put in place, so it marks a finished run.
        metrics = draft(folder / METRICS_FILE)
        keras_file = draft(folder / MODEL_FILE)
        model.save(keras_file)
        if model.trainer.labelled:
            model.trainer.labelled.write(draft(folder / HASHES_FILE))
        elif run_files.is_own(folder / HASHES_FILE):
            outdated.append(folder / HASHES_FILE)
        has_runtime_file = False
        if report is not None:
            draft(folder / REPORT_FILE).write_text(report, "utf-8", errors="replace")
            export, *copies = map(draft, _versions_to_write(folder))
            has_runtime_file = _export_for_runtime(model, keras_file, folder, outputs)
            model.export(export)
            for copy in copies:
                shutil.copytree(export, copy)
            record = {**record, "export_fingerprint": _export_fingerprint(export)}
        if not has_runtime_file and run_files.is_own(folder / RUNTIME_FILE):
            outdated.append(folder / RUNTIME_FILE)
        written = json.dumps(record, indent=2) + "\n"
        metrics.write_text(written, "utf-8")
    for path in outdated:
        path.unlink(missing_ok=True)
    return written


def _export_for_runtime(
    model: TextClassifier, keras_file: Path, folder: Path, outputs: contextlib.ExitStack
) -> bool:
    """Returns whether the runtime can run the model. Its file lands when `outputs` closes.

    On a thread beside the SavedModel's tracing, it would change the numbers in that one's names.
    """
    try:
        with contextlib.ExitStack() as attempt:
            draft = attempt.enter_context(staged(folder / RUNTIME_FILE, follow_link=False))
            export_runtime(model.folded(), draft, source=source.describe(keras_file))
            outputs.push(attempt.pop_all())
    except UnsupportedModel as error:
        logger.warning("%s is left out, so answering will need TensorFlow. %s", RUNTIME_FILE, error)
        return False
    return True


def _versions_to_write(folder: Path) -> list[Path]:
    """Returns a new number, as TF Serving reloads on no other, and 1 unless that is not ours."""
    first, newest = folder / SERVING_FOLDER / "1", next_version(folder / SERVING_FOLDER)
    may_write_first = not os.path.lexists(first) or _is_own_export(first, folder)
    return [newest, first] if may_write_first and first != newest else [newest]


def _export_fingerprint(export: Path) -> str:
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


def _is_own_export(export: Path, folder: Path) -> bool:
    """Returns whether the finished run in `folder` wrote `export`."""
    record = run_files.own_record(folder)
    if export.is_symlink() or not (export / "saved_model.pb").is_file():
        return False
    if "export_fingerprint" in record:
        return bool(record["export_fingerprint"] == _export_fingerprint(export))
    return legacy.wrote_first_export(record)


class _SaveBestSoFar(keras.callbacks.Callback):
    """Lets a run that never ends leave a model, though an uncalibrated one."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._least_loss = math.inf
        self._next_save = 0.0

    def on_epoch_end(self, epoch: int, logs: dict[str, float] | None = None) -> None:
        loss, started = (logs or {}).get("val_loss", -epoch), time.monotonic()
        is_last = epoch + 1 == self.params["epochs"]
        if loss < self._least_loss and started >= self._next_save and not is_last:
            with staged(self.path, follow_link=False) as draft:
                self.model.save(draft)
                run_files.mark_provisional(draft)
            with staged(self.path.with_name(HASHES_FILE), follow_link=False) as draft:
                self.model.trainer.labelled.write(draft)
            self._least_loss = loss
            self._next_save = (
                started + (time.monotonic() - started) * _WORK_FOR_EACH_SECOND_OF_SAVING
            )
