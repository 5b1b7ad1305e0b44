"""A run that trains on a teacher's probabilities."""

from collections.abc import Callable
from typing import Any

from mvcnn_tf import datasets
from mvcnn_tf.classifier import TextClassifier
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.split import split_by, texts_and_labels
from mvcnn_tf.evaluation.report import make_report
from mvcnn_tf.evaluation.scores import judged, unseen_answers
from mvcnn_tf.runs.folder import RunFolder
from mvcnn_tf.runs.origins import Asked
from mvcnn_tf.runs.reading import Reader
from mvcnn_tf.runs.run import Run, data_fingerprint, finish, finished_run, fit_verbosity, say
from mvcnn_tf.training.data import plan_validation


def distill(
    build: Callable[[], TextClassifier],
    reader: Reader,
    folder: RunFolder,
    data: str,
    teacher: str,
    open_teacher: Callable[[str], Any],
    *,
    labelled: str | None,
    validation: str | None,
    test: str | None,
    **options: Any,
) -> Run:
    """Does what `mvcnn distill` does. The `options` are those of `TextClassifier.distill`."""
    with folder.claimed((data, labelled, validation, test), teacher):
        model, texts = build(), reader.texts(data)
        train = validation_rows = test_rows = None
        if labelled:
            given = reader.load(labelled, model.labels)
            train, validation_rows, test_rows = given.train, given.validation, given.test
        elif data in datasets.NAMES:
            given = reader.load(data)
            validation_rows, test_rows = given.validation, given.test
        if validation:
            validation_rows = reader.load_split(validation, "validation", model.labels)
        if test:
            test_rows = reader.load_split(test, "test", model.labels)
        fingerprint = data_fingerprint(texts, train, validation_rows)
        if finished := finished_run(folder, fingerprint, verbose=True):
            return finished
        inputs = {"texts": data, "train": labelled, "validation": validation, "test": test}
        asked = Asked.of(inputs.items(), len(texts), fingerprint, teacher=teacher, **options)
        if validation_rows is None and train is not None:
            held_out = plan_validation(
                *texts_and_labels(as_examples(train)), folder.rules()
            ).held_out
            if held_out.any():
                train, validation_rows = split_by(train, held_out)

        history = model.distill(
            texts,
            open_teacher(teacher),
            labelled=train,
            validation_data=validation_rows,
            exclude=test_rows,
            verbose=fit_verbosity(True),
            **options,
            **folder.start_training(),
        )
        parts = {"validation": validation_rows, "test": test_rows}
        answers = {
            name: judged(model, unseen_answers(model, rows))
            for name, rows in parts.items()
            if rows is not None
        }
        report = make_report(model, train, answers, history, {})
        if validation_rows is None and history.kept_epoch is not None:
            share = history.history["val_accuracy"][history.kept_epoch]
            say(f"With no true labels to check, it agrees with its teacher on {share:.1%}.", True)
        facts = {"teacher": teacher, "data_fingerprint": fingerprint}
        return finish(folder, model, report, facts, reader.remembered, asked, verbose=True)
