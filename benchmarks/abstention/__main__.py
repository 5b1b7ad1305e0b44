"""`python -m benchmarks.abstention [SET ...]`. Each set's model is trained once."""

import argparse

import numpy as np

from benchmarks.abstention import tasks
from benchmarks.records import is_recorded, percent, record
from mvcnn_tf import TextClassifier
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.evaluation import score_model, tuning
from mvcnn_tf.evaluation.familiarity import Familiarity
from mvcnn_tf.evaluation.scores import answer

_PRECISION = 0.95
_TUNING_SIZES = (100, 200, 500)
_DRAWS = 200


def measure_off_topic(
    model: TextClassifier, task: tasks.Task, others: dict[str, list[str]]
) -> None:
    """Tunes on the validation rows as a user would, and counts what is answered."""
    for evidence in ("probability", "probability and familiarity"):
        own, lenient = task.train.texts, evidence == "probability"
        model.tune_threshold(*task.validation, _PRECISION, own_texts=own, answer_unfamiliar=lenient)
        scores = score_model(model, tuple(task.test))
        shares = {
            name: float(np.mean([label is not None for label in model.classify(texts)]))
            for name, texts in others.items()
        }
        row = {
            "set": task.name,
            "evidence": evidence,
            "tuning_rows": len(task.validation.texts),
            "accuracy": percent(scores["accuracy"]),
            "coverage": percent(scores["coverage"]),
            "precision": percent(scores["precision"]),
            "off_topic_answered": percent(float(np.mean(list(shares.values())))),
            "by_source": "; ".join(f"{name} {percent(share)}" for name, share in shares.items()),
        }
        record("off_topic", row)


def measure_promise(model: TextClassifier, task: tasks.Task) -> None:
    """The test rows stand for all new texts, so a threshold's true precision is known."""

    def tokenized(texts: list[str]) -> Tokenized:
        return tokenize(as_examples(texts), model.tokenizer)

    answers = answer(model, tuple(task.test))
    confidence, right = answers.confidence(), answers.is_right()
    own = Familiarity([tokenized(task.train.texts).sample()])
    familiarity, random = own.scores(tokenized(task.test.texts)), np.random.default_rng(0)
    for size in _TUNING_SIZES:
        runs = []
        for rows in random.integers(len(right), size=(_DRAWS, size)):
            choice = tuning.choose(confidence[rows], right[rows], _PRECISION, familiarity[rows])
            answered = confidence >= choice.point.threshold
            answered &= familiarity >= choice.least_familiarity
            holds, is_supported = right[answered].mean() >= choice.promised, choice.is_supported
            runs.append((is_supported, holds, is_supported and not holds, answered.mean()))
        columns = ("supported", "promise_held", "wrongly_supported", "coverage")
        shares = dict(zip(columns, map(percent, np.mean(runs, 0).tolist()), strict=True))
        record("thresholds", {"set": task.name, "tuning_rows": size, "draws": _DRAWS, **shares})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=tasks.NAMES)
    names = parser.parse_args().sets
    for name in names:
        if not is_recorded("thresholds", {"set": name}):
            task = tasks.load(name)
            model = tasks.trained(task)
            measure_off_topic(model, task, tasks.other_domains(name))
            measure_promise(model, task)
    for name in names:
        if name in tasks.WITH_CLASSES_TO_SPARE:
            task = tasks.load(name, leaves_out_classes=True)
            if not is_recorded("off_topic", {"set": task.name}):
                measure_off_topic(tasks.trained(task), task, {"left-out classes": task.left_out})


if __name__ == "__main__":
    main()
