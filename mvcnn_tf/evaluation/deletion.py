"""Explains a prediction by deleting parts of the text and asking the model again."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf
from scipy import special

from mvcnn_tf.evaluation.explanation import Explanation, Span
from mvcnn_tf.models.by_length import map_by_length
from mvcnn_tf.models.labels import Label
from mvcnn_tf.text.spans import Token, token_spans

if TYPE_CHECKING:
    from mvcnn_tf.models.network import TextNetwork

Run = tuple[int, int]  # of words: the first, and one past the last
Scorer = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]

# Trying every word of a long text would cost the square of its length. So blocks of words are
# tried first, and then the words of the strongest blocks.
_MOST_WORDS_TRIED = 96
_BLOCK = 8
_PHRASE_LENGTHS = (2, 3, 4)
_PHRASE_SEEDS = 5


def make_scorer(model: "TextNetwork") -> Scorer:
    """Logits for texts that are given as their tokens end to end, and their lengths."""

    def logits(tokens: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        words = model._as_words(tf.RaggedTensor.from_row_lengths(tokens, lengths, validate=False))
        return map_by_length(model._scores, words, len(model.labels))

    signature = [tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int64)]
    return tf.function(logits, signature, autograph=False)


def explain(model: "TextNetwork", scorer: Scorer, text: str, label: Label | None) -> Explanation:
    words = _grouped(token_spans(text, model.tokenizer.max_tokens))

    def logits_without(runs: Sequence[Run]) -> np.ndarray:
        kept = [[t.text for word in (*words[:a], *words[b:]) for t in word] for a, b in runs]
        tokens = tf.constant([token for row in kept for token in row], tf.string)
        return scorer(tokens, tf.constant([len(row) for row in kept], tf.int64)).numpy()

    whole = logits_without([(0, 0)])
    column = int(whole.argmax()) if label is None else model._labels.column(label)

    def log_odds(logits: np.ndarray) -> np.ndarray:
        others = 0 if model.multi_label else special.logsumexp(np.delete(logits, column, 1), 1)
        return logits[:, column] - others

    def effects(runs: Sequence[Run]) -> np.ndarray:
        return log_odds(whole) - log_odds(logits_without(runs)) if runs else np.zeros(0)

    def span(run: Run, score: float) -> Span:
        start, end = words[run[0]][0].start, words[run[1] - 1][-1].end
        return Span(text[start:end], start, end, float(score))

    scores = _word_scores(len(words), effects)
    order = np.argsort(-scores, kind="stable").tolist()
    return Explanation(
        text,
        model.labels[column],
        float(special.expit(log_odds(whole))[0]),
        [span((n, n + 1), scores[n]) for n in order],
        [span(*found) for found in _phrases(scores, order[:_PHRASE_SEEDS], effects)],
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
