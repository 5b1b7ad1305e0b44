"""Accuracy of named settings on the benchmarks. Runs that are already recorded are skipped."""

import argparse
import itertools
from typing import Any

import zoo
from benchmarks.training import train_and_record
from mvcnn_tf import datasets

FIVE_CHANNELS = (
    "spacy:en_core_web_lg",
    "hf:FacebookAI/roberta-base",
    "hf:openai-community/gpt2",
    "hf:google-t5/t5-small",
    "hf:sentence-transformers/all-mpnet-base-v2",
)

# A model's own name is its defaults, with random vectors.
_SETTINGS: dict[str, dict[str, Any]] = {name: {"model": name} for name in zoo.list_models()}
_SETTINGS["five-tuned"] = {
    "model": "mvcnn",
    "channels": FIVE_CHANNELS,
    "dim": 300,
    "learning_rate": 3e-4,
    "dropout": 0.2,
    "vector_dropout": 0.3,
    "pretrain_epochs": 1,
    "pretrain_learning_rate": 3e-5,
}
_SETTINGS["random-projected"] = {
    "model": "mvcnn",
    "projection": 96,
    "activation": "relu",
    "filters": 16,
    "hidden_size": 100,
    "max_epochs": 4,
    "learning_rate": 1e-3,
    "dropout": 0.3,
    "vector_dropout": 0.3,
}
_SETTINGS["five-projected"] = _SETTINGS["random-projected"] | {
    "channels": [f"frozen:{source}" for source in FIVE_CHANNELS],
    "dim": 300,
    "pretrain_epochs": 1,
    "pretrain_learning_rate": 1e-4,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="+", choices=_SETTINGS)
    parser.add_argument("--data", nargs="+", default=["sst2"], choices=datasets.NAMES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    chosen = parser.parse_args()
    for seed, data, name in itertools.product(chosen.seeds, chosen.data, chosen.settings):
        key = {"data": data, "settings": name, "seed": seed}
        train_and_record("accuracy", key, weights=None, **_SETTINGS[name])


if __name__ == "__main__":
    main()
