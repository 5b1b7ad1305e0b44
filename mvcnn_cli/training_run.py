"""What `train` and `distill` share: resuming, scoring and writing the run."""

import hashlib
import math
import sys
import time
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

import keras
import tensorflow as tf

from mvcnn_cli import resuming, run_files, run_folder
from mvcnn_cli.reading import Reader
from mvcnn_cli.run_files import MODEL_FILE
from mvcnn_cli.tables import interval, print_table
from mvcnn_runtime.atomic import staged
from mvcnn_tf import InputError, TextClassifier
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.evaluation.report import Report

_WORK_FOR_EACH_SECOND_OF_SAVING = 30


def fingerprint(*parts: Any) -> str:
    """Stands for datasets or lists of texts, in `metrics.json`."""
    digest = hashlib.sha256()
    for part in parts:
        for chunk in () if part is None else as_examples(part).chunks.as_numpy_iterator():
            digest.update(repr([column.tolist() for column in chunk.values()]).encode())
    return digest.hexdigest()


def is_finished(arguments: Namespace, data: str) -> bool:
    """Whether --resume has nothing left to do."""
    record = run_files.own_record(arguments.out)
    if not record or arguments.overwrite or (arguments.out / run_files.CHECKPOINT_FILE).exists():
        return False
    if record.get("data_fingerprint") != data:
        raise InputError(
            f"{arguments.out} holds a finished run, and the data has changed since. Choose another "
            f"--out, with --weights {arguments.out} to train on from it."
        )
    if vars(arguments).get("precision") not in (None, record.get("wanted_precision")):
        raise InputError(
            f"{arguments.out} holds a finished run that was not tuned for this --precision. Train "
            "it again with --overwrite in place of --resume."
        )
    print(f"{arguments.out} is already finished.")
    return True


def fit_options(arguments: Namespace) -> dict[str, Any]:
    """To be called just before training, since it discards a checkpoint that is not resumed."""
    checkpoint, model_file = arguments.out / run_files.CHECKPOINT_FILE, arguments.out / MODEL_FILE
    callbacks = []
    if run_folder.writes_here():
        if not (arguments.resume and run_files.is_own(checkpoint)):
            checkpoint.unlink(missing_ok=True)
        # Any other model stays until the new run is whole.
        if not model_file.exists() or run_files.is_provisional(model_file):
            callbacks.append(_SaveBestSoFar(model_file, resuming.flags_digest(arguments)))
    return {
        "epochs": arguments.epochs,
        "keep_best": True,
        "verbose": 1 if sys.stderr.isatty() else 2,
        "checkpoint": checkpoint,
        "callbacks": callbacks,
    }


def scored_splits(**parts: tf.data.Dataset | None) -> dict[str, tf.data.Dataset]:
    return {name: rows for name, rows in parts.items() if rows is not None}


def finish(
    arguments: Namespace,
    reader: Reader,
    model: TextClassifier,
    report: Report,
    facts: Mapping[str, Any],
    results: TextIO,
) -> None:
    others = {"previous": report.previous, "baseline": report.baseline}
    record = {
        "model": model.name,
        "seed": arguments.seed,
        "validation": None,
        **report.scores,
        **{name: scores for name, scores in others.items() if scores},
        **({"threshold": model.threshold} if model.multi_label else {}),
        **facts,
        "history": report.history,
        "reading": reader.remembered,
    }
    run_folder.write_run(arguments.out, model, record, report.html())
    print(f"Wrote {arguments.out}")
    groups = {"": report.scores, ", previous model": report.previous, ", TF-IDF": report.baseline}
    rows = [
        (f"{split}{whose}", *_printed(scores))
        for whose, group in groups.items()
        for split, scores in group.items()
    ]
    if folds := facts.get("cross_validation"):
        rows.append(("cross-validation", *_printed(folds)))
    if rows:
        header = ("split", "accuracy", "macro-F1", "examples")
        print_table(results, (*header, "accuracy, 95% interval", "macro-F1, 95% interval"), rows)


def _printed(scores: Mapping[str, Any]) -> tuple[object, ...]:
    intervals = (scores["accuracy_interval"], scores["macro_f1_interval"])
    return scores["accuracy"], scores["macro_f1"], scores["examples"], *map(interval, intervals)


class _SaveBestSoFar(keras.callbacks.Callback):
    """So that a run which never ends still leaves a model, though an uncalibrated one."""

    def __init__(self, path: Path, flags: str) -> None:
        super().__init__()
        self.path = path
        self.flags = flags
        self._least_loss = math.inf
        self._next_save = 0.0

    def on_epoch_end(self, epoch: int, logs: dict[str, float] | None = None) -> None:
        loss, started = (logs or {}).get("val_loss", -epoch), time.monotonic()
        is_last = epoch + 1 == self.params["epochs"]
        if loss < self._least_loss and started >= self._next_save and not is_last:
            with staged(self.path, follow_link=False) as draft:
                self.model.save(draft)
                run_files.mark_provisional(draft, self.flags)
            self._least_loss = loss
            self._next_save = (
                started + (time.monotonic() - started) * _WORK_FOR_EACH_SECOND_OF_SAVING
            )
