"""What a run records in its model about the data, the settings and the scores."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mvcnn_runtime.examples.reading import NAMES
from mvcnn_runtime.files.listing import files_under
from mvcnn_runtime.labels import label_name
from mvcnn_tf.classifier import TextClassifier
from mvcnn_tf.evaluation import tuning
from mvcnn_tf.evaluation.report import Report
from mvcnn_tf.runs.folder import RunFolder
from mvcnn_tf.training.recipe import changed_settings

_MAIN_SCORES = (
    *("accuracy", "accuracy_interval", "macro_f1", "micro_f1"),
    *("coverage", "precision", "examples", "is_training_data"),
)


@dataclasses.dataclass(frozen=True)
class Asked:
    """What a run was given. No path is kept, since a model is shown to other people."""

    data: list[dict[str, Any]]
    rows: int
    settings: Mapping[str, Any]

    @classmethod
    def of(
        cls, inputs: Iterable[tuple[str, str | None]], rows: int, fingerprint: str, **settings: Any
    ) -> "Asked":
        """`inputs` are roles with their files. The `fingerprint` stands for a data set's hash."""
        data = [{"role": role, **_described(x, fingerprint)} for role, x in inputs if x]
        return cls(data, rows, settings)


def record_origin(
    model: TextClassifier,
    folder: RunFolder,
    asked: Asked,
    report: Report,
    reading: Mapping[str, Any],
) -> None:
    settings = {
        "seed": model.network.seed,
        "weights": folder.weights,
        "channels": [getattr(x, "source", x) for x in folder.channels],
        "precision": model.goal and model.goal.precision,
        **asked.settings,
        **model.origin.architecture,
        **changed_settings(model.recipe),
    }
    scores = {
        split: {name: value for name, value in of_split.items() if name in _MAIN_SCORES}
        for split, of_split in report.scores.items()
    }
    usual = familiarity = None
    if report.validation and not report.validation.is_training_data:
        own_texts = model.trainer.own_texts
        usual, familiarity = tuning.what_is_usual(model.tokenizer, report.validation, own_texts)
    record = model.current_record().with_facts(
        data=asked.data,
        rows=asked.rows,
        settings={name: x for name, x in _plain(settings).items() if x not in (None, [], {})},
        scores=scores,
        reading=json.loads(json.dumps(reading)),
        usual=usual,
    )
    model.record = dataclasses.replace(record, familiarity=familiarity)


def _described(source: str, fingerprint: str) -> dict[str, Any]:
    """A file's hash is the one that `sha256sum` prints."""
    path = Path(source).expanduser()
    if source in NAMES or not (path.is_file() or path.is_dir()):
        return {"name": path.name, "sha256": fingerprint}
    files = files_under(path) if path.is_dir() else [path]
    digest = _sha256(path) if path.is_file() else ""
    if path.is_dir():
        lines = [(file.relative_to(path).as_posix(), _sha256(file)) for file in files]
        digest = hashlib.sha256(json.dumps(lines).encode()).hexdigest()
    size = sum(file.stat().st_size for file in files)
    return {"name": Path(os.path.abspath(path)).name, "sha256": digest, "bytes": size}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns them as JSON holds them, with only the name of any file."""

    def plain(value: Any, may_be_a_path: bool) -> Any:
        if isinstance(value, Mapping):
            return {label_name(key): plain(x, False) for key, x in value.items()}
        if isinstance(value, list | tuple):
            return [plain(x, may_be_a_path) for x in value]
        if may_be_a_path and isinstance(value, str | os.PathLike):
            path = os.path.expanduser(str(value).removeprefix("frozen:").removeprefix("hf:"))
            return Path(os.path.abspath(path)).name if os.path.exists(path) else str(value)
        value = value.item() if hasattr(value, "item") else value
        return value if isinstance(value, str | int | float | None) else type(value).__name__

    paths = ("weights", "channels", "teacher")
    return {name: plain(value, name in paths) for name, value in settings.items()}
