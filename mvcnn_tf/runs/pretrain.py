"""A run that pretrains on unlabelled text."""

from collections.abc import Callable
from typing import Any

from mvcnn_runtime import run_files
from mvcnn_tf import datasets
from mvcnn_tf.classifier import TextClassifier
from mvcnn_tf.runs.folder import RunFolder, as_the_chief_finds, write_run, writes_here
from mvcnn_tf.runs.reading import Reader
from mvcnn_tf.runs.run import Run, say


def pretrain(
    build: Callable[[], TextClassifier],
    reader: Reader,
    folder: RunFolder,
    corpus: str,
    *,
    validation: str | None,
    epochs: int,
    steps: int | None,
) -> Run:
    """Does what `mvcnn pretrain` does. A checkpoint in the folder is always resumed."""
    with folder.claimed((corpus, validation), pretrains=True):
        if record := as_the_chief_finds(lambda: _finished_record(folder)):
            say(f"{folder.path} is already finished.", True)
            return Run(folder.path, record)
        model = build()
        if writes_here() and not run_files.is_own(folder.checkpoint):
            folder.checkpoint.unlink(missing_ok=True)  # --overwrite has allowed it
        metrics = model.pretrain(
            _corpus(corpus, "train", reader),
            epochs=epochs,
            steps=steps,
            validation=validation and _corpus(validation, "validation", reader),
            checkpoint=folder.checkpoint,
            encoding=reader.given["encoding"],
        )
        if not writes_here():
            return Run(folder.path, {}, model)
        record = {"model": model.name, "seed": model.network.seed, "pretraining": metrics}
        write_run(folder.path, model, record)
        say(f"Wrote {folder.path}", True)
        return Run(folder.path, record, model)


def _finished_record(folder: RunFolder) -> dict[str, Any]:
    # With a checkpoint beside it, a run was killed while it wrote its outputs or replaced old ones.
    if run_files.is_own(folder.checkpoint):
        return {}
    record = run_files.own_record(folder.path)
    if folder.resume and "pretraining" in record:
        return record
    if record and not folder.overwrite:
        raise folder.already_holds_a_run()
    return {}


def _corpus(source: str, split: str, reader: Reader) -> Any:
    if source in datasets.NAMES and split != "train":
        return reader.load_split(source, split)
    return reader.texts(source) if source in datasets.NAMES or reader.is_table(source) else source
