"""A training run: read the files, fit, tune the threshold, report, and write the folder."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import as_set
from mvcnn_tf.classifier import TextClassifier
from mvcnn_tf.datasets.examples import as_examples, as_strings
from mvcnn_tf.datasets.files.places import Place, Places
from mvcnn_tf.datasets.split import shared_texts, split_by, texts_and_labels
from mvcnn_tf.evaluation import tuning
from mvcnn_tf.evaluation.baseline_job import baseline_beside
from mvcnn_tf.evaluation.coverage import point_at
from mvcnn_tf.evaluation.cross_validation import cross_validate
from mvcnn_tf.evaluation.report import report_on, scores_before
from mvcnn_tf.evaluation.scores import Answers, answer, judged, spooled_rows
from mvcnn_tf.runs.folder import RunFolder, writes_here
from mvcnn_tf.runs.reading import Reader
from mvcnn_tf.runs.run import Run, data_fingerprint, finish, finished_run, fit_verbosity, say
from mvcnn_tf.training.data import ClassWeight, Rules, plan_validation

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainSettings:
    """The arguments of `zoo.train` that are not about the model, the folder or a file's format."""

    data: str
    add: Sequence[str] = ()
    validation: str | None = None
    test: str | None = None
    unlabelled: str | None = None  # "" is DATA's own rows without a label, and no more
    teacher: str | None = None
    epochs: int | None = None
    class_weight: ClassWeight = None
    folds: int | None = None
    precision: float | None = None
    answer_unfamiliar: bool = False
    verbose: bool = True

    def __post_init__(self) -> None:
        if self.teacher is not None:
            from mvcnn_tf.training.teaching.sentence_encoder import check_teacher  # slow to import

            check_teacher(self.teacher)
        if self.precision is not None:
            tuning.checked_precision(self.precision)
        elif self.answer_unfamiliar:
            raise InputError("--answer-unfamiliar goes with --precision.")

    @property
    def files(self) -> list[str | None]:
        return [self.data, *self.add, self.validation, self.test, self.unlabelled]


@dataclass(frozen=True)
class _Split:
    """Labelled rows. `place` says where each stands in the user's files, if that is known."""

    rows: tf.data.Dataset
    place: Callable[[int], Place] | None


@dataclass(frozen=True)
class _Data:
    """What a run has read. `scored` has the validation and test splits that there are."""

    train: _Split
    scored: dict[str, _Split]
    unlabelled: list[str] | None

    def rows(self, split: str) -> tf.data.Dataset | None:
        return self.scored[split].rows if split in self.scored else None


def train(
    build: Callable[[], TextClassifier], reader: Reader, folder: RunFolder, settings: TrainSettings
) -> Run:
    """Trains a model from `build`, and writes it to `folder` with its scores and exports."""
    verbose = settings.verbose
    with folder.claimed(settings.files), contextlib.ExitStack() as jobs:
        # Read
        model = build()
        given = _read(reader, settings, model.labels)
        fingerprint = data_fingerprint(given.train.rows, given.rows("validation"), given.unlabelled)
        if finished := finished_run(folder, fingerprint, verbose):
            _check_tuned_for(finished, settings.precision)
            return finished
        facts = {"data_fingerprint": fingerprint, **_facts_of(given, settings)}

        # Split
        data, folds = _with_validation(given, folder.rules(), verbose)
        if settings.precision is not None and "validation" not in data.scored:
            raise InputError(
                "There are too few texts to support any --precision. Label more, or leave it out."
            )
        scored_rows = {name: split.rows for name, split in data.scored.items()}
        previous = scores_before(model, scored_rows) if model.trainer.fits else {}

        # Fit, while another process trains the baseline
        if writes_here():
            texts = {name: spooled_rows(rows)[0] for name, rows in scored_rows.items()}
            splits = {
                name: (x, folds if name == "validation" else None) for name, x in texts.items()
            }
            baseline = jobs.enter_context(baseline_beside(data.train.rows, splits))
        say(f"Training {model.name} on {len(data.train.rows):,} texts.", verbose)
        history = model.fit(
            data.train.rows,
            validation_data=data.rows("validation") if folds is None else None,
            folds=folds,
            verbose=fit_verbosity(verbose),
            **_fit_options(settings, data, data.rows("test")),
            **folder.start_training(),
        )
        if settings.folds:
            say(f"Cross-validating in {settings.folds} folds.", verbose)
            rows = given.train.rows
            options = _fit_options(settings, data, rows, data.rows("test"))
            facts["cross_validation"] = cross_validate(build, rows, settings.folds, **options)
        if not writes_here():
            return Run(folder.path, {}, model)

        # Score, and tune the threshold
        say("Scoring, beside a TF-IDF baseline.", verbose)
        if folds is not None:
            note = "The validation score is out of fold: from models that did not train on the row."
            say(note, verbose)
        answers = {}
        for name, split in data.scored.items():
            found = answer(model, split.rows, fitted=history if name == "validation" else None)
            answers[name] = dataclasses.replace(found, place=split.place)
        if settings.precision is not None:
            answers, tuned = _tune(model, answers, settings)
            facts |= tuned

        # Report and write
        report = report_on(model, answers, baseline.result, history.history, previous)
        return finish(folder, model, report, facts, reader.remembered, verbose)


def _read(reader: Reader, settings: TrainSettings, labels: Sequence[Any]) -> _Data:
    teaches = settings.unlabelled is not None or settings.teacher is not None
    loaded = reader.load(settings.data, labels, teaches, settings.add)
    unlabelled = as_strings(loaded.unlabelled) if teaches else None
    if unlabelled is not None and settings.unlabelled:
        if not (more := reader.unlabelled_texts(settings.unlabelled)):
            raise InputError(f"{settings.unlabelled} holds no text.")
        unlabelled += more

    if settings.validation or settings.test:
        own = {label for row in set(spooled_rows(loaded.train)[1]) for label in as_set(row)}
        labels = [*labels, *own]
    scored = {}
    for name, file in (("validation", settings.validation), ("test", settings.test)):
        if file:
            scored[name] = _split(*reader.load_placed_split(file, name, labels))
        elif (rows := getattr(loaded, name)) is not None:
            scored[name] = _split(rows, loaded.places.get(name))
    return _Data(_split(loaded.train, loaded.places.get("train")), scored, unlabelled)


def _split(rows: tf.data.Dataset, places: Places | None) -> _Split:
    return _Split(rows, places.__getitem__ if places else None)


def _check_tuned_for(finished: Run, precision: float | None) -> None:
    if precision not in (None, finished.metrics.get("wanted_precision")):
        raise InputError(
            f"{finished.folder} holds a finished run that was not tuned for this --precision. "
            "Train it again with --overwrite in place of --resume."
        )


def _facts_of(data: _Data, settings: TrainSettings) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if data.unlabelled is not None:
        facts |= {"teacher": settings.teacher, "unlabelled_texts": len(data.unlabelled)}
    for name, split in data.scored.items():
        if shared := shared_texts(data.train.rows, split.rows):
            facts[f"{name}_overlap"] = shared
            overlap = f"Overlap: {shared:,} {name} texts are also in the training data."
            say(overlap, settings.verbose)
    return facts


def _with_validation(data: _Data, rules: Rules, verbose: bool) -> tuple[_Data, np.ndarray | None]:
    """Finds validation rows if there are none. With folds, they are the training rows."""
    if "validation" in data.scored:
        return data, None
    train, place = data.train, data.train.place
    plan = plan_validation(*texts_and_labels(as_examples(train.rows)), rules, if_few="folds")
    if plan.folds is not None:
        return dataclasses.replace(data, scored={"validation": train, **data.scored}), plan.folds
    if not plan.held_out.any():
        say("Too few texts to hold any out, so there is no validation score.", verbose)
        return data, None
    rest, held = split_by(train.rows, plan.held_out)
    numbers = np.flatnonzero(plan.held_out)
    validation = _Split(held, (lambda row: place(numbers[row])) if place else None)
    scored = {"validation": validation, **data.scored}
    return _Data(_Split(rest, None), scored, data.unlabelled), None


def _fit_options(
    settings: TrainSettings, data: _Data, *excluded: tf.data.Dataset | None
) -> dict[str, Any]:
    """No unlabelled text is learned from if it is also among the `excluded` rows."""
    options = {"epochs": settings.epochs, "keep_best": True, "class_weight": settings.class_weight}
    if data.unlabelled is None:
        return options
    exclude = [text for rows in excluded for text in as_strings(rows)]
    teaching = {"unlabelled": data.unlabelled, "teacher": settings.teacher, "exclude": exclude}
    return options | teaching


def _tune(
    model: TextClassifier, answers: dict[str, Answers], settings: TrainSettings
) -> tuple[dict[str, Answers], dict[str, Any]]:
    """Tunes on the validation answers. Returns all as the model now judges them, and the facts."""
    assert settings.precision is not None
    try:
        choice, validation = model.tune_on_answers(
            answers["validation"], settings.precision, settings.answer_unfamiliar
        )
    except InputError as error:  # The trained model is still worth keeping.
        logger.warning("%s The model has no threshold, and answers every text.", error)
        return answers, {"wanted_precision": settings.precision, "abstain_below": None}
    if choice.is_supported:
        say(choice.account(), settings.verbose)
    else:
        logger.warning(choice.account())
    facts = {
        "wanted_precision": choice.wanted,
        "assured_precision": choice.promised,
        "abstain_below": model.abstain_below,
    }
    others = {name: judged(model, x) for name, x in answers.items() if name != "validation"}
    if (test := others.get("test")) is not None:
        point = point_at(choice.point.threshold, test.confidence(), test.is_right())
        say(
            f"It answers {point.coverage:.1%} of the test texts, with a precision of "
            f"{point.precision:.3f}.",
            settings.verbose,
        )
    return {"validation": validation, **others}, facts
