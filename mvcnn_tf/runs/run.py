"""A finished run, and the steps that training and distilling both end with."""

import functools
import hashlib
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import InputError
from mvcnn_tf.classifier import TextClassifier, load_model
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.evaluation.report import Report
from mvcnn_tf.runs.folder import RunFolder, write_run
from mvcnn_tf.runs.origins import Asked, record_origin


class Run:
    """What `zoo.train` returns.

    Attributes:
        folder: Where the run is.
        metrics: What its `metrics.json` holds. Of several workers, only the chief has it.
        was_finished: Whether it was resumed, and had nothing left to do.
    """

    def __init__(
        self, folder: Path, metrics: dict[str, Any], model: TextClassifier | None = None
    ) -> None:
        self.folder = folder
        self.metrics = metrics
        self.was_finished = model is None
        self._model = model

    @property
    def fell_short(self) -> bool:
        """Whether the data could not support the precision, so that the model answers nothing."""
        return self.metrics.get("tuning") == "unsupported"

    @functools.cached_property
    def model(self) -> TextClassifier:
        """The trained classifier."""
        return self._model or load_model(self.folder)


def say(message: str, verbose: bool) -> None:
    if verbose:
        print(message, file=sys.stderr, flush=True)


def fit_verbosity(verbose: bool) -> int | str:
    """A terminal gets one bar for all the epochs, and a log gets a line for each."""
    return ("bar" if sys.stderr.isatty() else 2) if verbose else 0


def data_fingerprint(*parts: Any) -> str:
    """Returns a hash of some datasets or lists of texts, for `metrics.json`."""
    digest = hashlib.sha256()
    for part in parts:
        for chunk in () if part is None else as_examples(part).chunks.as_numpy_iterator():
            digest.update(repr([column.tolist() for column in chunk.values()]).encode())
    return digest.hexdigest()


def finished_run(folder: RunFolder, fingerprint: str, verbose: bool) -> Run | None:
    """Returns the run in `folder`, if it was asked to resume and has nothing left to do."""
    if not (record := folder.finished_record()):
        return None
    if record.get("data_fingerprint") != fingerprint:
        raise InputError(
            f"{folder.path} holds a finished run, and the data has changed since. Choose another "
            f"--out, with --weights {folder.path} to train on from it."
        )
    say(f"{folder.path} is already finished.", verbose)
    return Run(folder.path, record)


def finish(
    folder: RunFolder,
    model: TextClassifier,
    report: Report,
    facts: Mapping[str, Any],
    reading: Mapping[str, Any],
    asked: Asked,
    verbose: bool,
) -> Run:
    """Writes the run. `facts` go into its metrics, and `reading` is how its data was read."""
    record_origin(model, folder, asked, report, reading)
    others = {"previous": report.previous, "baseline": report.baseline}
    record = {
        "model": model.name,
        "id": model.record.provenance.id,
        "seed": model.network.seed,
        "validation": None,
        **report.scores,
        **{name: scores for name, scores in others.items() if scores},
        **({"threshold": model.threshold} if model.multi_label else {}),
        **facts,
        "history": report.history,
        "reading": reading,
    }
    written = write_run(folder.path, model, record, report.html())
    say(f"Wrote {folder.path}", verbose)
    return Run(folder.path, json.loads(written), model)
