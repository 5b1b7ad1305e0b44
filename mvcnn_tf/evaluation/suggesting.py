"""Picks the texts that are most worth labelling next: uncertain ones that are unlike each other.

One pass keeps a shortlist, which favours uncertain texts. From it, each pick is the text that
best stands for the uncertain texts that no earlier pick stands for (after Uncertainty
Herding; Bae et al., 2025).
"""

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.evaluation.interface import Classifier

Row = TypeVar("Row")
HashTest = Callable[[np.ndarray], np.ndarray]  # a truth value for each of some `Tokenized.hashes`

_TEXTS_AT_ONCE, _CHARACTERS_AT_ONCE = 8192, 16 << 20
_COMPARED_AT_ONCE = 3000
_CANDIDATES_FOR_A_PICK = 4
_CHARACTERS_COMPARED = 1000


@dataclass(frozen=True)
class _Candidate:
    """The shortlist keeps those with the lowest `draw`."""

    draw: float
    row: Any
    text: str
    doubt: float
    probabilities: np.ndarray


def suggest(
    model: Classifier,
    rows: Iterable[tuple[Row, str]],
    count: int,
    is_labelled: HashTest,
    excluded: Iterable[str],
) -> list[Row]:
    """Up to `count` of the rows, the most useful first. Each comes with its text.

    No text is picked that is blank, labelled or excluded, and none twice. Texts that the model
    cannot tell apart, such as by their case, count as one.
    Memory grows with `count`, and not with the number of rows.
    """
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"count is a whole number, 1 or more, not {count!r:.40}.")
    size = max(_COMPARED_AT_ONCE, _CANDIDATES_FOR_A_PICK * count)
    barred = _sorted_hashes(model, excluded)

    def is_barred(hashes: np.ndarray) -> np.ndarray:
        is_excluded = np.searchsorted(barred, hashes) < np.searchsorted(barred, hashes, "right")
        return is_excluded | is_labelled(hashes)

    candidates = _shortlist(model, rows, size, is_barred)

    # Comparing each with each takes the square of their number, so many are taken in parts.
    parts = -(-len(candidates) // _COMPARED_AT_ONCE)
    groups = [candidates[part::parts] for part in range(parts)]
    turns = itertools.zip_longest(*(_picks(group, -(-count // parts)) for group in groups))
    return [pick.row for turn in turns for pick in turn if pick is not None][:count]


def _sorted_hashes(model: Classifier, texts: Iterable[str]) -> np.ndarray:
    batches = _batches((None, text) for text in texts)
    parts = (tokenize(as_examples(batch), model.tokenizer).hashes() for _, batch in batches)
    return np.sort(np.concatenate([np.zeros(0, np.uint64), *parts]))


def _shortlist(
    model: Classifier, rows: Iterable[tuple[Any, str]], size: int, is_barred: HashTest
) -> list[_Candidate]:
    """A sample by the square of the doubt. The very least sure of a million would be mostly junk.

    A text's draw follows from its hash, so its repeats neither help it nor enter beside it.
    """
    kept: dict[int, _Candidate] = {}
    worst = np.inf
    for own_rows, texts in _batches(rows):
        tokens = tokenize(as_examples(texts), model.tokenizer)
        hashes, probabilities = tokens.hashes(), model.predict(texts, verbose=0)
        doubts = _doubts(probabilities, model.threshold if model.multi_label else None)
        draws = -np.log((hashes + 1.0) / 2.0**64) / np.square(doubts, dtype=np.float64)
        for at in np.flatnonzero(~is_barred(hashes) & (tokens.lengths > 0) & (draws < worst)):
            start, chances = texts[at][:_CHARACTERS_COMPARED], probabilities[at].copy()
            candidate = _Candidate(draws[at], own_rows[at], start, doubts[at], chances)
            kept.setdefault(int(hashes[at]), candidate)
        if len(kept) > size:
            kept = dict(heapq.nsmallest(size, kept.items(), lambda item: item[1].draw))
            worst = max(candidate.draw for candidate in kept.values())
    return sorted(kept.values(), key=lambda candidate: candidate.draw)


def _doubts(probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
    """1 where the decision could go either way. With a `threshold`, for the nearest label."""
    if threshold is None:
        second, first = np.partition(probabilities, -2, 1)[:, -2:].T
        return (1 - first + second).clip(1e-6)
    cut = np.clip(threshold, 1e-3, 1 - 1e-3)
    return np.minimum(probabilities / cut, (1 - probabilities) / (1 - cut)).max(1).clip(1e-6)


def _picks(candidates: list[_Candidate], count: int) -> list[_Candidate]:
    """Greedy facility location. A gain can only fall, so only the best is computed again."""
    alike = _similarities(candidates)
    doubts = np.array([candidate.doubt for candidate in candidates], np.float32)
    covered, picks = np.zeros(len(candidates), np.float32), list[_Candidate]()
    gains = [(-np.inf, number) for number in range(len(candidates))]
    while gains and len(picks) < count:
        _, number = heapq.heappop(gains)
        gain = float(doubts[number] * ((alike[number] - covered).clip(0) @ doubts))
        if gains and gain < -gains[0][0]:
            heapq.heappush(gains, (-gain, number))
        else:
            picks.append(candidates[number])
            covered = np.maximum(covered, alike[number])
    return picks


def _similarities(candidates: list[_Candidate]) -> np.ndarray:
    """From 0 to 1. Texts are alike if they are spelled alike and the model answers them alike."""
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
    spelling = vectorizer.fit_transform([f"{x.text} ." for x in candidates]).astype(np.float32)
    answers = normalize(np.stack([candidate.probabilities for candidate in candidates]))
    return (spelling @ spelling.T).toarray() * (answers @ answers.T)


def _batches(rows: Iterable[tuple[Any, str]]) -> Iterator[tuple[list[Any], list[str]]]:
    own_rows, texts, characters = [], [], 0
    for row, text in rows:
        own_rows.append(row)
        texts.append(text)
        characters += len(text)
        if len(texts) == _TEXTS_AT_ONCE or characters >= _CHARACTERS_AT_ONCE:
            yield own_rows, texts
            own_rows, texts, characters = [], [], 0
    if texts:
        yield own_rows, texts
