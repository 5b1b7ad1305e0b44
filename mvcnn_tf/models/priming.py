"""What a model works out from the data before and after the epochs of a `fit`."""

from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf
from scipy import special

from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.evaluation import calibration
from mvcnn_tf.models.network import MIXTURE
from mvcnn_tf.text.spelling import distinct_words, spell

if TYPE_CHECKING:
    from mvcnn_tf.models.network import TextNetwork

_COUNTED_TEXTS = 200_000
_COUNTING_BATCH = 512
_TEXTS_AT_THE_FULL_LINEAR_RATE = 20_000
_MOST_CALIBRATION_SCORES = 2_000_000


def prime(
    model: "TextNetwork", train: Tokenized, targets: np.ndarray, trained: int, drops_out: bool
) -> None:
    """`trained` is how many of the model's classes an earlier `fit` has taught it."""
    totals = model._labels.totals(targets)
    # A class that this data lacks sits the run out, or it would be learned as always wrong.
    absent = (totals == 0) & (np.arange(len(totals)) < trained)
    if not model.multi_label and (~absent).sum() < 2:
        absent[:] = False
    # Many noisy texts need shorter steps than a few.
    rate = model.recipe.linear_rate * min(_TEXTS_AT_THE_FULL_LINEAR_RATE / len(train), 1) ** 0.5
    graph_constants = (tuple(absent.tolist()) if absent.any() else (), rate, drops_out)
    if graph_constants != (model._absent, model._linear_rate, model._drops_out):
        model._absent, model._linear_rate, model._drops_out = graph_constants
        model.train_function = None

    model._temperature.assign(1.0)
    if model.multi_label:  # Most tags are rare, and training would take long to find that out.
        odds = special.logit((totals + 0.5) / (len(train) + 1))
        model._head.bias.assign(np.append(model._head.bias.numpy()[:trained], odds[trained:]))
    if model._linear is not None:
        model._mixture.assign(MIXTURE)
        _weigh_features(model, train[:: -(-len(train) // _COUNTED_TEXTS)])


def _weigh_features(model: "TextNetwork", texts: Tokenized) -> None:
    batches = Batches(texts, None, np.zeros(len(texts)), _COUNTING_BATCH).by_length()
    count = tf.function(
        lambda words: model._linear.count(spell(*distinct_words(words))), autograph=False
    ).get_concrete_function(batches.element_spec[0])
    counts = sum(count(words) for words, _, _ in batches)
    model._linear.weigh_new_rows(np.asarray(counts), len(texts))


def calibrate(model: "TextNetwork", validation: Tokenized) -> None:
    """Sets the mixture of the two paths, the temperature and the threshold."""

    def paths(words: tf.Tensor, *truth: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return tf.stack(model._paths(words), 2), *truth

    stride = -(-len(validation) * len(model.labels) // _MOST_CALIBRATION_SCORES)
    batches = model._batches(validation[::stride]).by_length()
    traced = tf.function(paths, autograph=False).get_concrete_function(*batches.element_spec)
    columns = zip(*(traced(*batch) for batch in batches), strict=True)
    by_path, targets, weights = map(np.concatenate, columns)
    truth = (targets, weights, model.multi_label)

    logits = by_path[..., 0]
    if model._linear is not None:
        model._mixture.assign(calibration.fit_mixture(by_path, np.array(MIXTURE), *truth))
        logits = by_path @ model._mixture.numpy()
    temperature = calibration.fit_temperature(logits, *truth)
    model._temperature.assign(temperature)
    if model.multi_label:
        model.threshold = calibration.fit_threshold(special.expit(logits / temperature), targets)
