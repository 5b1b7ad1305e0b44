"""Layers that take raw text."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from mvcnn_runtime import rules
from mvcnn_runtime.errors import InputError
from mvcnn_tf import internals
from mvcnn_tf.datasets.examples import as_examples, as_texts
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.graph_ops import padded
from mvcnn_tf.layers.masks import Shape
from mvcnn_tf.text.tokenizer import Tokenizer, spelling_table
from mvcnn_tf.text.vocabulary import RESERVED_NAMES, Vocabulary


class TextLayer(internals.ExportsTables, keras.layers.Layer):
    """Takes a tensor or a list of strings. It is never compiled by XLA, which has no strings."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.supports_jit = False
        self.built = True  # with no `build`, after which Keras would take no new layers

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if not (tf.is_tensor(inputs) or isinstance(inputs, keras.KerasTensor)):
            inputs = as_texts(inputs)
        if inputs.dtype != "string" or tuple(inputs.shape[1:]) not in ((), (1,), (None,)):
            raise InputError(
                f"{self.name} takes one string a row, as from keras.Input((), dtype='string'), "
                f"and not {inputs.dtype} of shape {inputs.shape}."
            )
        return super().__call__(inputs, *args, **kwargs)

    def get_build_config(self) -> None:
        return None


@keras.saving.register_keras_serializable("mvcnn_tf")
class TokenIds(TextLayer):
    """The classifiers' tokenizer and a vocabulary. Id 0 is padding, and 1 is any unknown word.

    Input string `[batch]`, output int32 `[batch, time]`, as wide as the batch's longest text.

    Args:
        vocabulary: The words to start with, or another layer's `vocabulary`.
        max_tokens: How many tokens of a text are read, as in `zoo.build`.
        tokenizer_version: The version of the rules, which a saved layer keeps.

    >>> ids = TokenIds()
    >>> ids.adapt(["Good film", "good"])
    >>> ids.vocabulary, ids(["a good film", "film"]).numpy().tolist()
    (['', '[UNK]', 'good', 'film'], [[1, 2, 3], [3, 0, 0]])
    """

    def __init__(
        self,
        vocabulary: Sequence[str] = (),
        max_tokens: int | None = None,
        tokenizer_version: int = rules.VERSION,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.tokenizer = Tokenizer(max_tokens, tokenizer_version)
        self._vocabulary = Vocabulary(word for word in vocabulary if word not in RESERVED_NAMES)

    @property
    def vocabulary(self) -> list[str]:
        """The word of each id, the two reserved ones included."""
        return [*RESERVED_NAMES, *self._vocabulary.words]

    def adapt(self, texts: Any, max_words: int | None = None) -> None:
        """Appends the new ones among the `max_words` most frequent words of these texts."""
        counts = tokenize(as_examples(texts), self.tokenizer).word_counts()
        self._vocabulary = self._vocabulary.extended(list(counts)[:max_words])

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if not self._vocabulary.words:
            raise InputError("This layer has no words yet. Call its adapt(texts) first.")
        tokens = self.tokenizer.distinct(tf.reshape(inputs, tf.shape(inputs)[:1]))
        ids = tf.gather(self._vocabulary.table.lookup(tokens.words), tokens.places)
        return padded(tf.RaggedTensor.from_row_splits(ids, tokens.splits, validate=False))

    def lookup_tables(self) -> list[tf.lookup.StaticHashTable]:
        return [spelling_table(self.tokenizer.version), self._vocabulary.table]

    def compute_output_spec(self, inputs: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(inputs.shape), "int32")

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], None)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "vocabulary": list(self._vocabulary.words),
            "max_tokens": self.tokenizer.max_tokens,
            "tokenizer_version": self.tokenizer.version,
        }
