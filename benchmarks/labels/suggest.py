"""Three rounds of `suggest` from the few-label start, against rows picked at random.

Each round adds half as many labels as the start had. It adds the rows that `results/suggest.csv`
lacks, and prints a summary.
"""

import argparse
import itertools
import random
from collections.abc import Callable

import pandas as pd

import zoo
from benchmarks.few_labels import sets
from benchmarks.records import RESULTS, is_recorded, percent, record
from mvcnn_tf import TextClassifier
from mvcnn_tf.evaluation import score_model

_ROUNDS = 3


def _measure(name: str, seed: int) -> dict[str, object]:
    (texts, labels), test = sets.read(name, "train"), sets.read(name, "test")
    start = sets.few_rows(labels, seed)
    count = min(len(start) // 2, (len(texts) - len(start)) // _ROUNDS)

    def trained(rows: list[int]) -> TextClassifier:
        model = zoo.build("mvcnn_plus", seed=seed)
        model.fit([texts[row] for row in rows], [labels[row] for row in rows], verbose=0)
        return model

    def at_random(model: TextClassifier, rows: list[int]) -> list[int]:
        return random.Random(seed).sample(sorted(set(range(len(texts))) - set(rows)), count)

    ways: dict[str, Callable[[TextClassifier, list[int]], list[int]]] = {
        "suggested": lambda model, rows: model.suggest(texts, count),
        "random": at_random,
    }
    first = trained(start)
    result: dict[str, object] = {"start_rows": len(start), "rows_a_round": count}
    result["start"] = percent(score_model(first, test)["macro_f1"])
    for way, pick in ways.items():
        model, rows = first, start
        for number in range(1, _ROUNDS + 1):
            rows = rows + pick(model, rows)
            model = trained(rows)
            result[f"{way}_{number}"] = percent(score_model(model, test)["macro_f1"])
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=sets.names(), choices=sets.names())
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    chosen = parser.parse_args()
    for seed, name in itertools.product(chosen.seeds, chosen.sets):
        if not is_recorded("suggest", key := {"set": name, "seed": seed}):
            record("suggest", key | _measure(name, seed))
    runs = pd.read_csv(RESULTS / "suggest.csv")
    print(f"Macro-F1 on the test sets, the mean of {len(runs)} runs:")
    print(runs.filter(regex=r"^start$|_\d$").mean().round(1).to_string())


if __name__ == "__main__":
    main()
