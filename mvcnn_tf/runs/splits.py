"""The rows of a training run: read from the user's files, relabelled, and split."""

import itertools
import logging
import shlex
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.places import Place, Places
from mvcnn_runtime.label_map import LabelMap
from mvcnn_runtime.labels import as_set, label_name
from mvcnn_tf.classifier import TextClassifier
from mvcnn_tf.datasets.duplicates import duplicate_keys
from mvcnn_tf.datasets.examples import as_examples, as_strings, to_python
from mvcnn_tf.datasets.official import is_official
from mvcnn_tf.datasets.split import split_by, texts_and_labels
from mvcnn_tf.runs.reading import Reader
from mvcnn_tf.runs.settings import TrainSettings
from mvcnn_tf.training.data import Rules, plan_validation

logger = logging.getLogger(__name__)

_MOST_LABELS_NAMED = 20


@dataclass(frozen=True)
class Split:
    """Labelled rows. `place` says where each stands in the user's files, if that is known."""

    rows: tf.data.Dataset
    place: Callable[[int], Place] | None

    def only(self, marks: np.ndarray) -> "Split":
        return self if marks.all() else self.kept(split_by(self.rows, marks)[1], marks)

    def kept(self, rows: tf.data.Dataset, marks: np.ndarray) -> "Split":
        """Returns `rows`, which stand for those of this split that `marks` marks."""
        place, numbers = self.place, np.flatnonzero(marks)
        return Split(rows, (lambda row: place(numbers[row])) if place else None)

    def label_names(self) -> set[str]:
        labels = set(to_python(texts_and_labels(as_examples(self.rows))[1]))
        return {label_name(label) for row in labels for label in as_set(row)}


@dataclass(frozen=True)
class RunData:
    """What a run has read. `groups` and `times` have a number for each training row."""

    train: Split
    validation: Split | None
    test: Split | None
    unlabelled: list[str] | None
    label_map: LabelMap
    groups: np.ndarray | None
    times: np.ndarray | None


@dataclass(frozen=True)
class Plan:
    """Which rows validate.

    Attributes:
        uses_own_rows: Whether they are among the training rows, and not the validation data.
        marks: Marks them there.
        folds: Each training row's fold, if all are trained on and the marked ones scored in turn.
    """

    uses_own_rows: bool
    marks: np.ndarray
    folds: np.ndarray | None = None

    def apply(self, data: RunData) -> tuple[Split, Split | None]:
        """Returns the rows to train on, and those to answer for validation."""
        if self.folds is not None:
            return data.train, data.train
        if not self.uses_own_rows and data.validation is not None:
            return data.train, data.validation.only(self.marks)
        validation = data.train.only(self.marks) if self.marks.any() else None
        return data.train.only(~self.marks), validation


def read_data(reader: Reader, settings: TrainSettings, model: TextClassifier) -> RunData:
    teaches = settings.unlabelled is not None or settings.teacher is not None
    loaded = reader.load(settings.data, model.labels, teaches, settings.add)
    unlabelled = as_strings(loaded.unlabelled) if teaches else None
    if unlabelled is not None and settings.unlabelled:
        if not (more := reader.unlabelled_texts(settings.unlabelled)):
            raise InputError(f"{settings.unlabelled} holds no text.")
        unlabelled += more

    splits = {"train": _split(loaded.train, loaded.places.get("train"))}
    known = list(model.labels)
    if settings.validation or settings.test or settings.label_map:
        known += sorted(splits["train"].label_names())
    for name, file in (("validation", settings.validation), ("test", settings.test)):
        if file:
            splits[name] = _split(*reader.load_placed_split(file, name, known))
        elif (rows := getattr(loaded, name)) is not None:
            splits[name] = _split(rows, loaded.places.get(name))
    if "validation" in splits and reader.given["time_column"] is not None:
        raise InputError(
            "--time-column chooses the validation rows, but there is validation data already. "
            "Give one or the other."
        )

    for split in splits.values() if settings.label_map else ():
        known += split.label_names()
    label_map, kept = LabelMap(settings.label_map, known), {}
    for name, split in splits.items():
        rows, kept[name] = _relabelled(label_map, split.rows, name)
        splits[name] = split.kept(rows, kept[name])
    _check_labels_meet(splits, [label_map.of(x) for x in model.labels], model.multi_label)
    groups, times = (None if x is None else x[kept["train"]] for x in (loaded.groups, loaded.times))
    scored = (splits.get("validation"), splits.get("test"))
    return RunData(splits["train"], *scored, unlabelled, label_map, groups, times)


def _split(rows: tf.data.Dataset, places: Places | None) -> Split:
    return Split(rows, places.__getitem__ if places else None)


def _relabelled(
    label_map: LabelMap, rows: tf.data.Dataset, name: str
) -> tuple[tf.data.Dataset, np.ndarray]:
    """Returns the rows of `datasets.load` with their new labels, and which of them are kept."""
    kept = np.ones(len(rows), bool)
    if not label_map:
        return rows, kept
    old, new = list(label_map.new_names), tf.constant(list(label_map.new_names.values()))

    def renamed(labels: tf.Tensor) -> tf.Tensor:
        matches = tf.equal(labels[..., None], old)
        chosen = tf.gather(new, tf.argmax(tf.cast(matches, tf.int32), -1))
        return tf.where(tf.reduce_any(matches, -1), chosen, labels)

    if rows.element_spec[1].shape.rank:  # A row keeps its other labels, or has none.

        def listed(labels: tf.Tensor) -> tf.Tensor:
            distinct = tf.unique(renamed(labels)).y
            return tf.boolean_mask(distinct, distinct != "")

        return rows.map(lambda text, labels, *rest: (text, listed(labels), *rest)), kept
    rows = rows.map(lambda text, label, *rest: (text, renamed(label), *rest))
    kept = np.concatenate([chunk[1] != b"" for chunk in rows.batch(4096).as_numpy_iterator()])
    label_map.check_kept(kept, name)
    return rows if kept.all() else split_by(rows, kept)[1], kept


def _check_labels_meet(splits: dict[str, Split], models_own: list[str], multi_label: bool) -> None:
    """Refuses, before training, a split that could not be scored after it."""
    if len(splits) == 1:
        return
    train, *others = splits.items()
    known = {name.casefold() for name in (*train[1].label_names(), *models_own)}
    multi_label |= bool(train[1].rows.element_spec[1].shape.rank)
    for name, split in others:
        found = split.label_names()
        if found and known.isdisjoint(map(str.casefold, found)):
            raise InputError(
                f"The {name} data's labels, such as {sorted(found)[:5]}, are none of the training "
                f"data's, such as {sorted(known)[:5]}. Check --label-column, or use --label-map."
            )
        if split.rows.element_spec[1].shape.rank and not multi_label:
            raise InputError(
                f"The {name} data has lists of labels, but the training data has one for each text."
            )


def check_classes(model: TextClassifier, data: RunData) -> None:
    """Refuses data that lacks old classes and brings new ones, as it would after a renaming."""
    if not model.labels or not model.trainer.fits:
        return
    label_map, present = data.label_map, data.train.label_names()
    unmapped = [x for x in map(label_name, model.labels) if x not in label_map.new_names]
    lacking = [name for name in unmapped if name not in present]
    new = sorted(present - set(map(label_map.of, model.labels)))
    if lacking and new:
        drop = shlex.join(f"--label-map={name}=" for name in lacking[:_MOST_LABELS_NAMED])
        raise InputError(
            f"The data has no rows of the model's classes {lacking[:_MOST_LABELS_NAMED]}, and has "
            f"the new ones {new[:_MOST_LABELS_NAMED]}. Say what became of each old class: "
            "--label-map OLD=NEW renames or merges it, OLD= drops it, and OLD=OLD keeps it. To "
            f"drop them all, add: {drop}"
        )


def plan_for(data: RunData, model: TextClassifier, rules: Rules) -> Plan:
    """Chooses rows that the model will not have been trained on, now or before."""
    texts, labels = texts_and_labels(as_examples(data.train.rows))
    if (given := data.validation) is not None:
        usable = np.ones(len(given.rows), bool)
        if not (is_official(given.rows) or rules.splits_by_text):
            keys = duplicate_keys(itertools.chain(texts, as_strings(given.rows)))
            usable = ~np.isin(keys[len(texts) :], keys[: len(texts)])
            usable &= ~model.was_trained_on(given.rows)
        if not usable.all():
            rest = f"The other {usable.sum():,} validate." if usable.any() else "None is used."
            logger.warning(
                "Overlap: %s validation texts, or near-duplicates of them, are trained on. %s",
                *(f"{(~usable).sum():,}", rest),
            )
        if usable.any():
            return Plan(uses_own_rows=False, marks=usable)

    seen = model.was_trained_on(data.train.rows) if model.trainer.fits else None
    columns = {"seen": seen, "groups": data.groups, "times": data.times}
    plan = plan_validation(texts, labels, rules, "folds", **columns)
    return Plan(True, plan.held_out, plan.folds)
