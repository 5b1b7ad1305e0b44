"""Macro-F1 on the practice sets, with no labels, few, many and all, beside some peers.

It adds the rows that `results/few_labels.csv` lacks, a seed at a time, and prints a summary.
"""

import argparse
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sklearn.metrics import accuracy_score, f1_score

from benchmarks.few_labels import methods, sets
from benchmarks.few_labels.summary import print_summary
from benchmarks.records import is_recorded, percent, record

_METHODS = ["release", "tfidf", "encoder", "ours", "self-taught", "taught"]
_SLOW_PEERS = ["setfit", "tuned-encoder"]
_COMPARED = {
    "none": ("encoder", "self-taught", "taught"),
    "few": (*_METHODS, "setfit"),
    "1000": ("self-taught", "taught"),
    "all": ("release", "tfidf", "encoder", "ours", "tuned-encoder"),
    "whole": ("release", "tfidf", "ours", "tuned-encoder"),
}


def _measure(name: str, amount: str, method: str, seed: int, release: Path) -> dict[str, object]:
    task, truth = sets.load(name, amount, seed)
    more: dict[str, Any] = {"unlabelled": task.unlabelled, "exclude": task.questions}
    ways: dict[str, Callable[[], methods.Result]] = {
        "release": lambda: methods.zoo_model(task, release),
        "tfidf": lambda: methods.tfidf(task),
        "encoder": lambda: methods.encoder(task, sets.is_english(name)),
        "setfit": lambda: methods.setfit(task, sets.is_english(name)),
        "tuned-encoder": lambda: methods.tuned_encoder(task, sets.is_english(name)),
        "ours": lambda: methods.zoo_model(task),
        "self-taught": lambda: methods.zoo_model(task, **more),
        "taught": lambda: methods.zoo_model(task, **more, teacher="auto"),
    }
    answers, seconds = ways[method]()
    return {
        "examples": len(task.texts),
        "macro_f1": percent(f1_score(truth, answers, average="macro")),
        "accuracy": percent(accuracy_score(truth, answers)),
        "cpu_seconds": round(seconds, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--sets", nargs="+", default=sets.names(), choices=sets.names())
    parser.add_argument("--labels", nargs="+", default=["few", "all"], choices=sets.AMOUNTS)
    parser.add_argument("--methods", nargs="*", default=_METHODS, choices=_METHODS + _SLOW_PEERS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--results", default="few_labels", help="the name of the results file")
    chosen = parser.parse_args()
    runs = itertools.product(chosen.seeds, chosen.labels, chosen.sets, chosen.methods)
    for seed, amount, name, method in runs:
        key = {"set": name, "labels": amount, "method": method, "seed": seed}
        can_run = method in _COMPARED[amount] and (method != "release" or chosen.release)
        if can_run and not is_recorded(chosen.results, key):
            record(chosen.results, key | _measure(name, amount, method, seed, chosen.release))
    print_summary(chosen.results, _METHODS + _SLOW_PEERS)


if __name__ == "__main__":
    main()
