"""Turns the flags that several commands share into the library's arguments.

Each function imports what it needs, since `predict` and `serve` start without TensorFlow.
"""

import dataclasses
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from mvcnn_cli import tensorflow_start
from mvcnn_runtime.files.sheet import Choices

if TYPE_CHECKING:
    from mvcnn_tf.runs.reading import Reader
    from zoo.training import ModelChoice

FELL_SHORT = 3  # the exit status for work that was done, but is not what was asked


def file_choices(arguments: Namespace) -> Choices:
    names = [field.name for field in dataclasses.fields(Choices)]
    return Choices(**{name: getattr(arguments, name) for name in names})


def data_reader(arguments: Namespace, run: str | None = None) -> "Reader":
    """`run` is a MODEL argument. If it names a run, that run's way of reading is remembered."""
    from mvcnn_tf.runs.reading import Reader

    return Reader(file_choices(arguments), run, arguments.sentences_only, arguments.fold)


def scored_data(arguments: Namespace, source: str, run: str, split: str = "test") -> Any:
    """Returns a file's path as it is, and for a data set's name the rows of its `split`."""
    from mvcnn_runtime.examples.reading import NAMES, Rows

    if source not in NAMES:
        return source
    tensorflow_start.require(f"The data set {source} needs TensorFlow. Give a file instead.")
    tensorflow_start.start()
    from mvcnn_tf.evaluation.scores import read_rows

    reader = data_reader(arguments, run)
    rows = reader.load(source).train if split == "train" else reader.load_split(source, split)
    return Rows.of(*read_rows(rows), is_official=True)


def scoring_options(arguments: Namespace, run: str) -> dict[str, Any]:
    """Returns the keywords that `evaluate`, `compare` and `promote` share."""
    excluded = [scored_data(arguments, source, run, "train") for source in arguments.exclude]
    own = {"threshold": arguments.threshold, "label_map": arguments.label_map, "exclude": excluded}
    return own | vars(file_choices(arguments))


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
