"""One offline page on how good a model is, and where it fails."""

import dataclasses
import functools
import itertools
import os
import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from mvcnn_runtime.atomic import staged
from mvcnn_runtime.labels import as_set, label_name
from mvcnn_tf.datasets.files.places import Place
from mvcnn_tf.datasets.spool import TextSpool
from mvcnn_tf.evaluation.baseline import TfidfBaseline
from mvcnn_tf.evaluation.explanation import Explanation
from mvcnn_tf.evaluation.interface import Classifier
from mvcnn_tf.evaluation.reliability import reliability
from mvcnn_tf.evaluation.scores import Answers, Names, Scores, answer, judged, spooled_rows
from mvcnn_tf.evaluation.trade_off import trade_off

_MISTAKES = 12
_CONFUSIONS = 10
_MOST_CLASSES_IN_THE_MATRIX = 120
# The baseline trains on a sample if bytes times (1 + classes / 10) would come to more. Its features
# take about 170 times the text's size, so few classes count as 20.
_BASELINE_BUDGET = 12_000_000
_FEWEST_COUNTED_CLASSES = 20
_MOST_BASELINE_BYTES = 100_000_000  # to score; it would take longer than the training did

Mistake = tuple[Names, Explanation, Place | None]  # the true labels come first


@dataclass(frozen=True)
class Report:
    """What the page shows. The details are of the last of `scores`, which is by split."""

    name: str
    trained_on: int
    history: Mapping[str, Sequence[float]]
    scores: dict[str, Scores]
    baseline: dict[str, Scores]
    baseline_trained_on: int
    previous: Mapping[str, Scores]
    answers: Answers | None
    mistakes: list[Mistake]

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("mvcnn_tf.evaluation"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        details: dict[str, Any] = {}
        if answers := self.answers:
            details["bins"] = reliability(answers.probabilities.max(1), answers.top_is_right())
            details["trade_off"] = trade_off(answers)
            details |= _confusion(answers)
        environment.filters["file_name"] = os.path.basename
        return environment.get_template("report.html").render(vars(self) | details)


def write_report(
    path: str | os.PathLike[str],
    model: Classifier,
    train: Any,
    *,
    validation: Any = None,
    test: Any = None,
    history: Any = None,
    previous: Classifier | None = None,
) -> None:
    """Writes the page that `mvcnn train` does.

    Args:
        path: The HTML file.
        model: The trained model.
        train: What the TF-IDF baseline trains on: a dataset, or (texts, labels).
        validation: Examples to score, in the same form.
        test: The same. The details are of these if they are given.
        history: What `fit` returned, for the learning curves. If that was a `fit` on `train` with
            `folds`, its out-of-fold answers stand in for missing `validation`.
        previous: An older model, to be scored on the same rows.
    """
    parts = {"validation": validation, "test": test}
    splits = {name: rows for name, rows in parts.items() if rows is not None}
    before = {} if previous is None else scores_before(previous, splits)
    if validation is None and hasattr(history, "out_of_fold"):
        splits = {"validation": judged(model, answer(model, train, fitted=history)), **splits}
    report = make_report(model, train, splits, history.history if history else {}, before)
    with staged(path) as draft:
        draft.write_text(report.html(), "utf-8", errors="replace")


def scores_before(model: Classifier, splits: Mapping[str, Any]) -> dict[str, Scores]:
    """An old model's scores, which may be on labels that it never met."""
    return {name: answer(model, rows, notice=False).scores() for name, rows in splits.items()}


def make_report(
    model: Classifier,
    train: Any,
    splits: Mapping[str, Any],
    history: Mapping[str, Sequence[float]],
    previous: Mapping[str, Scores],
) -> Report:
    """Each of `splits` is examples, or the model's `Answers` for them."""
    answers = {
        name: x if isinstance(x, Answers) else judged(model, answer(model, x))
        for name, x in splits.items()
    }
    texts, labels = (TextSpool(), []) if train is None else spooled_rows(train)
    work = texts.bytes * (1 + max(len(model.labels), _FEWEST_COUNTED_CLASSES) / 10)
    size = min(len(texts), int(len(texts) * _BASELINE_BUDGET / max(work, 1)) + 2)
    if size < len(texts) / 10:  # no fair match in any case, and memory is already short
        size = size // 2 + 1
    baseline = {}
    if answers and work and sum(a.texts.bytes for a in answers.values()) <= _MOST_BASELINE_BYTES:
        rows = sorted(random.Random(0).sample(range(len(texts)), size))
        sample = {row: (texts[row], tuple(map(label_name, as_set(labels[row])))) for row in rows}
        baseline = _baseline_scores(sample, answers, model.multi_label)
    last = next(reversed(answers.values()), None)
    scores = {name: part.scores() for name, part in answers.items()}
    mistakes = [] if last is None else _mistakes(model, last)
    return Report(model.name, len(texts), history, scores, baseline, size, previous, last, mistakes)


def _baseline_scores(
    sample: Mapping[int, tuple[str, Names]], answers: Mapping[str, Answers], multi_label: bool
) -> dict[str, Scores]:
    """`sample` has training rows by number. Where the model is scored out of fold, so is this."""

    def trained(rows: Iterable[int]) -> TfidfBaseline:
        texts, names = zip(*map(sample.__getitem__, rows), strict=True)
        return TfidfBaseline(texts, names, multi_label)

    def predicted(part: Answers) -> list[Names]:
        if (folds := part.folds) is None:
            return on_all().classify(part.texts)
        by_fold = [
            iter(
                trained(row for row in sample if folds[row] != fold).classify(
                    itertools.compress(part.texts, folds == fold)
                )
            )
            for fold in range(folds.max() + 1)
        ]
        return [next(by_fold[fold]) for fold in folds]

    on_all = functools.cache(lambda: trained(sample))
    return {name: part.scores_of(predicted(part)) for name, part in answers.items()}


def _mistakes(model: Classifier, answers: Answers) -> list[Mistake]:
    wrong = np.flatnonzero(~answers.top_is_right())
    surest = wrong[np.argsort(-answers.probabilities[wrong].max(1), kind="stable")[:_MISTAKES]]
    longest = model.tokenizer.max_bytes  # all that the model read

    def mistake(row: int) -> Mistake:
        """An answer from out of fold need not be the model's own, so its label is named."""
        chances = answers.probabilities[row]
        why = model.explain(answers.texts[row][:longest], model.labels[chances.argmax()])
        why = dataclasses.replace(why, probability=float(chances.max()))
        return answers.truth[row], why, answers.place(row) if answers.place else None

    return list(map(mistake, surest.tolist()))


def _confusion(answers: Answers) -> dict[str, Any]:
    """For multi-label data, a true label that was missed against each one given in its place."""
    pairs: Counter[tuple[str, str]] = Counter()
    for truth, predicted in zip(answers.truth, answers.predicted, strict=True):
        pairs.update((name, name) for name in truth if name in predicted)
        pairs.update(
            (a, b) for a in truth for b in predicted if a not in predicted and b not in truth
        )
    totals = Counter(name for truth in answers.truth for name in truth)
    seen = totals + Counter(name for predicted in answers.predicted for name in predicted)
    shown = sorted(name for name, _ in seen.most_common(_MOST_CLASSES_IN_THE_MATRIX))
    confused = [(*pair, count) for pair, count in pairs.most_common() if pair[0] != pair[1]]
    return {
        "pairs": pairs,
        "totals": totals,
        "shown": shown,
        "hidden": len(seen) - len(shown),
        "confused": confused[:_CONFUSIONS],
    }
