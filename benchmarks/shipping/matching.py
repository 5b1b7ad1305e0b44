"""Trains a network's encoder so that its sentence vectors match some given ones."""

import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.network import Network
from mvcnn_tf.text.word_list import WordBatch
from mvcnn_tf.training.callbacks import LinearDecay
from mvcnn_tf.training.optimizers import RowwiseAdam
from mvcnn_tf.training.stepping import SteppingModel


class Student(SteppingModel):
    """Gives the sentence vectors. A subclass has the loss.

    The rows of the character n-grams are not trained, but left for the user's own words.
    """

    def __init__(self, network: Network) -> None:
        super().__init__(name="student")
        self.network = network
        self.trained = [network.input_stage.projection, network.input_stage.pieces, network.encoder]

    def call(self, words: WordBatch) -> tf.Tensor:
        return self.network.sentence_vectors(self.network.word_vectors(words), words.places)


def match(
    student: Student, texts: list[str], vectors: np.ndarray, epochs: int, batch_size: int
) -> None:
    network = student.network
    examples = tokenize(as_examples(texts), network.tokenizer)
    batches = Batches(examples, network.word_list, vectors, batch_size)
    student.built = True
    student.compile(RowwiseAdam(3e-3), jit_compile=False)
    student.fit(
        batches.shuffled(seed=0),
        steps_per_epoch=batches.steps,
        epochs=epochs,
        callbacks=[LinearDecay()],
        shuffle=False,
        verbose=2,
    )
