"""Opens a checkpoint, and gives the model the settings that its run began with.

Format 2 holds the whole model and what the user asked `zoo.build` for. Format 1 held only the
variables that training changes, so its settings are worked out here, from its arrays' names or
from the model in its run folder.
"""

import contextlib
import dataclasses
import hashlib
import json
import logging
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime import run_files
from mvcnn_runtime.errors import InputError
from mvcnn_tf.storage import archive, legacy
from mvcnn_tf.storage.config import Origin
from mvcnn_tf.training import distribution
from mvcnn_tf.training.checkpoint import DAMAGE, CheckpointFile
from mvcnn_tf.training.data import Rules
from mvcnn_tf.training.recipe import Recipe, changed_settings

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2

_FIELDS_ALWAYS_IN_FORMAT_1 = 24  # of `Recipe`, counted from its first
# The defaults of pretraining, in the models whose objective is now "matching".
_NCE = {"objective": "nce", "pretrain_batch_size": 50}
_PRETRAINING_IN_FORMAT_1: dict[str, dict[str, Any]] = {
    "mvcnn": _NCE | {"pretrain_learning_rate": 5e-4, "pretrain_vector_share": 0.1},
    "mvcnn_plus": _NCE | {"pretrain_learning_rate": 3e-4, "pretrain_head_floor": 0.0},
}


@contextlib.contextmanager
def opened(path: str | os.PathLike[str] | None, model: Any) -> Iterator[CheckpointFile | None]:
    """Yields the file for `model`, a classifier. A refusal gives it back its own settings."""
    if path is None:
        yield None
        return
    path, fits = Path(path), model.trainer.fits
    stored = _settings_of(path)
    own: dict[str, Any] = {"request": _digest(model.origin.request), "start": _start_of(model)}
    rules = Rules(**stored.get("rules", {}))

    def settings() -> str:
        config = model.get_config() | {"fits": fits}
        about = {"format_version": FORMAT_VERSION, "rules": dataclasses.asdict(rules)}
        return json.dumps(about | own | {"model": config})

    file = CheckpointFile(path, rules, settings)
    with contextlib.ExitStack() as changes:
        began_as = None
        if stored.get("format_version") == 1:
            file = _reading_format_1(file, stored)
            began_as = _model_beside(path, model, stored)
            if began_as is None:
                own["format_1"] = stored  # for a run that is stopped once more
        elif "format_1" in stored:
            own["format_1"] = stored["format_1"]
        elif _was_asked_alike(model, stored, own) and stored["start"] != own["start"]:
            began_as = _model_inside(path, model)
        if "format_1" in own:
            if model.recipe.starts_from_probe and model.origin.rebuild:
                general_of_that_time = model.origin.rebuild(weights="unsupervised")
                changes.enter_context(_in_place_of(model, general_of_that_time))
            changes.enter_context(_with_the_parts_of_format_1(model, own["format_1"]))
        if began_as is not None:
            logger.info("This run began with other defaults, and it keeps its own settings.")
            own["start"] = stored.get("start", "")
            changes.enter_context(_in_place_of(model, began_as))
        yield file


def stored_rules(path: str | os.PathLike[str] | None) -> Rules:
    """Returns the rules that a checkpoint's run began with, or today's if there is no file."""
    return Rules() if path is None else Rules(**_settings_of(Path(path)).get("rules", {}))


def _settings_of(path: Path) -> dict[str, Any]:
    """Returns them without the model, on every worker. `Checkpoint` reports a damaged file."""
    strategy, settings = distribution.current(), {}
    if distribution.is_chief(strategy):
        with contextlib.suppress(FileNotFoundError, *DAMAGE), np.load(path) as stored:
            settings = _json(stored) if "settings" in stored else _settings_of_format_1(stored)
    settings.pop("model", None)
    settings = distribution.from_chief(strategy, settings)
    if settings.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later release. Upgrade mvcnn-tf to resume it.")
    return settings


def _json(stored: Any) -> dict[str, Any]:
    return dict(json.loads(stored["settings"].tobytes()))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _start_of(model: Any) -> str:
    """Returns a hash of what the defaults of `zoo.build` have made of the user's request."""
    network, tokenizer = model.network, model.tokenizer
    tables = (type(model.embedding).__name__, model.embedding.table_dims, network.vocabulary.words)
    parts = (tokenizer.version, tokenizer.max_tokens, network.takes_pieces, tables)
    return _digest((model.origin, changed_settings(model.recipe), parts))


def _was_asked_alike(model: Any, stored: dict[str, Any], own: dict[str, str]) -> bool:
    # The other workers of a cluster need not see the file.
    can_take_another = bool(model.origin.request) and not model.strategy
    return can_take_another and stored.get("request") == own["request"]


def _model_inside(path: Path, like: Any) -> Any:
    try:
        with np.load(path) as stored:
            model = type(like).from_config(_json(stored)["model"])
            for name, variable in model.network.named_variables().items():
                variable.assign(stored[name])
    except DAMAGE as error:
        raise InputError(f"{path} is damaged. Delete it to start again.") from error
    return model


@contextlib.contextmanager
def _in_place_of(model: Any, other: Any) -> Iterator[None]:
    """Gives `model` the network, the recipe and the origin of `other`."""
    own = model.origin
    options = other.origin.architecture.items()
    as_built = {name: tuple(x) if isinstance(x, list) else x for name, x in options}  # after JSON
    model.origin = dataclasses.replace(own, model=other.origin.model, architecture=as_built)
    try:
        with model.trainer.trying(other.network, other.recipe):
            yield
    except InputError:
        model.origin = own
        raise


# Format 1


def _settings_of_format_1(stored: Any) -> dict[str, Any]:
    names = list(stored)
    was_validated = "val_loss" in json.loads(str(stored["position"]))["metrics"]
    return {
        "format_version": 1,
        # Its first runs held rows out of little data too.
        "rules": {"most_padded_tokens": None, "splits_by_text": True, "least_temperature": 0.25}
        | {"shuffles_corpus": False}
        | ({"enough_to_spare": 0} if was_validated else {}),
        "tokenizer_version": int(stored.get("tokenizer_version", 1)),
        "has_names": "arr_0" not in names,
        "is_pretraining": "state.0" in names,
        "is_factorised": "arr_0" not in names and not legacy.lack_a_factorised_table(names),
        "has_pieces": "linear.kernel" in names,
    }


def _reading_format_1(file: CheckpointFile, stored: dict[str, Any]) -> CheckpointFile:
    def recipe_fields(recipe: Recipe) -> dict[str, Any]:
        always = list(dataclasses.asdict(recipe).items())[:_FIELDS_ALWAYS_IN_FORMAT_1]
        return dict(always) | changed_settings(recipe)

    def stored_name(position: int, name: str) -> str:
        if not stored["has_names"]:
            return f"arr_{position}"
        return f"state.{position}" if stored["is_pretraining"] else name

    return dataclasses.replace(
        file, recipe_fields=recipe_fields, stored_name=stored_name, has_other_guesses=True
    )


@contextlib.contextmanager
def _with_the_parts_of_format_1(model: Any, stored: dict[str, Any]) -> Iterator[None]:
    network, trainer = model.network, model.trainer
    version, takes_pieces = network.tokenizer.version, network.takes_pieces
    network.take_tokenizer(stored["tokenizer_version"])
    network.takes_pieces &= stored["has_pieces"]
    recipe = trainer.recipe
    trainer.recipe = dataclasses.replace(recipe, steps_per_root_row=0)
    trainer.recipe = _with_the_defaults_of_format_1(trainer.recipe, model.origin)
    try:
        with trainer.trying_a_random_start(not stored["is_factorised"]):
            yield
    except InputError:
        network.take_tokenizer(version)
        trainer.recipe = recipe
        raise
    finally:
        network.takes_pieces = takes_pieces
        trainer.refresh()


def _with_the_defaults_of_format_1(recipe: Recipe, origin: Origin) -> Recipe:
    """The paper's recipe has not changed, and nor has one that came with stored weights."""
    asked = origin.request.get("options", {})
    old: dict[str, Any] = {"full_dropout_rows": 0, "pretrain_max_change": 0.0}
    is_the_papers = origin.request.get("recipe") == "paper"
    if recipe.objective == "matching" or ("objective" in asked and not is_the_papers):
        old |= _PRETRAINING_IN_FORMAT_1.get(origin.model, {})
    return dataclasses.replace(recipe, **{name: old[name] for name in old.keys() - asked})


def _model_beside(path: Path, model: Any, stored: dict[str, Any]) -> Any:
    """Returns the run's best model so far, if its release built another from the same request."""
    file, request = path.with_name(run_files.MODEL_FILE), model.origin.request
    is_a_run = path.name == run_files.CHECKPOINT_FILE and run_files.is_own(file)
    if not (request and is_a_run) or model.strategy:
        return None
    if run_files.is_provisional(file):
        with zipfile.ZipFile(file) as zipped:
            # Only releases with today's models wrote more than the bare mark.
            has_other_defaults = zipped.comment == run_files.PROVISIONAL
    else:  # The first release wrote no mark.
        has_other_defaults = stored["tokenizer_version"] == 1
    if not has_other_defaults or run_files.own_record(path.parent):
        return None
    other = archive.read_model(file)
    then, now = _options(other), _options(model)
    asked = ("model", "seed", *request["options"])
    return other if all(then.get(name) == now.get(name) for name in asked) else None


def _options(model: Any) -> dict[str, Any]:
    options = {**model.origin.architecture, **dataclasses.asdict(model.recipe)}
    fixed = {"model": model.name, "seed": model.network.seed}
    return dict(json.loads(json.dumps(options | fixed)))
