"""One training run on a benchmark, scored and recorded."""

import dataclasses
import functools
import itertools
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import zoo
from benchmarks.records import is_recorded, percent, record
from benchmarks.shipping import channel_corpora
from mvcnn_tf import TextClassifier, datasets
from mvcnn_tf.cache import cache_dir
from mvcnn_tf.datasets.builders import MvcnnSentiment140
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.official import mark_official
from mvcnn_tf.datasets.split import held_out, split_by
from mvcnn_tf.evaluation.scores import read_rows, score_model

Train = Callable[[TextClassifier, datasets.Splits], keras.callbacks.History]

_NEIGHBOUR_WEIGHT = 0.15
_PRETRAINING_REVIEWS = 4000
_PRETRAINING_EPOCHS = 5


def plain_fit(model: TextClassifier, data: datasets.Splits) -> keras.callbacks.History:
    return model.fit(data.train, validation_data=data.validation, verbose=0)


def resumable_fit(model: TextClassifier, data: datasets.Splits) -> keras.callbacks.History:
    """For runs of an hour. Its seconds are those since it last resumed."""
    progress = cache_dir() / "runs" / f"{model.name}-{len(data.train)}-{model.network.seed}.npz"
    progress.parent.mkdir(parents=True, exist_ok=True)
    history = model.fit(data.train, validation_data=data.validation, verbose=0, checkpoint=progress)
    progress.unlink()
    return history


def fit_after_reviews(model: TextClassifier, data: datasets.Splits) -> keras.callbacks.History:
    """After pretraining on the sentences of some film reviews."""
    model.pretrain(_reviews(), verbose=False)
    return plain_fit(model, data)


def fit_after_sentences(model: TextClassifier, data: datasets.Splits) -> keras.callbacks.History:
    """After several epochs of pretraining on SST-2's whole training sentences."""
    model.pretrain(_sentences(), epochs=_PRETRAINING_EPOCHS, verbose=False)
    return plain_fit(model, data)


def fit_on_new_vectors(model: TextClassifier, data: datasets.Splits) -> keras.callbacks.History:
    """After pretraining on both kinds of text, of which only the word vectors are kept."""
    untrained = model.encoder.get_weights()
    model.pretrain(_reviews() + _sentences(), verbose=False)
    model.encoder.set_weights(untrained)
    return plain_fit(model, data)


def _sentences() -> list[str]:
    return list(read_rows(splits("sst2", sentences_only=True).train)[0])


def _reviews() -> list[str]:
    with channel_corpora.tokenized("reviews").open(encoding="utf-8") as reviews:
        return list(itertools.islice(reviews, _PRETRAINING_REVIEWS))


def ordinal_fit(model: TextClassifier, data: datasets.Splits) -> keras.callbacks.History:
    """For labels in order: a grade shares its target with the grades beside it."""
    texts, labels = read_rows(data.train)
    grades = np.array([model.labels.index(label) for label in labels])
    targets = _NEIGHBOUR_WEIGHT ** np.square(grades[:, None] - np.arange(len(model.labels)))
    targets /= targets.sum(1, keepdims=True)
    return model.fit(texts, targets, validation_data=data.validation, verbose=0)


def train_and_record(
    table: str,
    key: Mapping[str, Any],
    model: str,
    sentences_only: bool = False,
    extra_sentences: int = 0,
    train: Train = plain_fit,
    **options: Any,
) -> TextClassifier | None:
    """Trains as `mvcnn train` does, unless `table` has `key`, which holds `data` and `seed`.

    On Subj, the seed is also the test fold. `extra_sentences` is how many more times an epoch has
    the treebank's whole sentences, which are a tenth of its phrases but all of its test set.
    """
    if is_recorded(table, key):
        return None
    keras.utils.clear_session()
    data = splits(key["data"], sentences_only, key["seed"] if key["data"] == "subj" else None)
    for _ in range(extra_sentences):
        whole = splits(key["data"], sentences_only=True).train
        data = dataclasses.replace(data, train=data.train.concatenate(whole))
    started = time.perf_counter()
    classifier = zoo.build(model, task=key["data"], seed=key["seed"], **options)
    history = train(classifier, data)
    seconds = round(time.perf_counter() - started)
    scores = {
        part: percent(score_model(classifier, getattr(data, part))["accuracy"])
        for part in ("validation", "test")
    }
    record(table, {**key, **scores, "epochs": len(history.epoch), "seconds": seconds})
    return classifier


@functools.cache
def splits(name: str, sentences_only: bool = False, fold: int | None = None) -> datasets.Splits:
    """With a validation set, and in memory, since several runs read them."""
    data = published_splits(name, sentences_only, fold)
    train, validation = _in_memory(data.train), data.validation
    if validation is None:
        train, validation = split_by(train, held_out(as_examples(train)))
    kept = datasets.Splits(*map(_in_memory, (train, validation, data.test)))
    mark_official(kept.validation, kept.test)  # so that they are scored whole, as in the papers
    return kept


def published_splits(
    name: str, sentences_only: bool = False, fold: int | None = None
) -> datasets.Splits:
    if name != "sentiment140":
        return datasets.load(name, sentences_only=sentences_only, fold=fold)
    tweets = MvcnnSentiment140()  # which TensorFlow Datasets would take minutes to prepare
    return datasets.Splits(
        _as_dataset(tweets.rows("train")), None, _as_dataset(tweets.rows("test"))
    )


def _as_dataset(rows: Iterable[tuple[str, str]]) -> tf.data.Dataset:
    texts, labels = zip(*rows, strict=True)
    return tf.data.Dataset.from_tensor_slices((tf.constant(texts), tf.constant(labels)))


def _in_memory(rows: Any) -> tf.data.Dataset:
    return tf.data.Dataset.from_tensor_slices(rows.batch(len(rows)).get_single_element())
