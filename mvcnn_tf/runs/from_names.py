"""A run with no labelled text, which goes by the names of the classes."""

from collections.abc import Callable

from mvcnn_runtime.errors import InputError
from mvcnn_tf.classifier import TextClassifier
from mvcnn_tf.evaluation.report import make_report
from mvcnn_tf.evaluation.scores import judged, unseen_answers
from mvcnn_tf.runs.folder import RunFolder, writes_here
from mvcnn_tf.runs.origins import Asked
from mvcnn_tf.runs.reading import Reader
from mvcnn_tf.runs.run import Run, data_fingerprint, finish, finished_run, fit_verbosity
from mvcnn_tf.runs.settings import TrainSettings

_NEED_LABELS = ("add", "validation", "label_map", "folds", "precision")


def train_from_names(
    build: Callable[[], TextClassifier], reader: Reader, folder: RunFolder, settings: TrainSettings
) -> Run:
    """`build` gives a model with the classes. Only a `test` file gives it a score."""
    for name in _NEED_LABELS:
        if getattr(settings, name):
            raise InputError(f"--{name.replace('_', '-')} needs labelled texts. Give them as DATA.")
    if not settings.unlabelled:
        raise InputError("With no DATA, --classes needs texts to learn from: --unlabelled FILE.")
    with folder.claimed(settings.files):
        model, texts = build(), reader.unlabelled_texts(settings.unlabelled)
        if not texts:
            raise InputError(f"{settings.unlabelled} holds no text.")
        test = reader.load_split(settings.test, "test", model.labels) if settings.test else None
        classes = [f"{name}={words}" for name, words in model.trainer.descriptions.items()]
        fingerprint = data_fingerprint(classes, texts)
        if finished := finished_run(folder, fingerprint, settings.verbose):
            return finished
        inputs = [("unlabelled", settings.unlabelled), ("test", settings.test)]
        flags = {name: getattr(settings, name) for name in ("epochs", "class_weight", "teacher")}
        asked = Asked.of(inputs, 0, fingerprint, **flags)

        model.fit(
            unlabelled=texts,
            exclude=test,
            keep_best=True,
            verbose=fit_verbosity(settings.verbose) and "bar",  # An epoch's accuracy is no score.
            **flags,
            **folder.start_training(),
        )
        if not writes_here():
            return Run(folder.path, {}, model)
        answers = {} if test is None else {"test": judged(model, unseen_answers(model, test))}
        report = make_report(model, None, answers, None, {})
        facts = {
            "data_fingerprint": fingerprint,
            "teacher": settings.teacher,
            "unlabelled_texts": len(texts),
        }
        return finish(folder, model, report, facts, reader.remembered, asked, settings.verbose)
