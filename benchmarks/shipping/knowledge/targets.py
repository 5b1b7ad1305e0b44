"""What the student has to match: each teacher's vector for a text, side by side."""

from dataclasses import dataclass

import numpy as np

import zoo
from benchmarks.shipping.knowledge import corpus, encoders

# Each teacher's principal axes, and its share of the variance. The last three are our own.
_TEACHERS = {
    "e5": (160, 0.42),
    "minilm": (96, 0.24),
    "sst5": (20, 0.15),
    "sentiment140": (20, 0.16),
    "subj": (4, 0.03),
}
# The ready classifiers are quick, so they describe more texts than the sentence encoders do.
_TEXTS_ABOUT_TONE = {"tweets": 160_000, "reviews": 35_000}


@dataclass(frozen=True)
class Targets:
    """`vectors` is `[texts, axes]`, with NaN where a teacher has not described a text."""

    texts: list[str]
    vectors: np.ndarray


def read() -> Targets:
    counts = encoders.ENCODERS["e5"][2] | _TEXTS_ABOUT_TONE
    kinds = {kind: corpus.texts()[kind][:count] for kind, count in counts.items()}
    texts = [text for of_kind in kinds.values() for text in of_kind]
    path = corpus.FOLDER / "targets.npy"
    if not path.exists():
        np.save(path, np.hstack([_of_teacher(name, kinds) for name in _TEACHERS]))
    return Targets(texts, np.load(path))


def _of_teacher(name: str, kinds: dict[str, list[str]]) -> np.ndarray:
    if name in encoders.ENCODERS:
        found = encoders.vectors(name)
    else:
        model = zoo.build("mvcnn_plus", weights=name)
        found = {
            kind: model.encode(list(map(corpus.in_words, texts))) for kind, texts in kinds.items()
        }
    count, share = _TEACHERS[name]
    every = np.concatenate(list(found.values()))
    centre = every.mean(0)
    every -= centre
    variances, axes = np.linalg.eigh(every.T @ every / len(every))
    axes = axes[:, -count:] * np.sqrt(share / variances[-count:].sum())
    parts = {kind: np.full((len(texts), count), np.nan, "f2") for kind, texts in kinds.items()}
    for kind, vectors in found.items():
        parts[kind][: len(vectors)] = (vectors - centre) @ axes
    return np.concatenate(list(parts.values()))
