"""The two pretraining objectives, each a throwaway model around a classifier's own layers."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.batches import Batch, Batches, prefetched
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.layers import NCEHead
from mvcnn_tf.models.word_input import WordInput
from mvcnn_tf.text.vocabulary import Vocabulary
from mvcnn_tf.training.fast_step import FastStepModel
from mvcnn_tf.training.stepping import SteppingModel

if TYPE_CHECKING:
    from mvcnn_tf.models.network import TextNetwork

WINDOW = 11


class Objective(SteppingModel):
    """`counts` has each id's frequency in the corpus, with 0 for those not to be predicted.

    The recipe's L2 penalties belong to the supervised task, and are left out of the loss.
    """

    def __init__(self, network: "TextNetwork", counts: np.ndarray) -> None:
        super().__init__()
        self.embedding, self.encoder = network.embedding, network.encoder
        self.lexicon = network._lexicon
        self._network_look_up = network._look_up
        self._vocabulary, self._counts = network._vocabulary, counts
        self._add_head()
        self.built = True

    def _look_up(self, words: tf.Tensor, training: bool = False) -> WordInput:
        return self._network_look_up(words)  # The recipe's dropout is for the supervised task.

    def _add_head(self) -> None:
        raise NotImplementedError

    def batches(self, block: Tokenized, size: int, seed: int) -> tuple[tf.data.Dataset, int]:
        """One shuffled pass over `block`, and its number of steps."""
        raise NotImplementedError

    def finish(self) -> None:
        """Undoes what the classifier is not to keep."""


class NoiseContrastive(Objective):
    """The MVCNN's: the sentence vector and the words around a position predict the word there."""

    _block_batches: Iterator[Batch]

    def _add_head(self) -> None:
        self.head = NCEHead(len(self._vocabulary))
        self.head.build(self.encoder.output_shape)
        self.head.set_noise(self._counts)
        # One pipeline serves all blocks: TensorFlow never frees a new pipeline's functions.
        batches = tf.data.Dataset.from_generator(
            lambda: (ids for ids, _, _ in self._block_batches),
            output_signature=tf.TensorSpec([None, None], tf.int32),
        )
        self._pipeline = prefetched(batches)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        words = self._look_up(ids)
        return self.head(self.encoder(words.vectors, mask=words.mask), ids)

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, *args: Any, **kwargs: Any
    ) -> tf.Tensor:
        """The mean over the predicted words, divided among the replicas."""
        predicted = tf.math.count_nonzero(tf.gather(self.head.noise.value, x), dtype=y_pred.dtype)
        return tf.nn.scale_regularization_loss(
            tf.math.divide_no_nan(tf.reduce_sum(y_pred), predicted)
        )

    def batches(self, block: Tokenized, size: int, seed: int) -> tuple[tf.data.Dataset, int]:
        batches = Batches(block, self._vocabulary, np.zeros(len(block), np.int32), size)
        self._block_batches = batches.first_epoch(seed)
        return self._pipeline, batches.steps


class WindowDiscriminator(Objective, FastStepModel):
    """Ceylan's: tell a window of 11 words from a copy whose middle word is random."""

    def _add_head(self) -> None:
        self.dropout = keras.layers.Dropout(0.5)
        self.head = keras.layers.Dense(2)
        self.head.build(self.encoder.output_shape)
        self._untrained = _Snapshot(
            [layer for layer in self.encoder.layers if isinstance(layer, keras.layers.Dense)]
        )

    def call(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        words = self._look_up(ids)
        return self._activate(self._logits(words.vectors, words.mask, training))

    def _logits(self, vectors: tf.Tensor, mask: tf.Tensor, training: bool) -> tf.Tensor:
        return self.head(self.dropout(self.encoder(vectors, mask=mask), training=training))

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, *args: Any, **kwargs: Any
    ) -> tf.Tensor:
        return tf.nn.compute_average_loss(keras.losses.sparse_categorical_crossentropy(y, y_pred))

    def batches(self, block: Tokenized, size: int, seed: int) -> tuple[tf.data.Dataset, int]:
        windows, is_true = paired_windows(block, self._vocabulary, self._counts, seed)
        batches = tf.data.Dataset.from_tensor_slices((windows, is_true)).batch(size)
        return prefetched(batches.repeat()), -(-len(windows) // size)

    def finish(self) -> None:
        self._untrained.restore()  # Only the word vectors and the convolutions are transferred.


class _Snapshot:
    def __init__(self, layers: list[keras.layers.Layer]) -> None:
        self._saved = [(layer, layer.get_weights()) for layer in layers]

    def restore(self) -> None:
        for layer, weights in self._saved:
            layer.set_weights(weights)


def paired_windows(
    block: Tokenized, vocabulary: Vocabulary, counts: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled windows `[n, 11]`, each true one followed by its corrupted copy, and which is which.

    There is one around each counted word, padded past its sentence's ends. A window around an
    unknown word is left out, since no corrupted one could have that in the middle.
    """
    random = np.random.default_rng(seed)
    ids = vocabulary.ids(block.words)[block.tokens]
    sentence = np.repeat(np.arange(len(block)), block.lengths)
    places = np.arange(len(sentence)) - (block.lengths.cumsum() - block.lengths)[sentence]
    chosen = random.permutation(np.flatnonzero(counts[ids[block.starts[sentence] + places]]))
    sentence = sentence[chosen, None]
    offsets = places[chosen, None] + np.arange(WINDOW) - WINDOW // 2
    inside = (offsets >= 0) & (offsets < block.lengths[sentence])
    windows = np.where(inside, ids[np.where(inside, block.starts[sentence] + offsets, 0)], 0)

    words = np.flatnonzero(counts)
    shift = random.integers(1, len(words), len(windows))  # never 0, which would be the true word
    others = words[(np.searchsorted(words, windows[:, WINDOW // 2]) + shift) % len(words)]
    paired = np.repeat(windows, 2, axis=0).astype(np.int32)
    paired[1::2, WINDOW // 2] = others
    return paired, np.tile(np.array([1, 0], np.int32), len(windows))


OBJECTIVES = {"nce": NoiseContrastive, "windows": WindowDiscriminator}
