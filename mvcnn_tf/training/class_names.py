"""What the classes' names say about them."""

import re
from collections.abc import Mapping

import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Labels

_BETWEEN_WORDS = re.compile(r"[\s_/|.:#>-]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_NO_MEANING = re.compile(r".*\d.*|[A-Za-z]|label|class|true|false", re.IGNORECASE)


def name_texts(labels: Labels, descriptions: Mapping[str, str]) -> list[str]:
    """Returns each class's name as words, and then its description. A mere code gives "".

    >>> name_texts(Labels(["card_lost", "BookFlight", "T17", 0]), {"T17": "a late parcel"})
    ['card lost', 'book flight', 'a late parcel', '']
    """
    texts = []
    for name in labels.names:
        words = [word for word in _BETWEEN_WORDS.split(name) if not _NO_MEANING.fullmatch(word)]
        parts = (" ".join(words).lower().strip(), descriptions.get(name, "").strip())
        texts.append(", ".join(filter(None, parts)))
    return texts


def required_names(labels: Labels, descriptions: Mapping[str, str], fits: int) -> list[str]:
    """Returns `name_texts` for a `fit` that has no labelled text, and so only these to go by."""
    if fits:
        raise InputError(
            "This model has learned from labels, and class names alone would undo that. Give it "
            "labelled texts too, or build a new model."
        )
    if not labels:
        raise InputError("With no labelled texts, name the classes: zoo.build(..., labels=names).")
    texts = name_texts(labels, descriptions)
    for column, (name, text) in enumerate(zip(labels.names, texts, strict=True)):
        if not text or text in texts[:column]:
            raise InputError(
                f"The name {name!r} does not say what sets its class apart. Describe the class, "
                f"with --classes '{name}=some words' or with labels={{{name!r}: 'some words'}}."
            )
    return texts


def name_directions(vectors: np.ndarray, is_named: np.ndarray) -> np.ndarray:
    """Returns what sets each name's vector apart from the others', or zeros where it has none.

    All names are short, and so unlike the texts in one way. Taking away their mean removes that.
    """
    if is_named.sum() < 2:
        return np.zeros_like(vectors)
    apart = (vectors - vectors[is_named].mean(0)) * is_named[:, None]
    return apart / np.linalg.norm(apart, axis=1, keepdims=True).clip(1e-6)
