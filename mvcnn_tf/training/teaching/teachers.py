"""The teachers of distillation. Each gives class probabilities for texts."""

import contextlib
import itertools
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError, import_extra
from mvcnn_runtime.files.formats import open_sheet
from mvcnn_runtime.files.sheet import Choices
from mvcnn_runtime.labels import Label
from mvcnn_tf.training.teaching import hub
from mvcnn_tf.training.teaching.progress import progress_bar

logger = logging.getLogger(__name__)

_NESTED = "probabilities."

_BATCH_SIZE = 32


@dataclass(frozen=True)
class Teacher:
    """`predict` gives `[texts, labels]`. A file is `fixed`: it cannot judge a new text."""

    labels: list[Label]
    predict: Callable[[Sequence[str]], np.ndarray]
    multi_label: bool = False
    fixed: bool = False
    own_texts: Sequence[str] = ()


def open_teacher(source: Any, verbose: bool, load_model: Callable[[Path], Any]) -> Teacher:
    """Opens a classifier or its path, `hf:REPO`, or the path of a file of probabilities."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if str(source).startswith("hf:"):
            hub_model = HubClassifier(str(source).removeprefix("hf:"), verbose)
            return Teacher(hub_model.labels, hub_model.predict, hub_model.multi_label)
        if path.is_file() and path.suffix != ".keras":
            return _probabilities(path)
        source = load_model(path)
    if not hasattr(source, "classify"):
        raise InputError(f"A teacher is a zoo model, a path or hf:REPO, not {source!r:.60}.")
    if not source.labels:
        raise InputError("The teacher has no labels yet. Train it on labelled texts first.")
    return Teacher(source.labels, lambda x: source.predict(x, verbose=0), source.multi_label)


def _probabilities(path: Path) -> Teacher:
    """Reads a table with a column for each label. With no `text` column, rows go in order."""
    rows = _records(path)
    labels = _label_columns(rows, path) if rows else []
    table = np.zeros((len(rows), len(labels)), np.float32)
    for (number, row), (column, label) in itertools.product(enumerate(rows), enumerate(labels)):
        try:
            table[number, column] = float(cell := row.get(label, ""))
        except ValueError:
            raise InputError(
                f"{path}: row {number + 1} has {cell!r:.40} under {label!r:.40}. The file must "
                "have a 'text' column and a column of numbers for each label."
            ) from None
    if len(labels) < 2:
        raise InputError(f"{path} needs rows, with a column of probabilities for each label.")
    proper = ((table >= 0) & (table <= 1)).all(1) & (np.abs(table.sum(1) - 1) <= 0.02)
    if not proper.all():
        raise InputError(
            f"{path}: row {proper.argmin() + 1} is not probabilities that sum to 1, in the columns "
            f"{labels!s:.200}. Remove any that is not a label's."
        )
    table /= table.sum(1, keepdims=True)
    own_texts = [str(row["text"]) for row in rows if "text" in row]
    by_text = {text.strip(): row for row, text in enumerate(own_texts)}

    def predict(texts: Sequence[str]) -> np.ndarray:
        if not by_text and len(texts) != len(table):
            raise InputError(f"{path} has {len(table)} rows, but there are {len(texts)} texts.")
        if by_text and (missing := [text for text in texts if text.strip() not in by_text]):
            raise InputError(
                f"{path} has no row for {len(missing)} texts, like {missing[0]!r:.60}."
            )
        return table[[by_text[text.strip()] for text in texts]] if by_text else table

    return Teacher(list(labels), predict, fixed=True, own_texts=own_texts)


def _label_columns(rows: list[dict[str, str]], path: Path) -> list[str]:
    """Beside a `text` column, there may be ids, true labels and notes."""
    names = [name for name in rows[0] if name and name != "text"]
    if "text" not in rows[0]:
        return names
    others = [name for name in names if not _looks_like_probabilities(r.get(name) for r in rows)]
    if others:
        logger.warning("%s: the columns %s hold no probabilities, and are not used.", path, others)
    return [name for name in names if name not in others]


def _looks_like_probabilities(cells: Iterable[str | None]) -> bool:
    numbers = set()
    for cell in cells:
        with contextlib.suppress(ValueError):
            numbers.add(float(cell or ""))
    return any(0 < number < 1 for number in numbers) or set() < numbers <= {0, 1}


def _records(path: Path) -> list[dict[str, str]]:
    """A title above the header is passed over. In JSON, `probabilities` may hold the labels."""
    sheet = open_sheet(path, Choices())
    rows = (row for row in sheet.rows() if row.width)
    names = sheet.names
    if names is None:
        names = next((row.cells[: row.width] for row in rows if row.width > 1), [])
    elif any(name.startswith(_NESTED) for name in names):
        names = [name if name == "text" or name.startswith(_NESTED) else "" for name in names]
    names = [name.strip().removeprefix(_NESTED) for name in names]
    names = ["text" if name.lower() == "text" else name for name in names]
    records = []
    for row in rows:
        if row.width > len(names):
            raise InputError(f"{path}, line {row.line}: more cells than the header has names.")
        record = dict(zip(names, row.cells, strict=False))
        if sheet.delimiter == ";":  # as in the countries that write 0,5
            record |= {name: x.replace(",", ".") for name, x in record.items() if name != "text"}
        records.append(record)
    return records


class HubClassifier:
    """The sequence classifier in a folder, or in OWNER/REPO[@REVISION].

    Loading it runs no code from there.
    """

    def __init__(self, name: str, verbose: bool) -> None:
        self._torch = import_extra("torch", "teacher")
        transformers = import_extra("transformers", "teacher")
        self._verbose = verbose
        folder = hub.model_folder(name)
        offline = {"local_files_only": True, "trust_remote_code": False}
        with hub.loading(name, "classifier"):
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **offline)
            hub.check_tokenizer(self._tokenizer)
            self._model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
                folder, output_loading_info=True, **offline, **hub.MODEL_OPTIONS
            )
        config = self._model.config
        if report["missing_keys"] or config.num_labels < 2:
            raise InputError(
                f"hf:{name} has no trained classification head. Name a fine-tuned model."
            )
        self.labels = [config.id2label[number] for number in range(config.num_labels)]
        self.multi_label: bool = config.problem_type == "multi_label_classification"
        positions = getattr(config, "max_position_embeddings", -1)  # -1 stands for no limit.
        limits = (self._tokenizer.model_max_length, positions, hub.MOST_TOKENS)
        self._most_tokens = min(limit for limit in limits if limit > 0)

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        """Returns `[texts, labels]` probabilities."""
        order = np.argsort([len(text) for text in texts])  # so that a batch needs little padding
        answers = np.zeros((len(texts), len(self.labels)), np.float32)
        with progress_bar("Teacher", len(texts), self._verbose) as bar:
            for start in range(0, len(texts), _BATCH_SIZE):
                rows = order[start : start + _BATCH_SIZE]
                answers[rows] = self._run([texts[row] for row in rows])
                bar.update(len(rows))
        return answers

    def _run(self, texts: list[str]) -> np.ndarray:
        batch = self._tokenizer(
            texts, padding=True, truncation=True, max_length=self._most_tokens, return_tensors="pt"
        )
        with self._torch.inference_mode():
            logits = self._model(**batch).logits
        return (logits.sigmoid() if self.multi_label else logits.softmax(1)).numpy()
