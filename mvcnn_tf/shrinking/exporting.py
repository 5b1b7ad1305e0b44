"""Writes a model within a size, and sees to it that the smaller one keeps the model's promises."""

import dataclasses
import logging
import os
import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mvcnn_runtime import Model, model_file
from mvcnn_runtime.abstention import NEVER
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.scoring.answers import Answers, answers_from
from mvcnn_runtime.spool import TextSpool
from mvcnn_tf.datasets.examples import as_strings
from mvcnn_tf.evaluation import coverage, scores, tuning
from mvcnn_tf.export.runtime import runtime_contents, runtime_file
from mvcnn_tf.shrinking.fitting import Shrinker

logger = logging.getLogger(__name__)

_UNITS = {"": 1, "k": 1000, "m": 1000**2, "g": 1000**3, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}
_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([kmg]i?)?b?")
_SHARE_HELD_OUT = 0.2
_MOST_HELD_OUT, _MOST_GUIDES = 5000, 200_000


class Shrunk(NamedTuple):
    """What was written.

    Attributes:
        path: The file.
        agreement: The share of the held-out texts on which its answer is the full model's.
        held_out: How many texts were held out, and so did not guide it.
        fell_short: Whether it abstains on every text, for want of support for its precision.
    """

    path: Path
    agreement: float | None = None
    held_out: int = 0
    fell_short: bool = False


def in_bytes(size: int | str) -> int:
    """Reads a size as users write it.

    >>> in_bytes("2MB"), in_bytes("1.5 MiB"), in_bytes("500k"), in_bytes(70_000)
    (2000000, 1572864, 500000, 70000)
    """
    if not (found := _SIZE.fullmatch(str(size).strip().lower())):
        raise InputError(f"A size is a number of bytes, or such as 500KB or 2MB, not {size!r:.40}.")
    return int(Decimal(found[1]) * _UNITS[found[2] or ""])


def check_options(format: str, max_size: int | str | None, has_data: bool) -> None:
    if max_size is None and has_data:
        raise InputError("--data guides an export that has to fit a size. Add --max-size.")
    if max_size is not None and format != "runtime":
        raise InputError("Only the runtime's file can be made to fit a size. Add --format runtime.")


def export_within(
    classifier: Any,
    path: str | os.PathLike[str],
    max_size: int | str,
    texts: Any = None,
    labels: Sequence[Any] | None = None,
    quantize: bool = False,
    source: Any = None,
) -> Shrunk:
    """Writes the most faithful runtime file of a `TextClassifier` that takes `max_size` at most.

    Most of `texts` guide what is kept. The others measure the result, and with their `labels` they
    tune the threshold of a model that abstains. The others are as in `export_runtime`.
    """
    most_bytes, file, folded = in_bytes(max_size), runtime_file(path), classifier.folded()
    if abstains(classifier) and (texts is None or labels is None):
        raise needs_labels()
    texts, labels = (as_strings(texts), []) if labels is None else scores.read_rows((texts, labels))
    guides, held_out = _split(classifier, texts)
    if abstains(classifier):
        _check_enough(len(held_out), classifier.goal)
    full = runtime_contents(folded, file, source=source)
    contents = runtime_contents(folded, file, True, source) if quantize else full
    if model_file.size_of(contents) > most_bytes:
        contents = Shrinker(full, [texts[row] for row in guides]).fit(most_bytes)

    result, questions = Shrunk(file), [texts[row] for row in held_out]
    if questions:
        truth = [labels[row] for row in held_out] if abstains(classifier) else None
        before, after = (_answers(Model(each), questions, truth) for each in (full, contents))
        alike = [set(a) == set(b) for a, b in zip(before.predicted, after.predicted, strict=True)]
        result = Shrunk(file, float(np.mean(alike)), len(questions))
        if abstains(classifier) and contents is not full:
            below = _threshold(before, after, classifier.abstain_below, classifier.goal)
            contents.description["abstention"] = [{"kind": "abstain", "below": below}]
            result = result._replace(fell_short=below == NEVER)
    model_file.write(contents if contents is full else model_file.with_own_id(contents), file)
    return result


def abstains(classifier: Any) -> bool:
    return bool(classifier.abstain_below)


def needs_labels(cause: object = "") -> InputError:
    return InputError(
        "This model abstains, and a smaller one needs its threshold tuned again. Pass --data with "
        f"labelled texts, of which some are new to the model. {cause}".strip()
    )


def _split(classifier: Any, texts: list[str]) -> tuple[list[int], list[int]]:
    """The rows that guide, and those held out: new to the model if possible, and each text once."""
    if not texts:
        return [], []
    firsts = np.array(list({text: row for row, text in enumerate(texts)}.values()))
    firsts = np.random.default_rng(0).permutation(firsts)
    is_old = np.asarray(classifier.was_trained_on([texts[row] for row in firsts]), bool)
    share = max(int(_SHARE_HELD_OUT * len(firsts)), 1)
    count = (~is_old).sum() if abstains(classifier) else share
    held_out = firsts[np.argsort(is_old, kind="stable")][: min(count, _MOST_HELD_OUT)].tolist()
    apart = {texts[row] for row in held_out}
    guides = [row for row, text in enumerate(texts) if text not in apart]
    return guides[:: len(guides) // _MOST_GUIDES + 1], held_out


def _check_enough(count: int, goal: tuning.Goal | None) -> None:
    needed = coverage.fewest_answers(goal.precision) if goal else 1
    if count < needed:
        raise needs_labels(f"It takes at least {needed:,} new ones, and there are {count:,}.")


def _answers(model: Model, texts: list[str], labels: list[Any] | None) -> Answers:
    probabilities, familiar = model.assess(texts)
    truth = labels or [model.labels[0]] * len(texts)
    answers = answers_from(probabilities, model.classes, model.threshold, TextSpool(texts), truth)
    return dataclasses.replace(answers, familiar=familiar)


def _threshold(before: Answers, answers: Answers, old: float, goal: tuning.Goal | None) -> float:
    """It is never lower than the full model's, which also keeps unfamiliar texts out.

    The table of familiarity is kept exactly, so it turns away the same texts as before.
    """
    confidence, right = answers.confidence(), answers.is_right()
    if goal is None:  # The user set the threshold, and relies on the precision that it gave.
        wanted = coverage.point_at(old, before.confidence(), before.is_right()).precision
        points = [coverage.point_at(old, confidence, right), *coverage.curve(confidence, right)]
        enough = [x.threshold for x in points if x.threshold >= old and x.precision >= wanted]
        below = min(enough, default=NEVER)
        logger.info("The threshold is %.4f, which is as precise on these texts as before.", below)
        return below
    choice = tuning.choose(confidence * (confidence >= np.float32(old)), right, goal.precision)
    if choice.is_supported and choice.point.threshold < old:
        choice = choice._replace(point=coverage.point_at(old, confidence, right))
    logger.info("%s", tuning.account(choice, len(right)))
    return choice.point.threshold if choice.is_supported else NEVER
