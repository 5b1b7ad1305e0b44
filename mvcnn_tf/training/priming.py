"""What a network takes from the data before the first step of a `fit`."""

import keras
import numpy as np
import tensorflow as tf
from scipy import special

from mvcnn_tf.datasets.batches import Batches, for_each_text
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.targets import as_matrix, class_totals
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.network import Network
from mvcnn_tf.seeding import derive_seed
from mvcnn_tf.text.word_list import WordBatch
from mvcnn_tf.training.class_names import name_directions
from mvcnn_tf.training.data import FitData
from mvcnn_tf.training.probe import fit_probe
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.schedule import MANY_CLASSES, ROWS_FOR_THE_FULL_RATE, Schedule
from mvcnn_tf.training.step import StepSettings

_COUNTED_TEXTS = 200_000
_COUNTING_BATCH = 512
_PROBED_TEXTS = 4000
_SHARE_OF_THE_PROBE = 0.5  # A head that is as sure as it may be leaves the encoder little to learn.
_WEIGHTS_AFTER_A_PROBE = (0.4, 3.0)  # the least and the most
_ROWS_A_CLASS_FOR_AN_EVEN_WEIGHT = 16
_TEXTS_AT_THE_FULL_LINEAR_RATE = 20_000
_TEXTS_FOR_THE_FULL_WEIGHT = 2500
_LEAST_WEIGHT = 0.1
_TOKENS_OF_A_SMALL_STEP = 2048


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


def start_head_from_probe(network: Network, data: FitData, names: list[str]) -> None:
    """Sets the head, and how much its path counts. `names` has a text, or "", for each class."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(data.train.weights))[:_PROBED_TEXTS]
    if not len(rows):
        return
    texts, targets, head = data.train[rows], as_matrix(data.targets[rows], len(names)), network.head
    of_names = _sentence_vectors(network, tokenize(as_examples(names), network.tokenizer))
    directions = name_directions(of_names, np.array(names) != "")
    truth = (targets.astype(np.float32), texts.weights, data.labels.multi)
    probe = fit_probe(_sentence_vectors(network, texts), *truth, directions, _SHARE_OF_THE_PROBE)
    assert head.dense is not None
    head.dense.set_weights(list(probe))

    if head.calibration.trainable:
        head.calibration.reset(_weight_after_a_probe(network, len(data.train)))


def _weight_after_a_probe(network: Network, texts: int) -> float:
    """With rows enough, the linear path is better at many classes. With pieces it knows words."""
    classes = len(network.labels)
    weight = max(MANY_CLASSES / classes, min(ROWS_FOR_THE_FULL_RATE / texts, 1))
    if network.input_stage.pieces is not None:
        weight = min(weight, texts / classes / _ROWS_A_CLASS_FOR_AN_EVEN_WEIGHT)
    return float(np.clip(weight, *_WEIGHTS_AFTER_A_PROBE))


def _sentence_vectors(network: Network, texts: Tokenized) -> np.ndarray:
    def vectors(words: WordBatch) -> tf.Tensor:
        return network.sentence_vectors(network.word_vectors(words), words.places)

    return for_each_text(texts, network.word_list, vectors, _COUNTING_BATCH)


def step_settings(
    network: Network,
    recipe: Recipe,
    data: FitData,
    trained_classes: int,
    schedule: Schedule,
    uses_xla: bool,
) -> StepSettings:
    totals = class_totals(data.targets, len(data.labels))
    # A class that this data lacks is left out, or it would be learned as always wrong.
    absent = (totals == 0) & (np.arange(len(totals)) < trained_classes)
    leaves_a_choice = data.labels.multi or (~absent).sum() > 1
    left_out = tuple(absent.tolist()) if absent.any() and leaves_a_choice else ()
    # Many noisy texts need shorter steps than a few.
    rate = recipe.linear_rate * min(_TEXTS_AT_THE_FULL_LINEAR_RATE / len(data.train), 1) ** 0.5
    full_rate, drops_out = recipe.learning_rate * schedule.rate_share, not schedule.is_single_pass
    dropout_share = recipe.share_for(len(data.train))
    if data.targets.ndim == 1:  # True labels that call for a higher rate are hard to fit as it is.
        dropout_share /= max(schedule.rate_share, 1) ** 2
    # The networks that have no linear path spend their time in a few large ops.
    is_short = schedule.batch_size * data.train.lengths.mean() <= _TOKENS_OF_A_SMALL_STEP
    is_small = bool(is_short) and network.head.linear is not None and not uses_xla
    return StepSettings(rate, full_rate, left_out, drops_out, uses_xla, dropout_share, is_small)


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
