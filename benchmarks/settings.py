"""The named settings that the accuracy tables compare. Each is `train_and_record`'s options."""

from typing import Any

import zoo
from benchmarks import training
from benchmarks.shipping.table import SOURCES
from zoo import registry

FIVE_CHANNELS = tuple(SOURCES.values())
SHIPPED_CHANNELS = registry.find("mvcnn").general_channels
_SIZES = (3, 5, 7, 9)
_NCE = {
    "objective": "nce",
    "pretrain_learning_rate": 5e-4,
    "pretrain_batch_size": 50,
    "pretrain_vector_share": 0.1,
}
# The default recipe of `mvcnn` suits its shipped channels. Other vectors start from this one.
_PLAIN_MVCNN = {
    **_NCE,
    "model": "mvcnn",
    "optimizer": "adam",
    "learning_rate": 1.5e-3,
    "min_steps": 1000,
    "dropout": 0.5,
    "word_dropout": 0.1,
    "vector_dropout": 0.0,
    "pretrain_optimizer": "adam",
    "pretrain_vector_share": 1.0,
    "pretrain_head_floor": 0.0,
}

# A model's own name is its defaults.
SETTINGS: dict[str, dict[str, Any]] = {name: {"model": name} for name in zoo.list_models()}
SETTINGS["mvcnn-random"] = _PLAIN_MVCNN | {"weights": None}
SETTINGS["mvcnn-wide"] = _PLAIN_MVCNN | {
    "channels": ["shipped:general"],
    "dim": 384,
    "learning_rate": 5e-4,
    "dropout": 0.2,
    "vector_dropout": 0.3,
}
SETTINGS["kim-pretrained"] = {"model": "kim_cnn", "channels": ["shipped:general"], "max_epochs": 2}
SETTINGS["dcnn-random"] = {"model": "dcnn", "weights": None}
SETTINGS["dcnn-full-dropout"] = {"model": "dcnn", "full_dropout_rows": 0}
SETTINGS["dcnn-four-epochs"] = {"model": "dcnn", "max_epochs": 4}
SETTINGS["dcnn-short"] = {"model": "dcnn", "max_epochs": 2}
SETTINGS["dcnn-small-new-words"] = SETTINGS["dcnn-short"] | {"match_vector_scale": False}
SETTINGS["dcnn-pca"] = {
    "model": "dcnn",
    "channels": ["shipped:general"],
    "optimizer": "row_counting_adam",
    "min_steps": 2000,
    "dropout": 0.2,
    "word_dropout": 0.05,
    "vector_dropout": 0.2,
}

# The published settings, with the published architecture.
SETTINGS["mvcnn-paper"] = {"model": "mvcnn", "recipe": "paper"}
SETTINGS["mvcnn-paper-random"] = SETTINGS["mvcnn-paper"] | {"weights": None}
SETTINGS["mvcnn-paper-no-pretraining"] = SETTINGS["mvcnn-paper"] | {"pretrain_epochs": 0}
SETTINGS["mvcnn-paper-ten-epochs"] = SETTINGS["mvcnn-paper"] | {"pretrain_epochs": 10}
SETTINGS["dcnn-paper"] = {"model": "dcnn", "recipe": "paper", "train": training.resumable_fit}

# Without the shipped encoder, and with a wider one in its place.
SETTINGS["plus-wide"] = {"model": "mvcnn_plus", "projection": 128, "filters": 128}

# For SST-5 alone.
SETTINGS["plus-ordinal"] = {
    "model": "mvcnn_plus",
    "labels": ["very negative", "negative", "neutral", "positive", "very positive"],
    "extra_sentences": 2,
    "train": training.ordinal_fit,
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

_PRETRAINED = _PLAIN_MVCNN | {"dim": 300, "pretrain_epochs": 1}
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

# The default `mvcnn`, with one thing changed.
ABLATIONS: dict[str, dict[str, Any]] = {
    "no-mutual-learning": {"mutual_learning": False},
    "nce-on-sentences": _NCE | {"train": training.fit_after_sentences},
    "nce-on-reviews": _NCE | {"train": training.fit_after_reviews, "pretrain_head_floor": 0.0},
    "nce-for-vectors": _NCE | {"train": training.fit_on_new_vectors, "pretrain_vector_share": 1.0},
    "plain-adam": {"optimizer": "adam"},
    **{f"{layers}-layers": {"layers": layers} for layers in (1, 3, 4)},
    **{f"no-size-{size}": {"filter_sizes": [s for s in _SIZES if s != size]} for size in _SIZES},
    **{
        f"no-{channel.removeprefix('shipped:')}": {
            "channels": [other for other in SHIPPED_CHANNELS if other != channel]
        }
        for channel in SHIPPED_CHANNELS
    },
}
SETTINGS |= {f"ablation-{name}": {"model": "mvcnn"} | change for name, change in ABLATIONS.items()}
