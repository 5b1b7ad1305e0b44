"""Training data from a teacher's probabilities (Hinton et al., 2015)."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Label, Labels, as_set, label_name
from mvcnn_tf.datasets.examples import as_examples, as_strings, to_python, validation_examples
from mvcnn_tf.datasets.label_sets import are_sets
from mvcnn_tf.datasets.split import texts_and_labels
from mvcnn_tf.datasets.targets import as_targets
from mvcnn_tf.network import Network
from mvcnn_tf.text.augmentation import augmented
from mvcnn_tf.training.data import Rules, plan_validation
from mvcnn_tf.training.teaching.teachers import Teacher

logger = logging.getLogger(__name__)

_COPIES = 2


@dataclass(frozen=True)
class Lessons:
    """What a student is fitted on. `targets` has a column for each of `labels`."""

    texts: list[str]
    targets: np.ndarray
    labels: Labels
    validation_data: Any


def make_lessons(
    student: Network,
    source: Any,
    teacher: Teacher,
    *,
    labelled: Any,
    augment: float | None,
    temperature: float,
    teacher_labels: Sequence[Label] | None,
    validation_data: Any,
    exclude: Any,
    rules: Rules,
) -> Lessons:
    """The arguments are those of `TextClassifier.distill`."""
    if temperature <= 0 or (augment or 0) < 0:
        raise InputError(f"Need temperature > 0 and augment >= 0, got {temperature}, {augment}.")
    if teacher.fixed and augment:
        raise InputError("A file of probabilities cannot label augmented texts. Use augment 0.")
    texts = list(teacher.own_texts) if source is None else as_strings(source)
    if not texts:
        raise InputError("There are no texts to distil on. Pass some.")
    true_texts, true_labels = _texts_and_labels(labelled)
    validation_texts, validation_labels = _texts_and_labels(validation_data)
    given_labels = [true_labels, validation_labels]
    labels, columns = _joint_labels(student.labels, teacher, teacher_labels, given_labels)

    def taught(texts: Sequence[str], temperature: float) -> np.ndarray:
        targets = np.zeros((len(texts), len(labels)), np.float32)
        if texts:
            targets[:, columns] = _softened(teacher.predict(texts), temperature, labels.multi)
        return targets

    targets = taught(texts, 1)
    true_targets = _distributions(labels, true_labels)
    if validation_data is None:  # True labels make the better check, where there are any.
        pool = true_texts or texts
        truth = true_targets if true_texts else targets
        rows = np.flatnonzero(
            plan_validation(*texts_and_labels(as_examples(pool, truth)), rules).held_out
        )
        validation_texts = [pool[row] for row in rows]
        validation_data = (validation_texts, truth[rows]) if len(rows) else None
    held = set(map(rules.key, [*validation_texts, *as_strings(exclude)]))
    kept = [row for row, text in enumerate(texts) if rules.key(text) not in held]
    true_kept = [row for row, text in enumerate(true_texts) if rules.key(text) not in held]
    if left_out := len(texts) - len(kept) + len(true_texts) - len(true_kept):
        logger.info("%d texts are kept out of training, for validation or testing.", left_out)
    texts = [texts[row] for row in kept]
    true_texts = [true_texts[row] for row in true_kept]

    copies = (0 if teacher.fixed else _COPIES) if augment is None else augment
    made = [text for text in augmented(texts, copies, student.seed) if rules.key(text) not in held]
    parts = (_softened(targets[kept], temperature, labels.multi), taught(made, temperature))
    all_targets = np.concatenate([*parts, true_targets[true_kept]])
    return Lessons([*texts, *made, *true_texts], all_targets, labels, validation_data)


def _texts_and_labels(data: Any) -> tuple[list[str], np.ndarray]:
    if data is None:
        return [], np.zeros(0)
    examples = validation_examples(data)
    return as_strings(examples), np.concatenate(
        [c["label"] for c in examples.chunks.as_numpy_iterator()]
    )


def _joint_labels(
    own: Labels,
    teacher: Teacher,
    renamed: Sequence[Label] | None,
    given: Sequence[np.ndarray],
) -> tuple[Labels, list[int]]:
    """Returns the student's labels, and the column of each of the teacher's, ignoring case."""
    theirs = list(teacher.labels if renamed is None else renamed)
    if len(theirs) != len(teacher.labels):
        raise InputError(f"The teacher has the labels {teacher.labels}. Give a name for each.")
    listed = [part for part in given if len(part) and part.ndim == 1]
    found = {label for part in listed for row in set(to_python(part)) for label in as_set(row)}
    ours = {label_name(x).casefold(): x for x in (*sorted(found, key=str), *own.values)}
    if ours and ours.keys().isdisjoint(label_name(label).casefold() for label in theirs):
        raise InputError(
            f"The teacher's labels {theirs[:20]} are none of {list(ours.values())[:20]}. Name "
            "them in their order with teacher_labels (--teacher-labels)."
        )
    theirs = [ours.get(label_name(label).casefold(), label) for label in theirs]
    values = {label_name(x): x for x in (*own.values, *theirs, *sorted(found, key=str))}
    multi = own.multi or teacher.multi_label or any(map(are_sets, listed))
    labels = Labels(values.values(), multi)
    return labels, [labels.column(label) for label in Labels(theirs).values]


def _distributions(labels: Labels, given: np.ndarray) -> np.ndarray:
    if not len(given):
        return np.zeros((0, len(labels)), np.float32)
    targets = as_targets(labels, given)
    rows = targets if targets.ndim > 1 else targets[:, None] == np.arange(len(labels))
    return rows.astype(np.float32)


def _softened(probabilities: np.ndarray, temperature: float, multi_label: bool) -> np.ndarray:
    if multi_label:
        return special.expit(special.logit(probabilities) / temperature)
    powers = probabilities ** (1 / temperature)
    return powers / powers.sum(1, keepdims=True)
