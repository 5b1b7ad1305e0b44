"""The weights that ship with the package: arrays and JSON, with the shared table left out."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime.atomic import staged
from mvcnn_tf import TextClassifier
from mvcnn_tf.channels import shared_table

FOLDER = Path(__file__).with_name("weights")
GENERAL = "general"
_HALF_PRECISION_UP_TO = 100_000  # values; a larger array is stored at a byte a value


def names(model: str) -> list[str]:
    """The shipped weights of a model, the general ones first."""
    found = sorted(file.name.split(".")[1] for file in FOLDER.glob(f"{model}.*.md"))
    return sorted(found, key=lambda name: name != GENERAL)


def path(model: str, name: str) -> Path:
    """Weights that are only channels of the shared table have a card, but no such file."""
    return FOLDER / f"{model}.{name}.npz"


def summary_and_accuracy(model: str, name: str) -> tuple[str, str]:
    """From the weights' card."""
    card = path(model, name).with_suffix(".md").read_text("utf-8")
    accuracy = re.search(r"Test accuracy: ([\d.]+%)", card)
    return card.splitlines()[2], accuracy[1] if accuracy else ""


def read(model: str, name: str) -> TextClassifier:
    with np.load(path(model, name)) as stored:
        arrays = dict(stored)
    config = json.loads(arrays["config"].tobytes())
    shares = config["words"] is None
    if shares:
        config["words"] = " ".join(shared_table.read().words)
    classifier = TextClassifier.from_config(config)
    for number, variable in enumerate(_own_variables(classifier, shares)):
        variable.assign(arrays[f"values_{number}"] * arrays[f"scale_{number}"])
    if shares:
        shared_table.fill(classifier.embedding)
    return classifier


def write(classifier: TextClassifier, name: str) -> None:
    """Rounds the weights, so score what `read` gives back, not `classifier`."""
    config = classifier.get_config()
    shares = list(classifier._vocabulary.words) == shared_table.read().words
    if shares:
        config["words"] = None
    arrays = {"config": np.frombuffer(json.dumps(config).encode(), np.uint8)}
    for number, variable in enumerate(_own_variables(classifier, shares)):
        arrays[f"values_{number}"], arrays[f"scale_{number}"] = _rounded(variable.numpy())
    with staged(path(classifier.name, name)) as draft:
        np.savez_compressed(draft, allow_pickle=False, **arrays)


def _own_variables(classifier: TextClassifier, shares: bool) -> list[Any]:
    embedding = classifier.embedding
    shared = {id(embedding.tables[0]), id(embedding.scales[0])} if shares else set()
    return [variable for variable in classifier.weights if id(variable) not in shared]


def _rounded(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if values.size <= _HALF_PRECISION_UP_TO:
        return values.astype(np.float16), np.ones((), np.float32)
    # No finer than an eighth of the spread, since finer steps would not compress.
    scale = np.array(max(np.abs(values).max() / 127, values.std() / 8, 1e-12), np.float32)
    return np.rint(values / scale).astype(np.int8), scale
