"""How many of the flipped labels `audit` finds, beside cleanlab on the same probabilities.

It adds the rows that `results/audit.csv` lacks.
"""

import argparse
import itertools

import cleanlab
import numpy as np
from sklearn.metrics import average_precision_score

import zoo
from benchmarks.few_labels import sets
from benchmarks.records import is_recorded, percent, record
from mvcnn_runtime.labels import Labels
from mvcnn_tf import datasets
from mvcnn_tf.evaluation.auditing import findings
from mvcnn_tf.evaluation.scores import read_rows

_FLIPPED_SHARE = 0.05
_CLEANLAB_RANKINGS = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")


def _noisy(name: str, seed: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The texts, their classes' numbers, and which of those were changed to another at random."""
    is_practice = name in sets.names()
    texts, labels = (
        sets.read(name, "train") if is_practice else read_rows(datasets.load(name).train)
    )
    names, classes = np.unique(labels, return_inverse=True)
    random = np.random.default_rng(seed)
    flipped = random.permutation(len(texts)) < round(_FLIPPED_SHARE * len(texts))
    shifts = random.integers(1, len(names), len(texts))
    return texts, (classes + flipped * shifts) % len(names), flipped


def _probabilities(texts: list[str], classes: np.ndarray, seed: int) -> np.ndarray:
    model = zoo.build("mvcnn_plus", seed=seed)
    return model.fit(texts, classes, folds=5, refit=False, verbose=0).out_of_fold


def _measure(name: str, seed: int) -> None:
    texts, classes, flipped = _noisy(name, seed)
    probabilities = _probabilities(texts, classes, seed)
    columns = range(probabilities.shape[1])
    ours = findings(probabilities, classes[:, None] == columns, Labels(columns))
    methods = {"ours": (ours.label_probabilities, ours.suspects)}
    flags = cleanlab.filter.find_label_issues(classes, probabilities, n_jobs=1)
    for way in _CLEANLAB_RANKINGS:
        quality = cleanlab.rank.get_label_quality_scores(classes, probabilities, method=way)
        methods[f"cleanlab {way}"] = (quality, flags)
    for method, (quality, suspects) in methods.items():
        top = np.argsort(quality, kind="stable")[: flipped.sum()]
        scores = {
            "flipped_in_top": percent(flipped[top].mean()),
            "average_precision": percent(average_precision_score(flipped, -quality)),
            "suspects": suspects.sum(),
            "suspects_precision": percent(flipped[suspects].mean()),
            "suspects_recall": percent(suspects[flipped].mean()),
        }
        record("audit", {"set": name, "seed": seed, "method": method, "rows": len(texts)} | scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["trec", *sets.names()])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    chosen = parser.parse_args()
    for seed, name in itertools.product(chosen.seeds, chosen.sets):
        if not is_recorded("audit", {"set": name, "seed": seed}):
            _measure(name, seed)


if __name__ == "__main__":
    main()
