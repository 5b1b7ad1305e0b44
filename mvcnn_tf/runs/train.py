"""A training run: read the files, fit, tune the threshold, report, and write the folder."""

import base64
import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

import keras
import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.scoring.answers import Answers, overlap_notice
from mvcnn_tf.classifier import TextClassifier
from mvcnn_tf.datasets.examples import as_strings
from mvcnn_tf.datasets.official import mark_fixed
from mvcnn_tf.evaluation.baseline_job import Baseline, baseline_beside
from mvcnn_tf.evaluation.coverage import point_at
from mvcnn_tf.evaluation.cross_validation import cross_validate
from mvcnn_tf.evaluation.interface import Classifier
from mvcnn_tf.evaluation.relabelled import Relabelled
from mvcnn_tf.evaluation.report import report_on
from mvcnn_tf.evaluation.scores import answer, judged, spooled_rows, unseen_answers
from mvcnn_tf.evaluation.tuning import Goal, Tuning
from mvcnn_tf.runs.folder import RunFolder, writes_here
from mvcnn_tf.runs.origins import Asked
from mvcnn_tf.runs.reading import Reader
from mvcnn_tf.runs.run import Run, data_fingerprint, finish, finished_run, fit_verbosity, say
from mvcnn_tf.runs.settings import TrainSettings
from mvcnn_tf.runs.splits import Plan, RunData, Split, check_classes, plan_for, read_data

logger = logging.getLogger(__name__)

_RECORDED_TYPES = {"marks": "?", "folds": "u1", "out_of_fold": "<f4"}
_FACTS_OF_TRAINING = (
    "data_fingerprint",
    "teacher",
    "unlabelled_texts",
    "cross_validation",
    "validation_overlap",
)


def train(
    build: Callable[[], TextClassifier], reader: Reader, folder: RunFolder, settings: TrainSettings
) -> Run:
    """Trains a model from `build`, and writes it to `folder` with its scores and exports."""
    verbose = settings.verbose
    with folder.claimed(settings.files), contextlib.ExitStack() as jobs:
        # Read
        model = build()
        data = read_data(reader, settings, model)
        given = data.validation and data.validation.rows
        fingerprint = data_fingerprint(data.train.rows, given, data.unlabelled)
        if finished := finished_run(folder, fingerprint, verbose):
            if settings.precision in (None, finished.metrics.get("wanted_precision")):
                return finished
            return _tuned_again(finished, data, folder, settings)
        check_classes(model, data)
        asked = _asked(settings, data, fingerprint)
        facts: dict[str, Any] = {"data_fingerprint": fingerprint}
        if data.unlabelled is not None:
            facts |= {"teacher": settings.teacher, "unlabelled_texts": len(data.unlabelled)}

        # Split
        plan = plan_for(data, model, folder.rules())
        train, validation = plan.apply(data)
        if validation is None:
            say("Too few new texts to hold any out, so there is no validation score.", verbose)
        if data.validation is not None and not (plan.marks.all() and not plan.uses_own_rows):
            used = 0 if plan.uses_own_rows else int(plan.marks.sum())
            facts["validation_overlap"] = len(data.validation.rows) - used
        scored = _by_name(validation=validation, test=data.test)
        previous = _answers_before(model, data, scored)
        _set_goal(model, settings, has_validation=validation is not None)
        _relabel(model, data)

        # Fit, which also tunes the threshold, while another process trains the baseline
        baseline = jobs.enter_context(_baseline(train, scored, plan))
        say(f"Training {model.name} on {len(train.rows):,} texts.", verbose)
        history = model.fit(
            mark_fixed(train.rows),
            validation_data=validation.rows if validation and plan.folds is None else None,
            folds=plan.folds,
            verbose=fit_verbosity(verbose),
            **_fit_options(settings, data, data.test),
            **folder.start_training(),
        )
        if settings.folds:
            say(f"Cross-validating in {settings.folds} folds.", verbose)
            facts["cross_validation"] = _cross_validate(build, data, settings)
        if not writes_here():
            return Run(folder.path, {}, model)

        # Score, report and write
        say("Scoring, beside a TF-IDF baseline.", verbose)
        answers = _answers(model, scored, history, verbose)
        facts |= _facts_of_scoring(model, answers, plan, history, verbose)
        before = {name: _on_rows_of(answers[name], old).scores() for name, old in previous.items()}
        report = report_on(model, answers, baseline, history.history, before)
        return finish(folder, model, report, facts, reader.remembered, asked, verbose)


def _tuned_again(run: Run, data: RunData, folder: RunFolder, settings: TrainSettings) -> Run:
    """Tunes a finished run for another precision, from the answers that it recorded."""
    record, model, verbose = run.metrics, run.model, settings.verbose
    if "validation_rows" not in record:
        raise InputError(
            f"{run.folder} holds a finished run that was not tuned for this --precision. Train it "
            "again with --overwrite in place of --resume."
        )
    plan, history = _recalled(record["validation_rows"], len(model.labels))
    train, validation = plan.apply(data)
    assert validation is not None and settings.precision is not None
    scored = _by_name(validation=validation, test=data.test)
    with _baseline(train, scored, plan) as baseline:
        own_texts = [*as_strings(train.rows), *(data.unlabelled or ())]
        goal = Goal(settings.precision, settings.answer_unfamiliar)
        unseen = unseen_answers(model, validation.rows, notice=False, fitted=history)
        history.tuning = model.tune_on_answers(unseen, goal, own_texts, verbose)
        answers = _answers(model, scored, history, verbose)
        facts = {name: record[name] for name in _FACTS_OF_TRAINING if name in record}
        facts |= _facts_of_scoring(model, answers, plan, history, verbose)
        facts["validation_rows"] = record["validation_rows"]
        report = report_on(model, answers, baseline, record["history"], record.get("previous", {}))
    asked = _asked(settings, data, record["data_fingerprint"])
    return finish(folder, model, report, facts, record["reading"], asked, verbose)


def _asked(settings: TrainSettings, data: RunData, fingerprint: str) -> Asked:
    inputs = [("train", settings.data), *(("add", file) for file in settings.add)]
    inputs += [(role, getattr(settings, role)) for role in ("validation", "test", "unlabelled")]
    flags = {name: getattr(settings, name) for name in ("epochs", "class_weight", "teacher")}
    flags["label_map"] = data.label_map.new_names
    return Asked.of(inputs, len(data.train.rows), fingerprint, **flags)


def _by_name(**splits: Split | None) -> dict[str, Split]:
    return {name: split for name, split in splits.items() if split is not None}


# Before the fit


def _answers_before(
    model: TextClassifier, data: RunData, scored: Mapping[str, Split]
) -> dict[str, Answers]:
    """Returns those of the model that is trained on, unless too few of its classes are left."""
    if not model.trainer.fits or len(set(map(data.label_map.of, model.labels)) - {""}) < 2:
        return {}
    old = cast(Classifier, Relabelled(model, data.label_map))
    return {name: answer(old, split.rows, notice=False) for name, split in scored.items()}


def _set_goal(model: TextClassifier, settings: TrainSettings, has_validation: bool) -> None:
    """Without --precision, a model keeps the goal that it came with."""
    if settings.precision is None:
        return
    goal = Goal(settings.precision, settings.answer_unfamiliar)
    if goal == model.goal:
        return
    if not has_validation:
        raise InputError(
            "There are too few new texts to support any --precision. Label more, or leave it out."
        )
    model.abstain_below = None  # which was tuned for another
    model.goal = goal


def _relabel(model: TextClassifier, data: RunData) -> None:
    if data.label_map and model.labels:
        padding = sorted(data.train.label_names())
        model.trainer.merge_classes(*data.label_map.columns(model.network.labels, padding))


@contextlib.contextmanager
def _baseline(
    train: Split, scored: Mapping[str, Split], plan: Plan
) -> Iterator[Callable[[], Baseline]]:
    """Yields a function that waits for it. Of several workers, only the chief has any to score."""
    splits = {
        name: (spooled_rows(split.rows)[0], plan.folds if name == "validation" else None)
        for name, split in (scored.items() if writes_here() else ())
    }
    with baseline_beside(train.rows, splits) as job:
        yield job.result


def _fit_options(settings: TrainSettings, data: RunData, *excluded: Split | None) -> dict[str, Any]:
    """No unlabelled text is learned from if it is also among the `excluded` rows."""
    options = {"epochs": settings.epochs, "keep_best": True, "class_weight": settings.class_weight}
    if data.unlabelled is None:
        return options
    exclude = [text for split in excluded if split for text in as_strings(split.rows)]
    teaching = {"unlabelled": data.unlabelled, "teacher": settings.teacher, "exclude": exclude}
    return options | teaching


# After the fit


def _cross_validate(
    build: Callable[[], TextClassifier], data: RunData, settings: TrainSettings
) -> Any:
    def untuned() -> TextClassifier:
        model = build()
        model.abstain_below = None
        _relabel(model, data)
        return model

    assert settings.folds is not None
    options = _fit_options(settings, data, data.train, data.test)
    return cross_validate(untuned, data.train.rows, settings.folds, groups=data.groups, **options)


def _answers(
    model: TextClassifier, scored: Mapping[str, Split], history: Any, verbose: bool
) -> dict[str, Answers]:
    """Returns each split's answers, as the model judges them, without rows that it trained on."""
    answers, tuning = {}, getattr(history, "tuning", None)
    for name, split in scored.items():
        fitted = history if name == "validation" else None
        own = unseen_answers(model, split.rows, fitted=fitted, place=split.place)
        if fitted and tuning and tuning.answers and len(tuning.answers.texts) == len(own.texts):
            # Tuning judged each text as if the model did not know it.
            answers[name] = dataclasses.replace(tuning.answers, place=own.place)
        else:
            answers[name] = judged(model, own)
        if own.folds is not None:
            note = "The validation score is out of fold: from models that did not train on the row."
            say(note, verbose)
        if own.overlap:
            logger.warning(overlap_notice(own, f"the {name}"))
    return answers


def _on_rows_of(new: Answers, old: Answers) -> Answers:
    if new.rows is None:
        return old
    return old.without(~np.isin(np.arange(len(old.texts)), new.rows))


def _facts_of_scoring(
    model: TextClassifier, answers: Mapping[str, Answers], plan: Plan, history: Any, verbose: bool
) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if (test := answers.get("test")) is not None and test.overlap:
        facts["test_overlap"] = test.overlap
    if (validation := answers.get("validation")) is not None:
        present = {name for names in validation.truth for name in names}
        facts["unscored_classes"] = [name for name in validation.names if name not in present]
    tuning: Tuning | None = getattr(history, "tuning", None)
    if tuning is None:
        return facts

    facts |= {
        "wanted_precision": model.goal and model.goal.precision,
        "assured_precision": model.goal.precision
        if model.goal and tuning.status == "tuned"
        else None,
        "abstain_below": model.abstain_below,
        "tuning": tuning.status,
    }
    if tuning.status == "unsupported" and tuning.choice:
        facts["supported_precision"] = tuning.choice.promised
        facts["validation_rows"] = _recorded(plan, history)
    elif test is not None:
        point = point_at(tuning.abstention.below, test.confidence(), test.is_right())
        say(
            f"It answers {point.coverage:.1%} of the test texts, with a precision of "
            f"{point.precision:.3f}.",
            verbose,
        )
    return facts


def _recorded(plan: Plan, history: Any) -> dict[str, Any]:
    """Returns what it takes to tune again without training, for `metrics.json`."""
    arrays = {"marks": plan.marks}
    if plan.folds is not None:
        arrays = {"marks": history.unseen, "folds": plan.folds, "out_of_fold": history.out_of_fold}
    encoded = {
        name: base64.b64encode(array.astype(_RECORDED_TYPES[name]).tobytes()).decode()
        for name, array in arrays.items()
    }
    return {"uses_own_rows": plan.uses_own_rows, **encoded}


def _recalled(record: Mapping[str, Any], classes: int) -> tuple[Plan, keras.callbacks.History]:
    arrays = {
        name: np.frombuffer(base64.b64decode(record[name]), kind)
        for name, kind in _RECORDED_TYPES.items()
        if name in record
    }
    history = keras.callbacks.History()
    if "folds" in arrays:
        history.unseen, history.folds = arrays["marks"], arrays["folds"]
        history.out_of_fold = arrays["out_of_fold"].reshape(-1, classes)
    return Plan(record["uses_own_rows"], arrays["marks"], arrays.get("folds")), history
