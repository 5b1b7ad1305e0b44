"""Turns the flags that several commands share into the library's arguments.

Each function imports what it needs, since `predict` and `serve` start without TensorFlow.
"""

import dataclasses
from argparse import Namespace
from typing import TYPE_CHECKING

from mvcnn_runtime.files.sheet import Choices

if TYPE_CHECKING:
    from mvcnn_tf.runs.reading import Reader
    from zoo.training import ModelChoice


def file_choices(arguments: Namespace) -> Choices:
    names = [field.name for field in dataclasses.fields(Choices)]
    return Choices(**{name: getattr(arguments, name) for name in names})


def data_reader(arguments: Namespace, run: str | None = None) -> "Reader":
    """`run` is a MODEL argument. If it names a run, that run's way of reading is remembered."""
    from mvcnn_tf.runs.reading import Reader

    return Reader(file_choices(arguments), run, arguments.sentences_only, arguments.fold)


def model_choice(arguments: Namespace, task: str | None = None) -> "ModelChoice":
    from zoo.training import ModelChoice

    return ModelChoice(
        arguments.model,
        arguments.weights,
        arguments.channels,
        arguments.recipe,
        arguments.seed,
        arguments.mutual_learning,
        dict(arguments.options),
        task,
        freeze=vars(arguments).get("freeze", False),
        default_model=arguments.default_model,
    )
