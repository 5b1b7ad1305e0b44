"""Multi-label: `mvcnn_plus` against fastText, on Debian's hundreds of package tags."""

import itertools
from collections.abc import Sequence

import numpy as np

import zoo
from benchmarks import stand_ins
from benchmarks.defaults import tokenized, train_fasttext
from benchmarks.records import percent, record
from mvcnn_runtime.scoring.answers import Answers
from mvcnn_runtime.scoring.marks import Names
from mvcnn_runtime.spool import TextSpool
from mvcnn_tf.evaluation.scores import answer
from mvcnn_tf.training.calibration import fit_threshold

Part = tuple[Sequence[str], Sequence[Names]]

_SIZES = (6000, 700, 2000)  # training, validation, test
_FASTTEXT_SETTINGS = ((25, 0.5), (50, 1.0))  # epochs and learning rate


def _fasttext(train: Part, validation: Part, test: Part, epochs: int, rate: float) -> list[Answers]:
    """One-against-all loss, and a threshold that is chosen as ours is."""
    model = train_fasttext(*train, loss="ova", epoch=epochs, lr=rate)
    columns = {label: column for column, label in enumerate(model.labels)}
    names = tuple(label.removeprefix("__label__") for label in columns)

    def probabilities(texts: Sequence[str]) -> np.ndarray:
        table = np.zeros((len(texts), len(names)))
        for row, labels, chances in zip(table, *model.predict(tokenized(texts), k=-1), strict=True):
            row[[columns[label] for label in labels]] = chances
        return table

    marks = np.array([[name in truth for name in names] for truth in validation[1]])
    threshold = fit_threshold(probabilities(validation[0]), marks)
    results = []
    for texts, truth in (validation, test):
        table = probabilities(texts)
        chosen = [tuple(names[c] for c in np.flatnonzero(row >= threshold)) for row in table]
        results.append(Answers(TextSpool(texts), list(truth), chosen, table, names, True))
    return results


def main() -> None:
    texts, tags = zip(*stand_ins.tagged_packages(), strict=True)
    ends = np.cumsum([0, *_SIZES])
    train, validation, test = ((texts[a:b], tags[a:b]) for a, b in itertools.pairwise(ends))
    model = zoo.build("mvcnn_plus", seed=0)
    model.fit(*train, validation_data=validation, verbose=0)
    peers = (_fasttext(train, validation, test, *settings) for settings in _FASTTEXT_SETTINGS)
    best = max(peers, key=lambda answers: answers[0].scores()["micro_f1"])
    for name, answers in (("mvcnn_plus", answer(model, test, notice=False)), ("fasttext", best[1])):
        scores = answers.scores()
        row = {
            "micro_f1": scores["micro_f1"],
            "macro_f1": scores["macro_f1"],
            **{f"precision_at_{k}": value for k, value in scores["precision_at_k"].items()},
            **{f"recall_at_{k}": value for k, value in scores["recall_at_k"].items()},
        }
        shares = {column: percent(value) for column, value in row.items()}
        record("tags", {"model": name, "seed": 0, "tags": len(answers.names), **shares})


if __name__ == "__main__":
    main()
