"""Applies the rules of `mvcnn_runtime.rules` in TensorFlow ops."""

import functools
import logging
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

logger = logging.getLogger(__name__)

# Control characters cannot occur in a text once it has been transcoded.
_SEPARATOR = "\x01"
_HIGHEST_LIMIT = 2**24 - 1  # The graph counts the limit's bytes in 32 bits.
_ASCII = r"[\x00-\x7f]*"
_CLUSTER = "[{}].*".format("".join(f"{chr(codes[0])}-{chr(codes[-1])}" for codes in CLUSTERED))


class Tokens(NamedTuple):
    """Text i is the `words` at `places[splits[i] : splits[i + 1]]`. No word is listed twice."""

    words: tf.Tensor
    places: tf.Tensor
    splits: tf.Tensor


class Tokenizer:
    """Splits raw text into lower-case tokens, and keeps `max_tokens` of them at most.

    A model keeps the `version` of the rules that it was first trained with. The version says which
    tokens of a longer text are kept, and gives the limit if `max_tokens` is None.

    >>> Tokenizer().tokenize(["Don’t miss it (soooo good)!"])
    [['do', "n't", 'miss', 'it', '(', 'soo', 'good', ')', '!']]
    """

    def __init__(self, max_tokens: int | None = None, version: int = rules.VERSION) -> None:
        if max_tokens is not None and max_tokens < 1:
            raise InputError(f"max_tokens must be at least 1, got {max_tokens}.")
        chosen = rules.rules_of(version)
        self.version = version
        self.max_tokens = max_tokens or chosen.max_tokens
        self.max_bytes = chosen.read_bytes * min(self.max_tokens, _HIGHEST_LIMIT)  # that are read
        self._asked_tokens = max_tokens
        self._has_cut_a_text = False

    def with_version(self, version: int) -> "Tokenizer":
        """Returns a tokenizer with that version's limit too, unless this one was given its own."""
        return Tokenizer(self._asked_tokens, version)

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """String `[batch]` to string `[batch, (tokens)]`."""
        words, places, splits = self.distinct(texts)
        splits = tf.cast(splits, tf.int64)
        return tf.RaggedTensor.from_row_splits(tf.gather(words, places), splits, validate=False)

    def distinct(self, texts: tf.Tensor) -> Tokens:
        """The same tokens, with each distinct word given once."""
        return self.distinct_and_cut(texts)[0]

    def distinct_and_cut(self, texts: tf.Tensor) -> tuple[Tokens, tf.Tensor]:
        """Returns those tokens, and for each text whether it is longer than the limit."""
        return _splitter(self.version)(texts, tf.constant(min(self.max_tokens, _HIGHEST_LIMIT)))

    def notice_cutting(self) -> None:
        """Tells the user that a text was cut, the first time that it is called."""
        if not self._has_cut_a_text:
            self._has_cut_a_text = True
            logger.warning(rules.notice_of_cutting(self.max_tokens, self.version))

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
    chosen = rules.rules_of(version)

    def split(texts: tf.Tensor, max_tokens: tf.Tensor) -> tuple[Tokens, tf.Tensor]:
        sizes = tf.strings.length(texts)
        tokens = _split(_prepared(texts, sizes, max_tokens, chosen), version)
        counts = tokens.splits[1:] - tokens.splits[:-1]
        are_cut = (counts > max_tokens) | (sizes > chosen.kept_bytes * max_tokens)
        return _kept(tokens, max_tokens, chosen), are_cut

    signature = [tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.int32)]
    return tf.function(split, signature, autograph=False)


def _prepared(
    texts: tf.Tensor, sizes: tf.Tensor, max_tokens: tf.Tensor, chosen: rules.Rules
) -> tf.Tensor:
    """Cut to size, with ASCII in lower case, and normalized if the version does that."""
    texts = tf.strings.lower(_bytes_read(texts, sizes, chosen.read_bytes * max_tokens, chosen))
    if not chosen.normalizes:
        return texts
    beyond_ascii = ~tf.strings.regex_full_match(texts, _ASCII)

    def normalize() -> tf.Tensor:
        at = tf.where(beyond_ascii)
        return tf.tensor_scatter_nd_update(texts, at, normalized(tf.gather_nd(texts, at)))

    whole = if_any(tf.cast(beyond_ascii, tf.int32), normalize, lambda: texts)
    if chosen.kept_bytes == chosen.read_bytes:
        return whole
    return tf.strings.substr(whole, 0, chosen.kept_bytes * max_tokens)


def _bytes_read(
    texts: tf.Tensor, sizes: tf.Tensor, limit: tf.Tensor, chosen: rules.Rules
) -> tf.Tensor:
    if not chosen.keeps_end:
        return tf.strings.substr(texts, 0, limit)
    from_end = tf.where(sizes > limit, limit // 2, 0)
    start = tf.strings.substr(texts, tf.zeros_like(sizes), limit - from_end)
    return tf.strings.join([start, tf.strings.substr(texts, sizes - from_end, from_end)], " ")


def _kept(tokens: Tokens, max_tokens: tf.Tensor, chosen: rules.Rules) -> Tokens:
    """Each text keeps two ranges of its tokens, of which the second may be empty."""
    starts, ends = tokens.splits[:-1], tokens.splits[1:]
    from_end = max_tokens // 2 if chosen.keeps_end else 0
    gap_starts = tf.minimum(ends, starts + (max_tokens - from_end))
    gap_ends = tf.maximum(gap_starts, ends - from_end)
    firsts, limits = tf.stack([starts, gap_ends], 1), tf.stack([gap_starts, ends], 1)
    splits, kept = ranges(tf.reshape(firsts, [-1]), tf.reshape(limits, [-1]))
    return Tokens(tokens.words, tf.gather(tokens.places, kept), splits[::2])


def _split(texts: tf.Tensor, version: int) -> Tokens:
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

    return Tokens(*if_any(odd, rewritten, lambda: (runs, run_places, run_splits)))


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
