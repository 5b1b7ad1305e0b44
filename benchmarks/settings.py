"""The named settings that the accuracy tables compare. Each is `train_and_record`'s options."""

from typing import Any

import zoo
from benchmarks.shipping.table import SOURCES
from benchmarks.training import ordinal_fit

FIVE_CHANNELS = tuple(SOURCES.values())

# A model's own name is its defaults.
SETTINGS: dict[str, dict[str, Any]] = {name: {"model": name} for name in zoo.list_models()}
SETTINGS["mvcnn-random"] = {"model": "mvcnn", "weights": None}
SETTINGS["mvcnn-wide"] = {
    "model": "mvcnn",
    "channels": ["shipped:general"],
    "dim": 384,
    "learning_rate": 5e-4,
    "dropout": 0.2,
    "vector_dropout": 0.3,
}
SETTINGS["kim-pretrained"] = {"model": "kim_cnn", "channels": ["shipped:general"], "max_epochs": 2}

# The published settings, with the published architecture. A penalty on the whole table empties
# the rows of words that training lacks, so none are kept.
SETTINGS["mvcnn-paper"] = {"model": "mvcnn", "recipe": "paper", "extra_words": 0}
SETTINGS["dcnn-paper"] = {"model": "dcnn", "recipe": "paper"}

# Without the shipped encoder, and with a wider one in its place.
SETTINGS["plus-wide"] = {"model": "mvcnn_plus", "projection": 128, "filters": 128}

# For SST-5 alone.
SETTINGS["plus-ordinal"] = {
    "model": "mvcnn_plus",
    "labels": ["very negative", "negative", "neutral", "positive", "very positive"],
    "extra_sentences": 2,
    "train": ordinal_fit,
}

# For 1.6 million tweets, which one pass of the default model underfits.
SETTINGS["plus-large"] = SETTINGS["plus-wide"] | {"linear_buckets": 2**22, "ngram_buckets": 2**17}
SETTINGS["plus-two-epochs"] = {
    "model": "mvcnn_plus",
    "max_steps": 12_000,
    "dropout": 0.1,
    "vector_dropout": 0.05,
    "word_dropout": 0.05,
}

_PRETRAINED = {"model": "mvcnn", "dim": 300, "pretrain_epochs": 1}
SETTINGS["five-tuned"] = _PRETRAINED | {
    "channels": FIVE_CHANNELS,
    "learning_rate": 3e-4,
    "dropout": 0.2,
    "vector_dropout": 0.3,
    "pretrain_learning_rate": 3e-5,
}
_PROJECTED = {
    "extra_sentences": 2,
    "projection": 96,
    "activation": "relu",
    "filters": 16,
    "hidden_size": 100,
    "max_epochs": 4,
    "learning_rate": 1e-3,
    "dropout": 0.3,
    "vector_dropout": 0.3,
}
SETTINGS["random-projected"] = SETTINGS["mvcnn-random"] | _PROJECTED
SETTINGS["five-projected"] = {
    **_PRETRAINED,
    **_PROJECTED,
    "channels": [f"frozen:{source}" for source in FIVE_CHANNELS],
    "pretrain_learning_rate": 1e-4,
}

# The paper's network and its five channels of 50, from their sources, so that each ablation
# reruns the mutual learning and the pretraining.
_WHOLE: dict[str, Any] = {
    "model": "mvcnn",
    "channels": FIVE_CHANNELS,
    "extra_words": 20_000,
    "max_epochs": 2,
    "learning_rate": 1e-3,
    "dropout": 0.2,
    "vector_dropout": 0.1,
    "pretrain_epochs": 1,
    "pretrain_learning_rate": 1e-4,
}
_SIZES = (3, 5, 7, 9)
ABLATIONS: dict[str, dict[str, Any]] = {
    "whole": {},
    "no-pretraining": {"pretrain_epochs": 0},
    "no-mutual-learning": {"mutual_learning": False},
    **{f"{layers}-layers": {"layers": layers} for layers in (1, 3, 4)},
    **{f"no-size-{size}": {"filter_sizes": [s for s in _SIZES if s != size]} for size in _SIZES},
    **{f"no-{n}": {"channels": [s for s in FIVE_CHANNELS if s != SOURCES[n]]} for n in SOURCES},
}
SETTINGS |= {f"ablation-{name}": _WHOLE | change for name, change in ABLATIONS.items()}
