"""How `train` finds an honest score when it is given no validation data."""

import dataclasses
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from mvcnn_cli import run_files, run_folder
from mvcnn_tf import TextClassifier
from mvcnn_tf.datasets.examples import as_examples, as_strings
from mvcnn_tf.datasets.files.places import Place, Places
from mvcnn_tf.datasets.split import held_out, split_by, text_key
from mvcnn_tf.evaluation.scores import Answers, answer
from mvcnn_tf.training.checkpoint import was_validated

_ROWS_THAT_CAN_SPARE_SOME = 1000
_FEWEST_TEXTS_TO_SCORE = 10
_FOLDS = 5


@dataclass(frozen=True)
class Scored:
    """Rows to score. `place` says where each stands in the user's files, if that is known."""

    rows: tf.data.Dataset
    place: Callable[[int], Place] | None = None

    def answers(self, model: TextClassifier, fitted: object = None) -> Answers:
        """`fitted` is the history of a `fit` on these rows in folds."""
        return dataclasses.replace(answer(model, self.rows, fitted=fitted), place=self.place)


def scored(rows: tf.data.Dataset, places: Places | None) -> Scored:
    return Scored(rows, places.__getitem__ if places else None)


def plan(
    arguments: Namespace, train: tf.data.Dataset, places: Places | None
) -> tuple[tf.data.Dataset, Scored | None, int | None]:
    """The rows to train on, those to score, and the number of folds if they are the same rows."""
    is_small = len(train) < _ROWS_THAT_CAN_SPARE_SOME
    if is_small and not run_folder.as_the_chief_finds(lambda: _resumes_with_a_tenth(arguments)):
        if len(set(map(text_key, as_strings(train)))) >= _FEWEST_TEXTS_TO_SCORE:
            return train, scored(train, places), _FOLDS
    elif (held := held_out(as_examples(train))).any():
        (rest, validation), rows = split_by(train, held), np.flatnonzero(held)
        return rest, Scored(validation, (lambda row: places[rows[row]]) if places else None), None
    print("Too few texts to hold any out, so there is no validation score.")
    return train, None, None


def _resumes_with_a_tenth(arguments: Namespace) -> bool:
    """Earlier releases held rows out of small data too, and such a run has to end as it began."""
    return arguments.resume and was_validated(arguments.out / run_files.CHECKPOINT_FILE)
