"""Lets `--resume` finish a run whose release had other defaults than this one.

A checkpoint holds only the weights that training changes. The rest, which is the architecture, the
recipe, the words and the frozen vectors, is in the run's best model so far.
"""

import dataclasses
import hashlib
from argparse import Namespace
from typing import Any

from mvcnn_cli import run_files
from mvcnn_tf import TextClassifier, load_model
from mvcnn_tf.storage.config import Origin
from mvcnn_tf.training.checkpoint import stored_tokenizer_version

_MODEL_FLAGS = ("model", "task", "recipe", "weights", "channels", "mutual_learning", "freeze")


def flags_digest(arguments: Namespace) -> str:
    """Stands for what the user, and not the release, decided about the model."""
    flags = [vars(arguments).get(flag) for flag in _MODEL_FLAGS]
    return hashlib.sha256(
        repr((flags, sorted(dict(arguments.options).items()))).encode()
    ).hexdigest()


def model_to_train(arguments: Namespace, built: TextClassifier) -> TextClassifier:
    """The unfinished run's own model, if the same flags now build another. Otherwise `built`.

    Either way, the checkpoint refuses a model or data that it was not written for.
    """
    # The other workers of a cluster need not see the folder.
    if not arguments.resume or built.strategy or not _holds_the_runs_model(arguments):
        return built
    stored = _before_its_fit(load_model(arguments.out))
    if built.network.input_stage.projects and not stored.network.input_stage.projects:
        built.trainer.start_at_random()  # as the run did
    then, now = _settings(stored), _settings(built)
    changed = {name for name in then | now if then.get(name) != now.get(name)}
    if changed & {"model", "seed", *dict(arguments.options)}:
        return built
    words = built.network.vocabulary.words
    if not changed and stored.network.vocabulary.words[: len(words)] == words:
        return built
    print("This run began with other defaults than this release has. It keeps its own settings.")
    return stored


def _holds_the_runs_model(arguments: Namespace) -> bool:
    """Earlier releases stored no digest of the flags, and the first did not mark the file."""
    model_file = arguments.out / run_files.MODEL_FILE
    checkpoint = arguments.out / run_files.CHECKPOINT_FILE
    if not (run_files.is_own(checkpoint) and run_files.is_own(model_file)):
        return False
    if run_files.is_provisional(model_file):
        return run_files.provisional_flags(model_file) in ("", flags_digest(arguments))
    return stored_tokenizer_version(checkpoint) == 1 and not run_files.own_record(arguments.out)


def _before_its_fit(model: TextClassifier) -> TextClassifier:
    """As `zoo.build` gave it, but for the words and the weights, which the checkpoint replaces."""
    options = model.origin.architecture.items()
    as_built = {name: tuple(x) if isinstance(x, list) else x for name, x in options}  # after JSON
    model.origin = Origin(model.origin.model, as_built)
    model.trainer.set_fits(model.trainer.fits - 1)
    model.compile()  # The stored optimizer's rate has decayed.
    return model


def _settings(model: TextClassifier) -> dict[str, Any]:
    return {
        "model": model.name,
        "seed": model.network.seed,
        "max_tokens": model.tokenizer.max_tokens,
        "tokenizer_version": model.tokenizer.version,
        **model.origin.architecture,
        **dataclasses.asdict(model.recipe),
    }
