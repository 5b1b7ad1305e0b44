"""A training run's progress, in one file that is replaced whole."""

import contextlib
import json
import logging
import os
import time
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_tf.network import Network
from mvcnn_tf.training import distribution
from mvcnn_tf.training.random_start import lack_a_factorised_table
from mvcnn_tf.training.trainer import Trainer

logger = logging.getLogger(__name__)

_WORK_FOR_EACH_SECOND_OF_SAVING = 20
_DAMAGE = (zipfile.BadZipFile, EOFError, KeyError, ValueError)


@dataclass
class Position:
    """How far a run has come, in blocks of a corpus or in epochs, and its metrics so far."""

    blocks: int = 0
    steps: int = 0
    metrics: dict[str, Any] = field(default_factory=dict)


class Checkpoint:
    """Holds named variables and a position. `fingerprint` stands for the data and settings."""

    def __init__(
        self, path: Path, variables: Mapping[str, Any], fingerprint: str, tokenizer_version: int
    ) -> None:
        self._tokenizer_version = tokenizer_version
        self.path, self.variables, self.fingerprint = path, variables, fingerprint
        self._next_save = 0.0
        self._strategy = distribution.current()  # of several workers, only the chief has the file

    def restore(self) -> Position:
        """Sets the variables, if there is a file, and returns where it left off."""
        position = self._read() if distribution.is_chief(self._strategy) else Position()
        position = Position(**distribution.from_chief(self._strategy, vars(position)))
        if position.blocks:
            distribution.copy_from_chief(self._strategy, self.variables.values())
        return position

    def _read(self) -> Position:
        if not self.path.exists():
            return Position()
        try:
            with np.load(self.path) as stored:
                matches = str(stored["fingerprint"]) == self.fingerprint
                for number, name in enumerate(self.variables if matches else ()):
                    # Before model format 3, the arrays had only their positions.
                    self.variables[name].assign(stored[name if name in stored else f"arr_{number}"])
                position = Position(**json.loads(str(stored["position"])))
        except _DAMAGE as error:
            raise InputError(f"{self.path} is damaged. Delete it to start again.") from error
        if not matches:
            raise InputError(
                f"{self.path} was written before the data or the settings changed. Use the same "
                "ones, or delete it to start again."
            )
        return position

    def save(self, position: Position, force: bool = False) -> None:
        """Writes the file, unless so soon after the last time that saving would slow the run."""
        started = time.monotonic()
        if (started < self._next_save and not force) or not distribution.is_chief(self._strategy):
            return
        arrays = {name: variable.numpy() for name, variable in self.variables.items()}
        arrays |= {"fingerprint": self.fingerprint, "position": json.dumps(vars(position))}
        arrays["tokenizer_version"] = self._tokenizer_version
        with staged(self.path) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)
        took = time.monotonic() - started
        self._next_save = started + took * _WORK_FOR_EACH_SECOND_OF_SAVING


@contextlib.contextmanager
def as_it_began(path: str | os.PathLike[str] | None, trainer: Trainer) -> Iterator[None]:
    """A run resumes with the parts that it began with, which an older release chose differently."""
    names = _stored_names(path)
    # Only a release without factorised tables stored its arrays by position.
    began_at_random = "arr_0" in names or lack_a_factorised_table(names)
    began_without_pieces = bool(names) and "linear.kernel" not in names
    with (
        _tokenizer_of(path, trainer.network),
        _no_pieces_if(began_without_pieces, trainer.network),
        trainer.unfactorised_if(began_at_random),
    ):
        yield


def _stored_names(path: str | os.PathLike[str] | None) -> list[str]:
    if path is None:
        return []
    strategy, names = distribution.current(), []
    if distribution.is_chief(strategy):
        with contextlib.suppress(FileNotFoundError, *_DAMAGE), np.load(path) as stored:
            names = list(stored)
    return distribution.from_chief(strategy, names)


@contextlib.contextmanager
def _tokenizer_of(path: str | os.PathLike[str] | None, network: Network) -> Iterator[None]:
    """A refused run leaves the model's own tokenizer."""
    own = network.tokenizer.version
    if path is not None:
        strategy = distribution.current()
        stored = stored_tokenizer_version(path) if distribution.is_chief(strategy) else None
        network.take_tokenizer(distribution.from_chief(strategy, stored or own))
    try:
        yield
    except InputError:
        network.take_tokenizer(own)
        raise


@contextlib.contextmanager
def _no_pieces_if(began_without: bool, network: Network) -> Iterator[None]:
    takes_pieces = network.takes_pieces
    network.takes_pieces &= not began_without
    try:
        yield
    finally:
        network.takes_pieces = takes_pieces


def stored_tokenizer_version(path: str | os.PathLike[str]) -> int | None:
    try:
        with np.load(path) as stored:
            return int(stored.get("tokenizer_version", 1))
    except (FileNotFoundError, *_DAMAGE):  # which `Checkpoint` reports
        return None


def was_validated(path: str | os.PathLike[str]) -> bool:
    """Whether the file is that of a `fit` that had validation data."""
    try:
        with np.load(path) as stored:
            return "val_loss" in json.loads(str(stored["position"]))["metrics"]
    except (FileNotFoundError, *_DAMAGE):
        return False


class EpochCheckpoint(keras.callbacks.Callback):
    """Saves a `fit` after its epochs. `position.metrics` is the history of all of them."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self._checkpoint = checkpoint
        self.position = checkpoint.restore()
        if self.position.blocks:
            logger.info("Resuming from %s after %d epochs.", checkpoint.path, self.position.blocks)

    def complete(self, history: keras.callbacks.History) -> None:
        """Adds the epochs from before the run was resumed."""
        history.history = self.position.metrics
        history.epoch = list(range(len(history.history.get("loss", ()))))

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        for name, value in (logs or {}).items():
            self.position.metrics.setdefault(name, []).append(float(value))
        # A run that stopped early has no epoch left.
        self.position.blocks = self.params["epochs"] if self.model.stop_training else epoch + 1
        self._checkpoint.save(self.position)
