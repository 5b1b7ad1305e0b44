"""Accuracy of named settings on the benchmarks. Runs that are already recorded are skipped."""

import argparse
import itertools
from collections.abc import Iterable

from benchmarks.settings import SETTINGS
from benchmarks.training import train_and_record
from mvcnn_tf import datasets

# One pass over 1.6 million tweets, in large batches. `mvcnn_plus` comes to that by itself.
_TWEETS = {"batch_size": 200, "max_epochs": 1}


def run(names: Iterable[str], data_sets: Iterable[str], seeds: Iterable[int]) -> None:
    for seed, data, name in itertools.product(seeds, data_sets, names):
        options = SETTINGS[name]
        if data == "sentiment140" and options["model"] != "mvcnn_plus" and "recipe" not in options:
            options = options | _TWEETS
        key = {"data": data, "settings": name, "seed": seed}
        train_and_record("accuracy", key, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="+", choices=SETTINGS, metavar="SETTINGS")
    parser.add_argument("--data", nargs="+", default=["sst2"], choices=datasets.NAMES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    chosen = parser.parse_args()
    run(chosen.settings, chosen.data, chosen.seeds)


if __name__ == "__main__":
    main()
