"""Explains a prediction by deleting parts of the text and asking the model again."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from scipy import special

from mvcnn_runtime.labels import Label
from mvcnn_runtime.tokenizer import Token, is_cut, token_spans, tokenize
from mvcnn_tf.evaluation.explanation import Explanation, Span
from mvcnn_tf.network import Predictor
from mvcnn_tf.text.tokenizer import Tokens

Run = tuple[int, int]  # of words: the first, and one past the last

# Trying every word of a long text would cost the square of its length. So wide blocks of words
# are tried first, then short blocks within the strongest of those, and then single words.
_MOST_RUNS_TRIED = 96  # of each size
_TOKENS_AT_ONCE = 65_536
_BLOCK = 8
_PHRASE_LENGTHS = (2, 3, 4)
_PHRASE_SEEDS = 5


def explain(predictor: Predictor, text: str, label: Label | None) -> Explanation:
    labels = predictor.folded.labels
    tokenizer = predictor.folded.tokenizer
    words = _grouped(token_spans(text, tokenizer.max_tokens, tokenizer.version))
    if is_cut(text, tokenizer.max_tokens, tokenizer.version):
        tokenizer.notice_cutting()
    logits_without = _deleting(predictor, words)
    of_all_words = logits_without([(0, 0)])
    column = int(of_all_words.argmax()) if label is None else labels.column(label)

    def log_odds(logits: np.ndarray) -> np.ndarray:
        others = 0 if labels.multi else special.logsumexp(np.delete(logits, column, 1), 1)
        return logits[:, column] - others

    def effects(runs: Sequence[Run]) -> np.ndarray:
        return log_odds(of_all_words) - log_odds(logits_without(runs)) if runs else np.zeros(0)

    def span(run: Run, score: float) -> Span:
        start, end = words[run[0]][0].start, words[run[1] - 1][-1].end
        return Span(text[start:end], start, end, float(score))

    def is_unbroken(run: Run) -> bool:
        """A phrase cannot reach across the part of a long text that was cut out."""
        pairs = itertools.pairwise(words[run[0] : run[1]])
        return not any(tokenize(text[left[-1].end : right[0].start], 1) for left, right in pairs)

    scores = _word_scores(len(words), effects)
    order = np.argsort(-scores, kind="stable").tolist()
    phrases = _phrases(scores, order[:_PHRASE_SEEDS], effects)
    return Explanation(
        text,
        labels.values[column],
        float(special.expit(log_odds(of_all_words))[0]),
        [span((n, n + 1), scores[n]) for n in order],
        [span(*found) for found in phrases if is_unbroken(found[0])],
    )


def _deleting(
    predictor: Predictor, words: list[list[Token]]
) -> Callable[[Sequence[Run]], np.ndarray]:
    """Returns a function that gives the logits of the text without each of some runs in turn."""
    numbers: dict[str, int] = {}
    listed = [numbers.setdefault(token.text, len(numbers)) for word in words for token in word]
    places = np.array(listed, np.int32)
    distinct = tf.constant(list(numbers), tf.string)
    bounds = np.cumsum([0, *map(len, words)])
    at_once = max(_TOKENS_AT_ONCE // (len(places) + 1), 1)

    def logits_of_some(runs: Sequence[Run]) -> np.ndarray:
        texts = [np.delete(places, slice(bounds[first], bounds[end])) for first, end in runs]
        splits = tf.constant(np.cumsum([0, *map(len, texts)]), tf.int32)
        tokens = Tokens(distinct, tf.constant(np.concatenate(texts)), splits)
        return predictor.logits_of_tokens(tokens).numpy()

    def logits_without(runs: Sequence[Run]) -> np.ndarray:
        parts = (runs[at : at + at_once] for at in range(0, len(runs), at_once))
        return np.concatenate(list(map(logits_of_some, parts)))

    return logits_without


def _grouped(tokens: list[Token]) -> list[list[Token]]:
    """Tokens that came from the same characters, as "can" and "not" do, are one word."""
    words: list[list[Token]] = []
    for token in tokens:
        if words and token.start < words[-1][-1].end:
            words[-1].append(token)
        else:
            words.append([token])
    return words


def _word_scores(count: int, effects: Callable[[Sequence[Run]], np.ndarray]) -> np.ndarray:
    scores, sizes = np.zeros(count), {1}
    if count > _MOST_RUNS_TRIED:
        sizes |= {_BLOCK, _BLOCK * math.ceil(count / (_BLOCK * _MOST_RUNS_TRIED))}
    for size in sorted(sizes, reverse=True):
        starts = size * np.argsort(-np.abs(scores[::size]), kind="stable")[:_MOST_RUNS_TRIED]
        runs = [(start, min(start + size, count)) for start in starts.tolist()]
        for (start, end), effect in zip(runs, effects(runs), strict=True):
            scores[start:end] = effect / size
    return scores


def _phrases(
    scores: np.ndarray, seeds: list[int], effects: Callable[[Sequence[Run]], np.ndarray]
) -> list[tuple[Run, float]]:
    """Runs around the strongest words that do not overlap, with a preference for short ones."""
    around = {(n - back, n - back + k) for n in seeds for k in _PHRASE_LENGTHS for back in range(k)}
    runs = sorted((a, b) for a, b in around if a >= 0 and b <= len(scores))
    found = sorted(
        zip(runs, effects(runs), strict=True), key=lambda f: -f[1] / (f[0][1] - f[0][0]) ** 0.3
    )
    chosen: list[tuple[Run, float]] = []
    for (a, b), score in found:
        if score > 0 and all(b <= start or end <= a for (start, end), _ in chosen):
            chosen.append(((a, b), score))
    return sorted(chosen, key=lambda pair: -pair[1])
