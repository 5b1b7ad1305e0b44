"""One offline page on how good a model is, and where it fails."""

import dataclasses
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from mvcnn_runtime.atomic import staged
from mvcnn_runtime.examples.places import Place
from mvcnn_runtime.scoring.answers import Answers
from mvcnn_runtime.scoring.marks import Names
from mvcnn_runtime.scoring.reliability import reliability
from mvcnn_runtime.scoring.scores import Scores
from mvcnn_tf.evaluation.baseline_job import Baseline, Split, baseline_beside
from mvcnn_tf.evaluation.explanation import Explanation
from mvcnn_tf.evaluation.interface import Classifier
from mvcnn_tf.evaluation.scores import answer, judged, spooled_rows, unseen_answers
from mvcnn_tf.evaluation.trade_off import trade_off

_MISTAKES = 12
_CONFUSIONS = 10
_MOST_CLASSES_IN_THE_MATRIX = 120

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
    validation: Answers | None = None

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
    answers = {name: judged(model, unseen_answers(model, rows)) for name, rows in splits.items()}
    before = {}
    if previous is not None:
        for name, rows in splits.items():
            theirs = answer(previous, rows, notice=False).predicted
            before[name] = answers[name].scores_of(theirs)
    if validation is None and hasattr(history, "out_of_fold") and history.unseen.any():
        out_of_fold = judged(model, unseen_answers(model, train, fitted=history))
        answers = {"validation": out_of_fold, **answers}
    report = make_report(model, train, answers, history, before)
    with staged(path) as draft:
        draft.write_text(report.html(), "utf-8", errors="replace")


def make_report(
    model: Classifier,
    train: Any,
    answers: Mapping[str, Answers],
    history: Any,
    previous: Mapping[str, Scores],
) -> Report:
    """Trains the baseline too. `history` is what `fit` returned, or None."""
    splits: dict[str, Split] = {name: (x.texts, None) for name, x in answers.items()}
    if "validation" in answers and answers["validation"].folds is not None:
        splits["validation"] = (spooled_rows(train)[0], history.folds)
    with baseline_beside(train, splits) as job:
        return report_on(model, answers, job.result, history.history if history else {}, previous)


def report_on(
    model: Classifier,
    answers: Mapping[str, Answers],
    wait_for_baseline: Callable[[], Baseline],
    history: Mapping[str, Sequence[float]],
    previous: Mapping[str, Scores],
) -> Report:
    """Returns the report on the model's answers, which are by split."""
    last = next(reversed(list(answers.values())), None)
    scores = {name: part.scores() for name, part in answers.items()}
    mistakes = [] if last is None else _mistakes(model, last)
    baseline = wait_for_baseline()
    theirs = {name: answers[name].scores_of(x) for name, x in baseline.predicted.items()}
    rows, sample = baseline.training_rows, baseline.trained_on
    details = (last, mistakes, answers.get("validation"))
    return Report(model.name, rows, history, scores, theirs, sample, previous, *details)


def _mistakes(model: Classifier, answers: Answers) -> list[Mistake]:
    wrong = np.flatnonzero(~answers.top_is_right())
    surest = wrong[np.argsort(-answers.probabilities[wrong].max(1), kind="stable")[:_MISTAKES]]
    longest = model.tokenizer.max_bytes  # The model read no more than this at either end.

    def mistake(row: int) -> Mistake:
        """An answer from out of fold need not be the model's own, so its label is named."""
        chances = answers.probabilities[row]
        text = answers.texts[row]
        if len(text) > 2 * longest:
            text = f"{text[:longest]} {text[-longest:]}"
        why = model.explain(text, model.labels[chances.argmax()])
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
