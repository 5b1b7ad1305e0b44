"""Pretrains `dcnn_lm` under each recipe, and scores it on windows of text that it has not seen."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import zoo
from benchmarks import language_model_text
from benchmarks.records import percent, record
from mvcnn_tf import TextClassifier
from mvcnn_tf.datasets.corpus import Corpus, count_words, tokenize_block
from mvcnn_tf.training.pretraining.windows import MIDDLE, WindowSampler

# How many of the corpus's texts each recipe trains on. The paper's small batches are slower.
_TEXTS = {"default": 120_000, "paper": 30_000}
_SCORED_TEXTS = 2000


def kept_model(recipe: str) -> Path:
    """The language model of that recipe, which is trained first if it is not there."""
    path = language_model_text.FOLDER / f"{recipe}.keras"
    if not path.exists():
        _train(recipe, path)
    return path


def _train(recipe: str, path: Path) -> None:
    training, held_out = language_model_text.texts()
    training, held_out = training[: _TEXTS[recipe]], held_out[:_SCORED_TEXTS]
    channels = [language_model_text.skip_gram_vectors()] if recipe == "default" else None
    model = zoo.build("dcnn_lm", weights=None, channels=channels, recipe=recipe, seed=0)
    started = time.process_time()
    metrics = model.pretrain(training, validation=held_out, checkpoint=path.with_suffix(".npz"))
    seconds = round(time.process_time() - started)
    model.save(path)

    counts = _counts(model, training)
    noise, subsampling = model.recipe.window_noise, model.recipe.window_subsampling
    sampler = WindowSampler(model.network.vocabulary, counts, noise, subsampling)
    row = {
        "recipe": recipe,
        "seed": 0,
        "windows": sum(len(windows) for windows, _ in _pairs(sampler, training)),
        "held_out_accuracy": percent(metrics["val_accuracy"]),
        "by_frequency_alone": percent(_best_frequency_rule(sampler, counts, held_out)),
        "cpu_seconds": seconds,
    }
    record("language_model", row)


def _counts(model: TextClassifier, texts: list[str]) -> np.ndarray:
    """By word id, as pretraining counts them."""
    by_word, _ = count_words(Corpus(texts).blocks(), model.recipe.pretrain_words)
    counts = np.zeros(len(model.network.vocabulary), np.int64)
    counts[model.network.vocabulary.ids(by_word)] = list(by_word.values())
    return counts


def _pairs(sampler: WindowSampler, texts: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for seed, block in enumerate(Corpus(texts).blocks()):
        yield sampler.pairs(tokenize_block(block), seed)


def _best_frequency_rule(sampler: WindowSampler, counts: np.ndarray, held_out: list[str]) -> float:
    """The accuracy of "true if the middle word is among the n most frequent", at the best n."""
    lead = np.zeros(len(counts))  # true windows less corrupted ones, by middle word
    total = 0
    for windows, is_true in _pairs(sampler, held_out):
        np.add.at(lead, windows[:, MIDDLE], 2 * is_true - 1)
        total += len(windows)
    most_frequent_first = np.argsort(-counts, kind="stable")
    return 0.5 + float(lead[most_frequent_first].cumsum().max()) / total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipes", nargs="+", default=list(_TEXTS), choices=_TEXTS)
    for recipe in parser.parse_args().recipes:
        kept_model(recipe)


if __name__ == "__main__":
    main()
