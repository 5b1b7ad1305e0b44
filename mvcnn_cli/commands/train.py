"""`mvcnn train`."""

from argparse import Namespace
from typing import Any, TextIO

from mvcnn_cli import (
    abstaining,
    inputs,
    output_checks,
    resuming,
    run_folder,
    teaching_flags,
    training_run,
    validating,
)
from mvcnn_cli.reading import Reader
from mvcnn_runtime.labels import as_set
from mvcnn_tf import InputError, TextClassifier, datasets
from mvcnn_tf.datasets.split import shared_texts
from mvcnn_tf.evaluation.cross_validation import cross_validate
from mvcnn_tf.evaluation.report import make_report, scores_before
from mvcnn_tf.evaluation.scores import spooled_rows
from mvcnn_tf.training.teaching.choosing import check_teacher


def run(arguments: Namespace, results: TextIO) -> None:
    with run_folder.claimed(arguments.out):
        if run_folder.writes_here():
            output_checks.check_run_folder(arguments)
        _train(arguments, results)


def _train(arguments: Namespace, results: TextIO) -> None:
    def build() -> TextClassifier:
        task = arguments.task or (arguments.data if arguments.data in datasets.NAMES else None)
        return inputs.build_model(arguments, task=task, freeze=arguments.freeze)

    check_teacher(arguments.teacher)
    class_weight, model = _class_weight(arguments.class_weight), build()
    reader = Reader(arguments, arguments.weights)
    data = reader.load(
        arguments.data, model.labels, teaching_flags.are_given(arguments), arguments.add
    )
    teaching = teaching_flags.fit_options(arguments, reader, data.unlabelled)
    train, validation, test = data.train, data.validation, data.test
    places: dict[str, Any] = dict(data.places)
    if arguments.test or arguments.validation:
        labels = [*model.labels, *{x for row in set(spooled_rows(train)[1]) for x in as_set(row)}]
        if arguments.test:
            test, places["test"] = reader.load_placed_split(arguments.test, "test", labels)
        if arguments.validation:
            given = reader.load_placed_split(arguments.validation, "validation", labels)
            validation, places["validation"] = given
    fingerprint = training_run.fingerprint(train, validation, teaching.get("unlabelled"))
    facts: dict[str, Any] = {"data_fingerprint": fingerprint}
    if teaching:
        facts |= {"teacher": arguments.teacher, "unlabelled_texts": len(teaching["unlabelled"])}
    if run_folder.as_the_chief_finds(lambda: training_run.is_finished(arguments, fingerprint)):
        return
    splits: dict[str, validating.Scored] = {}
    for name, rows in training_run.scored_splits(validation=validation, test=test).items():
        splits[name] = validating.scored(rows, places.get(name))
        if shared := shared_texts(train, rows):
            facts[f"{name}_overlap"] = shared
            print(f"Overlap: {shared:,} {name} texts are also in the training data.")

    folds = None
    if validation is None:
        train, own, folds = validating.plan(arguments, train, places.get("train"))
        splits = {"validation": own, **splits} if own else splits
        validation = own.rows if own and not folds else None
    rows_of = {name: part.rows for name, part in splits.items()}
    previous = scores_before(model, rows_of) if model.trainer.fits else {}
    abstaining.check(arguments, "validation" in splits)
    model = resuming.model_to_train(arguments, model)
    print(f"Training {model.name} on {len(train):,} texts.")
    options = training_run.fit_options(arguments) | teaching_flags.excluding(teaching, test)
    options |= {"validation_data": validation, "folds": folds, "class_weight": class_weight}
    history = model.fit(train, **options)
    if arguments.folds:
        print(f"Cross-validating in {arguments.folds} folds.")
        options = {"epochs": arguments.epochs, "keep_best": True, "class_weight": class_weight}
        options |= teaching_flags.excluding(teaching, data.train, test)
        facts["cross_validation"] = cross_validate(build, data.train, arguments.folds, **options)
    if not run_folder.writes_here():
        return
    print("Scoring, beside a TF-IDF baseline.")
    if folds:
        print("The validation score is out of fold: from models that did not train on the row.")
    answers = {
        name: part.answers(model, history if folds and name == "validation" else None)
        for name, part in splits.items()
    }
    answers, tuned = abstaining.tune(arguments, model, answers)
    facts |= tuned
    report = make_report(model, train, answers, history.history, previous)
    training_run.finish(arguments, reader, model, report, facts, results)


def _class_weight(given: list[str] | None) -> dict[str, float] | str | None:
    if given is None:
        return None
    if given == ["balanced"]:
        return "balanced"
    try:
        return {label: float(weight) for label, weight in (item.rsplit("=", 1) for item in given)}
    except ValueError:
        raise InputError(f"--class-weight takes 'balanced', or LABEL=W, not {given}.") from None
