"""A target and a weight for each text of the material."""

import logging
from dataclasses import dataclass

import numpy as np

from mvcnn_tf.training.teaching.material import Material
from mvcnn_tf.training.teaching.progress import progress_bar
from mvcnn_tf.training.teaching.regression import LabelledRows, weight_factors
from mvcnn_tf.training.teaching.spreading import probabilities, spread
from mvcnn_tf.training.teaching.views import View, dense_view, one_blas_thread

logger = logging.getLogger(__name__)

_TEACHERS_WEIGHT = 1.5
_MERIT_OF_NO_HELP = 0.6
_WEIGHT_OF_A_GUESS = 0.5
_WEIGHT_OF_A_VARIANT = 0.2
_FEWEST_TEXTS_TO_GO_BY = 100


@dataclass(frozen=True)
class Lesson:
    """`targets` and `weights` are for `Material.texts`.

    Attributes:
        guessed: The rows of some texts that had no label.
        calibrated: Their probabilities, no surer than they are right. Their targets are surer.
    """

    targets: np.ndarray
    weights: np.ndarray
    guessed: np.ndarray
    calibrated: np.ndarray


def make_lesson(
    material: Material,
    own: list[View],
    teachers: np.ndarray | None,
    notice: bool = True,
    verbose: bool = False,
) -> Lesson:
    """`own` are the student's views of `material.texts`, and `teachers` the encoder's vectors."""
    data, multi_label = material.data, material.data.labels.multi
    truth = data.targets
    if truth.ndim == 1:
        truth = truth[:, None] == np.arange(len(data.labels))
    truth, given = truth.astype(np.float32), data.train.weights
    rows = np.flatnonzero(given > 0)
    present = truth[rows].any(0)  # A class that has no example is not guessed either.
    labelled = LabelledRows(
        rows, truth[rows][:, present], given[rows] / given[rows].mean(), multi_label
    )

    views = list(own)
    with one_blas_thread():
        if teachers is not None:
            views.append(dense_view(teachers, _TEACHERS_WEIGHT, material.real))
        factors = weight_factors(views, labelled)
    if notice and teachers is not None and factors[-1] < _MERIT_OF_NO_HELP:
        logger.warning(
            "The teacher does not help on the labelled texts, so it gets %.0f%% of its usual "
            "weight, and the model's own view of the texts counts for more.",
            100 * factors[-1],
        )
    views = [view.scaled(factor) for view, factor in zip(views, factors, strict=True)]

    guessed = np.arange(len(truth), len(material.texts))
    real = len(material.unlabelled)
    if real < _FEWEST_TEXTS_TO_GO_BY:  # The variants have to stand in for unlabelled texts.
        real = len(guessed)
    with one_blas_thread(), progress_bar("Labelling", len(guessed), verbose) as bar:
        guesses = spread(views, labelled, guessed[:real], guessed[real:], bar.update)

    def widened(temperature: float) -> np.ndarray:
        every_class = np.zeros((len(guessed), len(data.labels)), np.float32)
        every_class[:, present] = probabilities(guesses.logits / temperature, multi_label)
        return every_class

    shares = np.where(guessed < material.real, _WEIGHT_OF_A_GUESS, _WEIGHT_OF_A_VARIANT)
    weights = np.append(given, shares * given[rows].mean())
    targets = np.concatenate([truth, widened(1)])
    calibrated = widened(guesses.temperature)[:real]
    return Lesson(targets, weights.astype(np.float32), guessed[:real], calibrated)
