"""The MVCNN's pretraining objective."""

from typing import Any

import keras
import numpy as np
import numpy.typing as npt
import tensorflow as tf

from mvcnn_tf.layers.masks import Shape
from mvcnn_tf.layers.weight_options import stored_options


@keras.saving.register_keras_serializable("mvcnn_tf")
class NCEHead(keras.layers.Layer):
    """Predicts each word from its sentence and its neighbours (Yin and Schütze, 2015, section 4).

    The sentence vector is averaged with the vectors of the 2t words around a position, with zeros
    past the sentence's ends. A word's score is that average times its target vector, plus a bias.
    The loss is noise-contrastive (Mnih and Teh, 2012): with k noise words drawn from q, and
    Δ(w) = score(w) - log(k q(w)), it is -log σ(Δ(word)) - Σ log σ(-Δ(noise word)).

    Call it on sentence vectors `[batch, dim]` and ids `[batch, time]`. The output is each
    position's loss, `[batch, time]`, which is zero for padding and any word that q never draws.
    It is computed in the weights' precision, also under a mixed policy.

    Args:
        vocabulary_size: The number of ids, padding (0) included.
        context_size: t.
        noise_words: k.
        seed: For drawing the noise.
        embeddings_initializer: As in `Embedding`, like the regularizer and the constraint. They
            serve the tables of context and target vectors.

    >>> head = NCEHead(vocabulary_size=100)
    >>> head(tf.zeros([1, 50]), tf.constant([[7, 4, 9, 0]])).shape
    TensorShape([1, 4])
    """

    def __init__(
        self,
        vocabulary_size: int,
        context_size: int = 3,
        noise_words: int = 10,
        seed: int | None = None,
        embeddings_initializer: Any = None,
        embeddings_regularizer: Any = None,
        embeddings_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if vocabulary_size < 2 or context_size < 0 or noise_words < 1:
            raise ValueError(f"Too small: {vocabulary_size=}, {context_size=}, {noise_words=}.")
        self.vocabulary_size = vocabulary_size
        self.context_size = context_size
        self.noise_words = noise_words
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.embeddings_initializer = keras.initializers.get(embeddings_initializer)
        self.embeddings_regularizer = keras.regularizers.get(embeddings_regularizer)
        self.embeddings_constraint = keras.constraints.get(embeddings_constraint)
        self.autocast = False

    def build(self, sentences_shape: Shape) -> None:
        rows = self.vocabulary_size
        table = {
            "shape": (rows, sentences_shape[-1]),
            "initializer": self.embeddings_initializer or "uniform",
            "regularizer": self.embeddings_regularizer,
            "constraint": self.embeddings_constraint,
            "autocast": False,
        }
        self.contexts = self.add_weight(name="contexts", **table)
        self.targets = self.add_weight(name="targets", **table)
        self.biases = self.add_weight((rows,), "zeros", name="biases", autocast=False)
        fixed = {"shape": (rows,), "initializer": "zeros", "trainable": False, "autocast": False}
        self.noise = self.add_weight(name="noise", **fixed)
        self.cumulative_noise = self.add_weight(name="cumulative", dtype="float64", **fixed)
        self.set_noise(np.ones(rows))

    def set_noise(self, counts: npt.ArrayLike) -> None:
        """Sets a built layer's q, which starts uniform, from one count for each id.

        The biases restart at log q, so that the scores begin as a normalised distribution.
        """
        weights = np.array(counts, np.float64)
        weights[0] = 0
        cumulative = weights.cumsum()
        self.cumulative_noise.assign(cumulative / cumulative[-1])
        self.noise.assign(weights / cumulative[-1])
        self.biases.assign(np.log(np.maximum(weights / cumulative[-1], 1e-30)))

    def call(
        self, sentences: tf.Tensor, ids: tf.Tensor, noise_ids: tf.Tensor | None = None
    ) -> tf.Tensor:
        """`noise_ids`, `[batch, time, k]`, replaces the drawn noise."""
        ids = tf.cast(ids, tf.int32)
        sentences = tf.cast(sentences, self.variable_dtype)
        places = tf.where(tf.gather(self.noise.value, ids) > 0)
        averages = tf.gather_nd(self.averages(sentences, ids), places)
        if noise_ids is None:
            noise = self._draw(tf.shape(places)[0])
        else:
            noise = tf.gather_nd(tf.cast(noise_ids, tf.int32), places)
        words = tf.concat([tf.gather_nd(ids, places)[:, None], noise], 1)  # [places, 1 + k]
        scores = tf.linalg.matvec(tf.gather(self.targets.value, words), averages)
        scores += tf.gather(self.biases.value, words)
        scores -= tf.math.log(self.noise_words * tf.gather(self.noise.value, words))
        losses = tf.nn.softplus(-scores[:, 0]) + tf.reduce_sum(tf.nn.softplus(scores[:, 1:]), 1)
        return tf.scatter_nd(places, losses, tf.shape(ids, tf.int64))

    def averages(self, sentences: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """The vector that predicts each position, `[batch, time, dim]`."""
        t, time = self.context_size, tf.shape(ids)[1]
        words = tf.where(tf.not_equal(ids, 0)[..., None], tf.gather(self.contexts.value, ids), 0)
        padded = tf.pad(words, [[0, 0], [t, t], [0, 0]])
        around = [padded[:, n : n + time] for n in range(2 * t + 1) if n != t]
        return (sentences[:, None] + tf.add_n(around or [0 * words])) / (2 * t + 1)

    def _draw(self, places: tf.Tensor) -> tf.Tensor:
        uniform = keras.random.uniform(
            (places * self.noise_words,), dtype="float64", seed=self.seed_generator
        )
        drawn = tf.searchsorted(self.cumulative_noise.value, uniform, side="right")
        return tf.reshape(drawn, [places, self.noise_words])

    def compute_output_spec(
        self, sentences: keras.KerasTensor, ids: keras.KerasTensor, noise_ids: Any = None
    ) -> keras.KerasTensor:
        return keras.KerasTensor(ids.shape, self.variable_dtype)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "vocabulary_size": self.vocabulary_size,
            "context_size": self.context_size,
            "noise_words": self.noise_words,
            "seed": self.seed,
            **stored_options(
                self, "embeddings_initializer", "embeddings_regularizer", "embeddings_constraint"
            ),
        }
