"""Whether the out-of-fold intervals hold the test scores, and how well the model is calibrated.

It adds the rows that `results/little_data.csv` lacks, and prints a summary.
"""

import argparse
import itertools
import random
from typing import Any

import pandas as pd

import zoo
from benchmarks.few_labels import sets
from benchmarks.records import RESULTS, is_recorded, percent, record
from mvcnn_tf.evaluation.scores import answer, score_model

_SCORES = ("accuracy", "macro_f1")


def _measure(name: str, rows: int, seed: int) -> dict[str, object]:
    drawn = random.Random(seed).sample(list(zip(*sets.read(name, "train"), strict=True)), rows)
    texts, labels = [text for text, _ in drawn], [label for _, label in drawn]
    model = zoo.build("mvcnn_plus", seed=seed)
    history = model.fit(texts, labels, folds=5, verbose=0)
    own: Any = answer(model, (texts, labels), fitted=history).scores()
    test: Any = score_model(model, sets.read(name, "test"))
    result: dict[str, object] = {}
    for score in _SCORES:
        low, high = own[f"{score}_interval"]
        parts = {"out_of_fold": own[score], "low": low, "high": high, "test": test[score]}
        result |= {f"{score}_{part}": percent(value) for part, value in parts.items()}
    return result | {"calibration_error": round(test["calibration_error"], 4)}


def _print_summary() -> None:
    runs = pd.read_csv(RESULTS / "little_data.csv")
    for score in _SCORES:
        runs[f"{score}_held"] = runs[f"{score}_test"].between(
            runs[f"{score}_low"], runs[f"{score}_high"]
        )
    by_size = runs.groupby("rows")
    means = by_size[["accuracy_held", "macro_f1_held", "calibration_error"]].mean()
    print(means.assign(runs=by_size.size()).round(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=sets.names(), choices=sets.names())
    parser.add_argument("--rows", nargs="+", type=int, default=[64, 200])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    chosen = parser.parse_args()
    for seed, name, rows in itertools.product(chosen.seeds, chosen.sets, chosen.rows):
        key = {"set": name, "rows": rows, "seed": seed}
        if not is_recorded("little_data", key):
            record("little_data", key | _measure(name, rows, seed))
    _print_summary()


if __name__ == "__main__":
    main()
