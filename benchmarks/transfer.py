"""Ceylan's comparison: the pretrained DCNN-LM, the same from scratch, and a wider DCNN.

Run `benchmarks.language_model` first.
"""

import argparse
import itertools
from collections.abc import Sequence
from typing import Any

from benchmarks.language_model import WEIGHTS
from benchmarks.training import train_and_record

# The paper updates after each sentence. Batches of 8 are four times faster; the rates are scaled
# to move the weights as far in an epoch: by 8 for SGD, and by its square root for AdaGrad.
_BATCH = 8
_SCALES = {"sgd": _BATCH, "adagrad": _BATCH**0.5}
_SHARED: dict[str, Any] = {
    "batch_size": _BATCH,
    "max_epochs": 6,
    "min_steps": 0,
    "decay": False,
    "vector_range": 0.05,
}
_ARMS: dict[str, dict[str, Any]] = {
    "pretrained": {"model": "dcnn_lm", "recipe": "paper", "weights": WEIGHTS},
    "scratch": {"model": "dcnn_lm", "recipe": "paper", "weights": None},
    "wider": {"model": "dcnn", "weights": None, "k_top": 3},
}


_DATA = ("sst2", "sst5", "trec")


def run(
    data_sets: Sequence[str] = _DATA,
    arms: Sequence[str] = tuple(_ARMS),
    seeds: Sequence[int] = (0, 1, 2),
    rate: float = 0.01,
) -> None:
    for seed, data, optimizer, arm in itertools.product(seeds, data_sets, _SCALES, arms):
        train_and_record(
            "transfer",
            {"data": data, "optimizer": optimizer, "rate": rate, "arm": arm, "seed": seed},
            sentences_only=data != "trec",
            optimizer=optimizer,
            learning_rate=rate * _SCALES[optimizer],
            **_SHARED | _ARMS[arm],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=_DATA)
    parser.add_argument("--arms", nargs="+", default=list(_ARMS), choices=_ARMS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--rate", type=float, default=0.01, help="the paper's, before scaling")
    chosen = parser.parse_args()
    run(chosen.data, chosen.arms, chosen.seeds, chosen.rate)


if __name__ == "__main__":
    main()
