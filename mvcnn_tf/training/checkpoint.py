"""A training run's progress and its settings, in one file that is replaced whole."""

import hashlib
import json
import logging
import time
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_tf.network import Network
from mvcnn_tf.training import distribution
from mvcnn_tf.training.data import FitData, Rules
from mvcnn_tf.training.priming import dropout_states
from mvcnn_tf.training.recipe import Recipe, changed_settings
from mvcnn_tf.training.schedule import Schedule

logger = logging.getLogger(__name__)

DAMAGE = (zipfile.BadZipFile, EOFError, KeyError, ValueError)
_WORK_FOR_EACH_SECOND_OF_SAVING = 20

RecipeFields = Callable[[Recipe], dict[str, Any]]
Fingerprint = Callable[[RecipeFields], str]  # a hash of the data, those fields and other settings


@dataclass
class Position:
    """How far a run has come, in blocks of a corpus or in epochs, and its metrics so far."""

    blocks: int = 0
    steps: int = 0
    metrics: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CheckpointFile:
    """A path that `storage.checkpoints` has opened, whether or not a file is there yet.

    Attributes:
        rules: Those that the run began with.
        settings: Gives the JSON that is stored beside the arrays, once the network has grown.
        recipe_fields: Gives those that the stored fingerprint was made from.
        stored_name: Gives an array's name in the stored file, from its position and its name now.
        has_other_guesses: Whether its run guessed the labels of unlabelled texts in another way.
    """

    path: Path
    rules: Rules
    settings: Callable[[], str]
    recipe_fields: RecipeFields = changed_settings
    stored_name: Callable[[int, str], str] = lambda position, name: name
    has_other_guesses: bool = False


class Checkpoint:
    """Saves and restores a position, and the variables in `state`.

    The network's other variables are saved too, so that the file holds the whole model. With
    `is_of_guesses`, the fingerprint covers labels that were guessed.
    """

    def __init__(
        self,
        file: CheckpointFile,
        network: Network,
        state: Mapping[str, Any],
        fingerprint: Fingerprint,
        is_of_guesses: bool = False,
    ) -> None:
        self._can_compare = not (is_of_guesses and file.has_other_guesses)
        self.path = file.path
        self._file = file
        self._state = state
        self._whole = {**network.named_variables(), **state}
        self._fingerprint = fingerprint
        self._about = {"fingerprint": fingerprint(changed_settings), "settings": file.settings()}
        self._next_save = 0.0
        self._strategy = distribution.current()  # of several workers, only the chief has the file

    def restore(self) -> Position:
        """Sets the variables, if there is a file, and returns where it left off."""
        position = self._read() if distribution.is_chief(self._strategy) else Position()
        position = Position(**distribution.from_chief(self._strategy, vars(position)))
        if position.blocks:
            distribution.copy_from_chief(self._strategy, self._state.values())
        return position

    def _read(self) -> Position:
        if not self.path.exists():
            return Position()
        expected = self._fingerprint(self._file.recipe_fields)
        try:
            with np.load(self.path) as stored:
                matches = str(stored["fingerprint"]) == expected or not self._can_compare
                for number, name in enumerate(self._state if matches else ()):
                    self._state[name].assign(stored[self._file.stored_name(number, name)])
                position = Position(**json.loads(str(stored["position"])))
        except DAMAGE as error:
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
        arrays = {name: variable.numpy() for name, variable in self._whole.items()}
        arrays["fingerprint"] = self._about["fingerprint"]
        arrays["settings"] = np.frombuffer(self._about["settings"].encode(), np.uint8)
        arrays["position"] = json.dumps(vars(position))
        with staged(self.path) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)
        took = time.monotonic() - started
        self._next_save = started + took * _WORK_FOR_EACH_SECOND_OF_SAVING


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


def fit_state(
    network: Network, optimizer: keras.optimizers.Optimizer, best_epoch: list[Any]
) -> dict[str, Any]:
    """Returns all that a `fit` changes. The rate is left out, since it follows from the epoch."""
    state = network.learned_variables()
    groups = {
        "dropout": dropout_states(network),
        "optimizer": [v for v in optimizer.variables if v.name != "learning_rate"],
        "best": best_epoch,
    }
    for group, variables in groups.items():
        state |= {f"{group}.{number}": variable for number, variable in enumerate(variables)}
    return state


def fit_fingerprint(
    origin: object, network: Network, recipe: Recipe, data: FitData, schedule: Schedule, seed: int
) -> Fingerprint:
    """`origin` stands for the architecture. Stored files depend on every byte that is hashed."""

    def fingerprint(fields: RecipeFields) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in fields(recipe).items())
        facts = (seed, data.labels.names, schedule.batch_size, schedule.steps, schedule.end_epoch)
        about = f"({origin!r}, Recipe({settings}), {', '.join(map(repr, facts))})"
        digest = hashlib.sha256(f"{about}{network.piece_shape or ''}".encode())
        for part in filter(None, (data.train, data.validation)):
            digest.update(repr((part.words, part.labels.tolist())).encode())
            for column in (part.tokens, part.starts, part.lengths, part.weights):
                digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()

    return fingerprint
