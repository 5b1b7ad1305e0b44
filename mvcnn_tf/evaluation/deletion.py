"""Explains a prediction by deleting parts of the text and asking the model again."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from scipy import special

from mvcnn_runtime.labels import Label
from mvcnn_runtime.tokenizer import Token, token_spans
from mvcnn_tf.evaluation.explanation import Explanation, Span
from mvcnn_tf.network import Predictor
from mvcnn_tf.text.tokenizer import Tokens

Run = tuple[int, int]  # of words: the first, and one past the last

# Trying every word of a long text would cost the square of its length. So blocks of words are
# tried first, and then the words of the strongest blocks.
_MOST_WORDS_TRIED = 96
_BLOCK = 8
_PHRASE_LENGTHS = (2, 3, 4)
_PHRASE_SEEDS = 5


def explain(predictor: Predictor, text: str, label: Label | None) -> Explanation:
    labels = predictor.folded.labels
    tokenizer = predictor.folded.tokenizer
    words = _grouped(token_spans(text, tokenizer.max_tokens, tokenizer.version))

    def logits_without(runs: Sequence[Run]) -> np.ndarray:
        kept = [[t.text for word in (*words[:a], *words[b:]) for t in word] for a, b in runs]
        return predictor.logits_of_tokens(_as_tokens(kept)).numpy()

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

    scores = _word_scores(len(words), effects)
    order = np.argsort(-scores, kind="stable").tolist()
    return Explanation(
        text,
        labels.values[column],
        float(special.expit(log_odds(of_all_words))[0]),
        [span((n, n + 1), scores[n]) for n in order],
        [span(*found) for found in _phrases(scores, order[:_PHRASE_SEEDS], effects)],
    )


def _as_tokens(texts: list[list[str]]) -> Tokens:
    numbers: dict[str, int] = {}
    places = [numbers.setdefault(token, len(numbers)) for text in texts for token in text]
    splits = np.cumsum([0, *map(len, texts)])
    return Tokens(
        tf.constant(list(numbers), tf.string),
        tf.constant(places, tf.int32),
        tf.constant(splits, tf.int32),
    )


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
    scores, tried = np.zeros(count), np.arange(count)
    if count > _MOST_WORDS_TRIED:
        by_block = effects([(start, start + _BLOCK) for start in range(0, count, _BLOCK)])
        scores = np.repeat(by_block / _BLOCK, _BLOCK)[:count]
        tried = np.argsort(-np.abs(scores), kind="stable")[:_MOST_WORDS_TRIED]
    scores[tried] = effects([(n, n + 1) for n in tried.tolist()])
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
