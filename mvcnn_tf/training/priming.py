"""What a network takes from the data before the first step of a `fit`."""

import keras
import numpy as np
from scipy import special

from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.targets import class_totals
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.network import Network
from mvcnn_tf.seeding import derive_seed
from mvcnn_tf.training.data import FitData
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.step import StepSettings

_COUNTED_TEXTS = 200_000
_COUNTING_BATCH = 512
_TEXTS_AT_THE_FULL_LINEAR_RATE = 20_000
_TEXTS_FOR_THE_FULL_WEIGHT = 2500
_LEAST_WEIGHT = 0.1


def prime(network: Network, data: FitData, trained_classes: int, seed: int) -> None:
    """Sets the dropout seeds, the mixture, the biases of new tags and the IDF of new n-grams.

    `trained_classes` is how many of the network's classes an earlier `fit` has taught it.
    """
    for number, state in enumerate(dropout_states(network)):  # saved models do not hold them
        state.assign([derive_seed(seed, number), 0])
    head = network.head
    if head.calibration.trainable:
        head.calibration.reset(_weight_of_convolutions(network, len(data.train)))
    assert head.dense is not None
    # Most tags are rare, and training would take long to find that out.
    if network.labels.multi and head.dense.trainable:
        totals = class_totals(data.targets, len(network.labels))
        odds = special.logit((totals + 0.5) / (len(data.train) + 1))
        kept = head.dense.bias.numpy()[:trained_classes]
        head.dense.bias.assign(np.append(kept, odds[trained_classes:]))
    if head.linear is not None:
        _weigh_features(network, data.train[:: -(-len(data.train) // _COUNTED_TEXTS)])


def step_settings(
    recipe: Recipe, data: FitData, trained_classes: int, drops_out: bool, uses_xla: bool
) -> StepSettings:
    totals = class_totals(data.targets, len(data.labels))
    # A class that this data lacks is left out, or it would be learned as always wrong.
    absent = (totals == 0) & (np.arange(len(totals)) < trained_classes)
    leaves_a_choice = data.labels.multi or (~absent).sum() > 1
    left_out = tuple(absent.tolist()) if absent.any() and leaves_a_choice else ()
    # Many noisy texts need shorter steps than a few.
    rate = recipe.linear_rate * min(_TEXTS_AT_THE_FULL_LINEAR_RATE / len(data.train), 1) ** 0.5
    return StepSettings(rate, recipe.learning_rate, left_out, drops_out, uses_xla)


def dropout_states(network: Network) -> list[keras.Variable]:
    variables = [variable for layer in network.layers for variable in layer.variables]
    return [variable for variable in variables if "seed_generator" in variable.path]


def _weight_of_convolutions(network: Network, texts: int) -> float:
    """Over word pieces they are not pretrained, and need many texts to match the linear path."""
    if network.input_stage.pieces is None:
        return 1.0
    return float(np.clip(texts / _TEXTS_FOR_THE_FULL_WEIGHT, _LEAST_WEIGHT, 1))


def _weigh_features(network: Network, texts: Tokenized) -> None:
    linear = network.head.linear
    assert linear is not None
    batches = Batches(texts, network.word_list, np.zeros(len(texts)), _COUNTING_BATCH)
    counts = sum(count for count, _, _ in batches.map(linear.count))
    linear.weigh_new_rows(np.asarray(counts), len(texts))
