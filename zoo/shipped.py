"""The weights that ship with the package: named arrays and JSON, with the shared table left out."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime.atomic import staged
from mvcnn_tf import TextClassifier
from mvcnn_tf.channels import shared_table
from mvcnn_tf.quantization import quantize

FOLDER = Path(__file__).with_name("weights")
GENERAL = "general"
UNSUPERVISED = "unsupervised"  # general weights that have seen no benchmark's labels
_HALF_PRECISION_UP_TO = 100_000  # values; a larger array is stored at a byte a value


def names(model: str) -> list[str]:
    """The shipped weights of a model, the general ones first."""
    found = sorted(file.name.split(".")[1] for file in FOLDER.glob(f"{model}.*.md"))
    return sorted(found, key=lambda name: name not in (GENERAL, UNSUPERVISED))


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
    uses_shared_table = config["words"] is None
    if uses_shared_table:
        config["words"] = " ".join(shared_table.read().words)
    classifier = TextClassifier.from_config(config)
    for key, variable in _own_variables(classifier, uses_shared_table).items():
        variable.assign(arrays[key] * arrays.get(f"{key}.scales", 1))
    if uses_shared_table:
        shared_table.fill(classifier.embedding)
    return classifier


def write(classifier: TextClassifier, name: str) -> None:
    """Rounds the weights, so score what `read` gives back, not `classifier`."""
    config = classifier.get_config()
    uses_shared_table = list(classifier.network.vocabulary.words) == shared_table.read().words
    if uses_shared_table:
        config["words"] = None
    arrays = {"config": np.frombuffer(json.dumps(config).encode(), np.uint8)}
    for key, variable in _own_variables(classifier, uses_shared_table).items():
        values = variable.numpy()
        if values.size <= _HALF_PRECISION_UP_TO:
            arrays[key] = values.astype(np.float16)
        else:  # Steps finer than an eighth of the spread would not compress.
            finest = max(float(values.std()) / 8, 1e-12)
            arrays[key], arrays[f"{key}.scales"] = quantize(values, None, finest)
    with staged(path(classifier.name, name)) as draft:
        np.savez_compressed(draft, allow_pickle=False, **arrays)


def _own_variables(classifier: TextClassifier, uses_shared_table: bool) -> dict[str, Any]:
    shared = ("embedding.channel_0", "embedding.scale_0") if uses_shared_table else ()
    variables = classifier.network.named_variables()
    return {key: variable for key, variable in variables.items() if key not in shared}
