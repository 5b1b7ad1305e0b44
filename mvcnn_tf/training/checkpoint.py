"""A pretraining run's progress, in one file that is replaced whole."""

import json
import time
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import keras
import numpy as np

from mvcnn_tf.atomic import staged
from mvcnn_tf.errors import InputError

_WORK_FOR_EACH_SECOND_OF_SAVING = 20


@dataclass
class Position:
    """How far a run has come. `metrics` are those of its last block."""

    blocks: int = 0
    steps: int = 0
    metrics: dict[str, float] = field(default_factory=dict)


class Checkpoint:
    """Holds `variables` and a position. `fingerprint` stands for the corpus and the settings."""

    def __init__(self, path: Path, variables: Sequence[keras.Variable], fingerprint: str) -> None:
        self.path, self.variables, self.fingerprint = path, variables, fingerprint
        self._next_save = 0.0

    def restore(self) -> Position:
        """Sets the variables, if there is a file, and returns where it left off."""
        if not self.path.exists():
            return Position()
        try:
            with np.load(self.path) as stored:
                matches = str(stored["fingerprint"]) == self.fingerprint
                for number, variable in enumerate(self.variables if matches else ()):
                    variable.assign(stored[f"arr_{number}"])
                position = Position(**json.loads(str(stored["position"])))
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise InputError(f"{self.path} is damaged. Delete it to start again.") from error
        if not matches:
            raise InputError(
                f"{self.path} comes from another corpus or other settings. Use the same ones, or "
                "delete it to start again."
            )
        return position

    def save(self, position: Position, force: bool = False) -> None:
        """Writes the file, unless so soon after the last time that saving would slow the run."""
        started = time.monotonic()
        if started < self._next_save and not force:
            return
        arrays = [variable.numpy() for variable in self.variables]
        with staged(self.path) as draft, draft.open("wb") as file:
            np.savez(
                file, *arrays, fingerprint=self.fingerprint, position=json.dumps(vars(position))
            )
        took = time.monotonic() - started
        self._next_save = started + took * _WORK_FOR_EACH_SECOND_OF_SAVING
