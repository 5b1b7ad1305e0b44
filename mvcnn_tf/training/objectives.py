"""The pretraining objectives, each a throwaway model around a network's own layers."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.batches import Batch, Batches, prefetched
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.layers import NCEHead
from mvcnn_tf.network import Network
from mvcnn_tf.text.vocabulary import Vocabulary
from mvcnn_tf.text.word_list import WordList
from mvcnn_tf.training.stepping import SteppingModel

WINDOW = 11


class Objective(SteppingModel):
    """`counts` has each id's frequency in the corpus, with 0 for those not to be predicted.

    The recipe's dropout and L2 penalties belong to the supervised task, and are left out.
    """

    def __init__(self, network: Network, counts: np.ndarray) -> None:
        super().__init__()
        self.network, self.counts = network, counts
        stage = network.input_stage
        self.trained = [stage.embedding, network.encoder, stage.projection, stage.spelling]
        self._words = network.word_list(network.vocabulary.tokens)
        self.add_head()
        self.built = True

    def sentence_vectors(self, ids: tf.Tensor) -> tf.Tensor:
        """From word ids, `[batch, time]`."""
        words = self._words.batch(ids)
        return self.network.sentence_vectors(self.network.word_vectors(words), words.places)

    def add_head(self) -> None:
        raise NotImplementedError

    def batches(self, block: Tokenized, size: int, seed: int) -> tuple[tf.data.Dataset, int]:
        """One shuffled pass over `block`, and its number of steps."""
        raise NotImplementedError

    def finish(self) -> None:
        """Undoes what the classifier is not to keep."""


class NoiseContrastive(Objective):
    """The MVCNN's: the sentence vector and the words around a position predict the word there."""

    _block_batches: Iterator[Batch]

    def add_head(self) -> None:
        self.head = NCEHead(len(self.network.vocabulary))
        self.head.build(self.network.encoder.output_shape)
        self.head.set_noise(self.counts)
        # One pipeline serves all blocks: TensorFlow never frees a new pipeline's functions.
        batches = tf.data.Dataset.from_generator(
            lambda: (tf.gather(words.ids, words.places) for words, _, _ in self._block_batches),
            output_signature=tf.TensorSpec([None, None], tf.int32),
        )
        self._pipeline = prefetched(batches)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return self.head(self.sentence_vectors(ids), ids)

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, *args: Any, **kwargs: Any
    ) -> tf.Tensor:
        """The mean over the predicted words, divided among the replicas."""
        predicted = tf.math.count_nonzero(tf.gather(self.head.noise.value, x), dtype=y_pred.dtype)
        return tf.nn.scale_regularization_loss(
            tf.math.divide_no_nan(tf.reduce_sum(y_pred), predicted)
        )

    def batches(self, block: Tokenized, size: int, seed: int) -> tuple[tf.data.Dataset, int]:
        def only_ids(words: tf.Tensor) -> WordList:
            return WordList(words, self.network.vocabulary, spelled=False)

        batches = Batches(block, only_ids, np.zeros(len(block), np.int32), size)
        self._block_batches = batches.first_epoch(seed)
        return self._pipeline, batches.steps


class WindowDiscriminator(Objective):
    """Ceylan's: tell a window of 11 words from a copy whose middle word is random."""

    def add_head(self) -> None:
        encoder = self.network.encoder
        self.dropout = keras.layers.Dropout(0.5)
        self.head = keras.layers.Dense(2, "softmax")
        self.head.build(encoder.output_shape)
        self._untrained = _Snapshot(
            [layer for layer in encoder.layers if isinstance(layer, keras.layers.Dense)]
        )

    def call(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.head(self.dropout(self.sentence_vectors(ids), training=training))

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, *args: Any, **kwargs: Any
    ) -> tf.Tensor:
        return tf.nn.compute_average_loss(keras.losses.sparse_categorical_crossentropy(y, y_pred))

    def batches(self, block: Tokenized, size: int, seed: int) -> tuple[tf.data.Dataset, int]:
        windows, is_true = paired_windows(block, self.network.vocabulary, self.counts, seed)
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
