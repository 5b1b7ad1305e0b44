"""Applies the rules of `mvcnn_tf.text.rules` in TensorFlow ops."""

import functools
import re
from collections.abc import Iterable

import tensorflow as tf

from mvcnn_tf.errors import InputError
from mvcnn_tf.text import rules
from mvcnn_tf.text.tables import static_table

MAX_TOKENS = 512

# Control characters cannot occur in a text once it has been transcoded.
_SEPARATOR = "\x01"
_SURROGATE = re.compile("[\ud800-\udfff]")


class Tokenizer:
    """Splits raw text into lower-case tokens, keeping the first `max_tokens`.

    >>> Tokenizer().tokenize(["Don’t miss it (soooo good)!"])
    [['do', "n't", 'miss', 'it', '(', 'soo', 'good', ')', '!']]
    """

    def __init__(self, max_tokens: int = MAX_TOKENS) -> None:
        if max_tokens < 1:
            raise InputError(f"max_tokens must be at least 1, got {max_tokens}.")
        self.max_tokens = max_tokens

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """String `[batch]` to string `[batch, (tokens)]`."""
        return _split(texts, tf.constant(self.max_tokens))

    def tokenize(self, texts: Iterable[str]) -> list[list[str]]:
        """The same for Python strings."""
        tokens = self(tf.constant([to_utf8(text) for text in texts], tf.string))
        joined = tf.strings.reduce_join(tokens, 1, separator=" ").numpy()
        return [row.decode().split(" ") if row else [] for row in joined]


def to_utf8(text: str) -> bytes:
    """UTF-8 with a space for each lone surrogate, which TensorFlow would refuse."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub(" ", text).encode()


@functools.cache
def spelling_table() -> tf.lookup.StaticHashTable:
    """`rules.spellings()` as a table, which an export has to track."""
    spellings = rules.spellings()
    return static_table(list(spellings), list(spellings.values()), _SEPARATOR)


@tf.function(
    input_signature=[tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.int32)], autograph=False
)
def _split(texts: tf.Tensor, max_tokens: tf.Tensor) -> tf.RaggedTensor:
    texts = tf.strings.substr(texts, 0, rules.BYTES_PER_TOKEN * max_tokens)
    # Before lower-casing, which would cut a text at its first NUL.
    texts = tf.strings.unicode_transcode(
        texts, "UTF-8", "UTF-8", replacement_char=ord(" "), replace_control_characters=True
    )
    texts = tf.strings.lower(texts, encoding="utf-8")
    for pattern, replacement in rules.ESCAPES:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    texts = _respell(texts)
    for pattern, replacement in rules.REWRITES:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return tf.strings.split(texts)[:, :max_tokens]


def _respell(texts: tf.Tensor) -> tf.Tensor:
    marked = tf.strings.regex_replace(texts, rules.SPELLING, f"{_SEPARATOR}\\0{_SEPARATOR}")
    pieces = tf.strings.split(marked, _SEPARATOR)
    plain = spelling_table().lookup(pieces.flat_values)
    plain = tf.where(tf.equal(plain, _SEPARATOR), pieces.flat_values, plain)
    return tf.strings.unsorted_segment_join(plain, pieces.value_rowids(), tf.size(texts))
