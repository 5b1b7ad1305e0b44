"""`mvcnn distill`."""

from argparse import Namespace
from typing import TextIO

from mvcnn_cli import inputs, output_checks, resuming, run_folder, training_run
from mvcnn_cli.reading import Reader
from mvcnn_tf import datasets
from mvcnn_tf.datasets.split import split_validation
from mvcnn_tf.evaluation.report import make_report


def run(arguments: Namespace, results: TextIO) -> None:
    with run_folder.claimed(arguments.out):
        if run_folder.writes_here():
            output_checks.check_run_folder(arguments)
        _distill(arguments, results)


def _distill(arguments: Namespace, results: TextIO) -> None:
    model, reader = inputs.build_model(arguments, freeze=arguments.freeze), Reader(arguments)
    texts = reader.texts(arguments.data)
    labelled = validation = test = None
    if arguments.labelled:
        data = reader.load(arguments.labelled, model.labels)
        labelled, validation, test = data.train, data.validation, data.test
    elif arguments.data in datasets.NAMES:
        data = reader.load(arguments.data)
        validation, test = data.validation, data.test
    if arguments.validation:
        validation = reader.load_split(arguments.validation, "validation", model.labels)
    if arguments.test:
        test = reader.load_split(arguments.test, "test", model.labels)
    facts = {
        "teacher": arguments.teacher,
        "data_fingerprint": training_run.fingerprint(texts, labelled, validation),
    }
    if training_run.is_finished(arguments, facts["data_fingerprint"]):
        return
    if validation is None and labelled is not None:
        labelled, validation = split_validation(labelled)

    model, teacher = resuming.model_to_train(arguments, model), arguments.teacher
    history = model.distill(
        texts,
        inputs.open_model(teacher) if inputs.is_named(teacher) else teacher,
        labelled=labelled,
        augment=arguments.augment,
        temperature=arguments.temperature,
        teacher_labels=arguments.teacher_labels,
        validation_data=validation,
        exclude=test,
        **training_run.fit_options(arguments),
    )
    splits = training_run.scored_splits(validation=validation, test=test)
    report = make_report(model, labelled, splits, history.history, {})
    if validation is None and model.trainer.kept_epoch is not None:
        agreement = history.history["val_accuracy"][model.trainer.kept_epoch]
        print(f"With no true labels to check, it agrees with its teacher on {agreement:.1%}.")
    training_run.finish(arguments, reader, model, report, facts, results)
