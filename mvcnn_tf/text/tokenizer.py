"""Applies the rules of `mvcnn_runtime.rules` in TensorFlow ops."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import tensorflow as tf

from mvcnn_runtime import rules
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.hashing import CLUSTERED
from mvcnn_runtime.texts import to_utf8
from mvcnn_tf.graph_ops import if_any, ranges
from mvcnn_tf.text.normalization import normalized
from mvcnn_tf.text.tables import string_table

MAX_TOKENS = 512

# Control characters cannot occur in a text once it has been transcoded.
_SEPARATOR = "\x01"
_ASCII = r"[\x00-\x7f]*"
_CLUSTER = "[{}].*".format("".join(f"{chr(codes[0])}-{chr(codes[-1])}" for codes in CLUSTERED))


class Tokens(NamedTuple):
    """Text i is the `words` at `places[splits[i] : splits[i + 1]]`. No word is listed twice."""

    words: tf.Tensor
    places: tf.Tensor
    splits: tf.Tensor


class Tokenizer:
    """Splits raw text into lower-case tokens, keeping the first `max_tokens`.

    A model keeps the `version` of the rules that it was first trained with.

    >>> Tokenizer().tokenize(["Don’t miss it (soooo good)!"])
    [['do', "n't", 'miss', 'it', '(', 'soo', 'good', ')', '!']]
    """

    def __init__(self, max_tokens: int = MAX_TOKENS, version: int = rules.VERSION) -> None:
        if max_tokens < 1:
            raise InputError(f"max_tokens must be at least 1, got {max_tokens}.")
        self.max_tokens = max_tokens
        self.version = version
        self.max_bytes = rules.rules_of(version).read_bytes * max_tokens  # no more of a text counts

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """String `[batch]` to string `[batch, (tokens)]`."""
        words, places, splits = self.distinct(texts)
        splits = tf.cast(splits, tf.int64)
        return tf.RaggedTensor.from_row_splits(tf.gather(words, places), splits, validate=False)

    def distinct(self, texts: tf.Tensor) -> Tokens:
        """The same tokens, with each distinct word given once."""
        return _splitter(self.version)(texts, tf.constant(self.max_tokens))

    def clusters(self, words: tf.Tensor) -> tf.Tensor | None:
        """Which tokens are of Thai or a script like it. None if this version cuts none."""
        if not rules.rules_of(self.version).clusters:
            return None
        return tf.strings.regex_full_match(words, _CLUSTER)

    def tokenize(self, texts: Iterable[str]) -> list[list[str]]:
        """The same for Python strings."""
        tokens = self(tf.constant([to_utf8(text) for text in texts], tf.string))
        joined = tf.strings.reduce_join(tokens, 1, separator=" ").numpy()
        return [row.decode().split(" ") if row else [] for row in joined]


@functools.cache
def spelling_table(version: int) -> tf.lookup.StaticHashTable:
    """A version's `spellings()` as a table, which an export has to track."""
    return string_table(rules.rules_of(version).spellings(), _SEPARATOR)


@functools.cache
def _splitter(version: int) -> Any:
    def split(texts: tf.Tensor, max_tokens: tf.Tensor) -> Tokens:
        return _split(_prepared(texts, max_tokens, version), max_tokens, version)

    signature = [tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.int32)]
    return tf.function(split, signature, autograph=False)


def _prepared(texts: tf.Tensor, max_tokens: tf.Tensor, version: int) -> tf.Tensor:
    """Cut to size, with ASCII in lower case, and normalized if the version does that."""
    chosen = rules.rules_of(version)
    texts = tf.strings.lower(tf.strings.substr(texts, 0, chosen.read_bytes * max_tokens))
    if not chosen.normalizes:
        return texts
    beyond_ascii = ~tf.strings.regex_full_match(texts, _ASCII)

    def normalize() -> tf.Tensor:
        at = tf.where(beyond_ascii)
        return tf.tensor_scatter_nd_update(texts, at, normalized(tf.gather_nd(texts, at)))

    whole = if_any(tf.cast(beyond_ascii, tf.int32), normalize, lambda: texts)
    return tf.strings.substr(whole, 0, rules.BYTES_PER_TOKEN * max_tokens)


def _split(texts: tf.Tensor, max_tokens: tf.Tensor, version: int) -> Tokens:
    """No rule looks across a space, so each distinct run between spaces is rewritten once."""
    runs, run_splits = _at_spaces(texts)
    runs, run_places = tf.unique(runs)
    odd = tf.cast(
        ~tf.strings.regex_full_match(runs, rules.PLAIN)
        | tf.strings.regex_full_match(runs, rules.NOT_PLAIN_AFTER_ALL),
        tf.int32,
    )

    def rewritten() -> tuple[tf.Tensor, ...]:
        plain, others = tf.dynamic_partition(runs, odd, 2)
        pieces, splits = _at_spaces(_by_the_rules(others, version))
        words, word_places = tf.unique(tf.concat([plain, pieces], 0))
        # Where each run's words start and end among those: the plain runs first, one word each.
        splits = tf.concat([tf.range(tf.size(plain)), splits + tf.size(plain)], 0)
        order = tf.concat(tf.dynamic_partition(tf.range(tf.size(runs)), odd, 2), 0)
        rows = tf.gather(tf.math.invert_permutation(order), run_places)
        token_splits, chosen = ranges(tf.gather(splits, rows), tf.gather(splits, rows + 1))
        return words, tf.gather(word_places, chosen), tf.gather(token_splits, run_splits)

    words, places, splits = if_any(odd, rewritten, lambda: (runs, run_places, run_splits))
    splits, kept = ranges(splits[:-1], tf.minimum(splits[1:], splits[:-1] + max_tokens))
    return Tokens(words, tf.gather(places, kept), splits)


def _at_spaces(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The runs between ASCII white space, and where each text's start and end."""
    where, runs, _ = tf.raw_ops.StringSplitV2(input=texts, sep="")
    bounds = tf.range(tf.size(texts, tf.int64) + 1)[None]
    return runs, tf.raw_ops.LowerBound(sorted_inputs=where[None, :, 0], values=bounds)[0]


def _by_the_rules(texts: tf.Tensor, version: int) -> tf.Tensor:
    chosen = rules.rules_of(version)
    # Before lower-casing, which would cut a text at its first NUL.
    texts = tf.strings.unicode_transcode(
        texts, "UTF-8", "UTF-8", replacement_char=ord(" "), replace_control_characters=True
    )
    if not chosen.normalizes:
        texts = tf.strings.lower(texts, encoding="utf-8")
    for pattern, replacement in rules.ESCAPES:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    texts = _respell(texts, version)
    for pattern, replacement in chosen.rewrites:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return texts


def _respell(texts: tf.Tensor, version: int) -> tf.Tensor:
    pattern = rules.rules_of(version).spelling
    marked = tf.strings.regex_replace(texts, pattern, f"{_SEPARATOR}\\0{_SEPARATOR}")
    where, pieces, _ = tf.raw_ops.StringSplitV2(input=marked, sep=_SEPARATOR)
    plain = spelling_table(version).lookup(pieces)
    plain = tf.where(tf.equal(plain, _SEPARATOR), pieces, plain)
    return tf.strings.unsorted_segment_join(plain, where[:, 0], tf.size(texts))
