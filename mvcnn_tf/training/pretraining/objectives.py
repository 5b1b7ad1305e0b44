"""A pretraining objective is a throwaway model around a network's own layers."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.batches import Batch, Batches, prefetched
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.layers import NCEHead
from mvcnn_tf.network import Network
from mvcnn_tf.text.word_list import WordList
from mvcnn_tf.training.stepping import SteppingModel


class Objective(SteppingModel):
    """`counts` has each id's frequency in the corpus, with 0 for those not to be predicted.

    The recipe's L2 penalties belong to the supervised task, and are left out.
    """

    head: keras.layers.Layer  # the objective's own, which is thrown away with it

    def __init__(self, network: Network, counts: np.ndarray) -> None:
        super().__init__()
        self.network, self.counts = network, counts
        stage = network.input_stage
        self.trained = [stage.embedding, network.encoder, stage.projection, stage.spelling]
        self.words = network.word_list(network.vocabulary.tokens)
        self.add_head()
        self.built = True

    def sentence_vectors(self, ids: tf.Tensor) -> tf.Tensor:
        """From word ids, `[batch, time]`."""
        words = self.words.batch(ids)
        return self.network.sentence_vectors(self.network.word_vectors(words), words.places)

    def add_head(self) -> None:
        raise NotImplementedError

    def batches(self, block: Tokenized, size: int, seed: int) -> tuple[tf.data.Dataset, int]:
        """Returns one shuffled pass over `block`, and its number of steps.

        Each of the block's labels is the number of the text that the sentence is from.
        """
        raise NotImplementedError

    def finish(self) -> None:
        """Undoes what the classifier is not to keep."""


class NoiseContrastive(Objective):
    """The MVCNN's: the sentence vector and the words around a position predict the word there."""

    _block_batches: Iterator[Batch]

    def __init__(self, network: Network, counts: np.ndarray, context_size: int) -> None:
        self.context_size = context_size
        super().__init__(network, counts)

    def add_head(self) -> None:
        self.head = NCEHead(len(self.network.vocabulary), self.context_size)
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
