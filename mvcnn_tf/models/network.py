"""The classifier's parts: tokenizer, tables, encoder and head, and how they grow."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.errors import InputError
from mvcnn_tf.layers import MultichannelEmbedding, WideConv2D
from mvcnn_tf.models import storage
from mvcnn_tf.models.by_length import map_by_length
from mvcnn_tf.models.labels import Label, Labels
from mvcnn_tf.text import Tokenizer, rules
from mvcnn_tf.text.tokenizer import MAX_TOKENS
from mvcnn_tf.text.vocabulary import RESERVED, Vocabulary
from mvcnn_tf.training.fast_step import FastStepModel
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.seeding import derive_seed, seeded_layers


@dataclasses.dataclass(frozen=True)
class Origin:
    """The zoo's name for a model and its architecture's options, which `weights=` takes up."""

    model: str = ""
    architecture: dict[str, Any] = dataclasses.field(default_factory=dict)


class TextNetwork(FastStepModel):
    """Raw strings `[batch]`, or word ids `[batch, time]`, to probabilities `[batch, classes]`.

    It has no `build`: Keras would lock a built layer, and this one's tables and head are replaced
    by larger ones as it learns words and labels.
    """

    def __init__(
        self,
        embedding: MultichannelEmbedding,
        encoder: keras.Model,
        *,
        words: Iterable[str] = (),
        labels: Iterable[Label] = (),
        recipe: Recipe | None = None,
        max_tokens: int = MAX_TOKENS,
        origin: Origin | None = None,
        seed: int = 0,
        fits: int = 0,
        **kwargs: Any,
    ) -> None:
        if keras.backend.backend() != "tensorflow":
            raise InputError("These models need Keras on TensorFlow. Set KERAS_BACKEND=tensorflow.")
        super().__init__(**kwargs)
        self.tokenizer = Tokenizer(max_tokens)
        self.recipe = recipe or Recipe()
        self._vocabulary = Vocabulary(words)
        self._labels = Labels(labels)
        self._origin = origin or Origin()
        self._seed = seed
        self._fits = fits
        with seeded_layers(seed):
            self._word_dropout = keras.layers.Dropout(
                self.recipe.word_dropout, noise_shape=(None, None, 1), name="word_dropout"
            )
            self._vector_dropout = keras.layers.SpatialDropout1D(
                self.recipe.vector_dropout, name="vector_dropout"
            )
            self.encoder = encoder
            self._dropout = keras.layers.Dropout(self.recipe.dropout, name="dropout")
        # The mask ends inside the encoder. Unless told so, Keras warns that it has been lost.
        encoder.supports_masking, encoder.compute_mask = True, lambda inputs, mask: None
        self._temperature = self.add_weight(
            name="temperature", shape=(), initializer="ones", trainable=False
        )
        embedding.build()
        self._install(embedding, self._new_head(len(self._labels)))
        self.built = True

    @property
    def labels(self) -> list[Label]:
        """The classes, in the order of `predict`'s columns."""
        return list(self._labels.values)

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        self._require_labels()
        if inputs.dtype != tf.string:
            scores = self._logits_of_ids(inputs, training)
        elif training:
            scores = self._logits_of_ids(self._ids(inputs).to_tensor(), training)
        else:
            scores = map_by_length(self._logits_of_ids, self._ids(inputs), len(self._labels))
        return keras.activations.softmax(scores / self._temperature)

    def compute_output_spec(self, inputs: Any, training: bool = False) -> keras.KerasTensor:
        return keras.KerasTensor((inputs.shape[0], len(self._labels)))

    def summary(self, *args: Any, **kwargs: Any) -> None:
        """Prints the layers from word ids to logits. Takes the arguments of Keras's `summary`."""
        ids = keras.Input((None,), dtype="int32", name="word_ids")
        outputs = self.encoder(self.embedding(ids))
        outputs = outputs if self._head is None else self._head(outputs)
        keras.Model(ids, outputs, name=self.name).summary(*args, **{"expand_nested": True} | kwargs)

    def _ids(self, texts: tf.Tensor) -> tf.RaggedTensor:
        tokens = self.tokenizer(tf.reshape(texts, tf.shape(texts)[:1]))
        return tokens.with_flat_values(self._vocabulary.table.lookup(tokens.flat_values))

    def _logits(self, vectors: tf.Tensor, mask: tf.Tensor, training: bool) -> tf.Tensor:
        vectors = self._word_dropout(vectors, training=training)
        vectors = self._vector_dropout(vectors, training=training)
        sentences = self.encoder(vectors, mask=mask, training=training)
        return self._head(self._dropout(sentences, training=training))

    def _sentence_vectors(self, texts: tf.Tensor) -> tf.Tensor:
        def encoded(ids: tf.Tensor) -> tf.Tensor:
            return self.encoder(self.embedding(ids), mask=tf.not_equal(ids, 0))

        return map_by_length(encoded, self._ids(texts), self.encoder.output_shape[-1])

    def _require_labels(self) -> None:
        if not self._labels:
            raise InputError("This model has no labels yet. Train it on labelled texts first.")

    def _add_words(self, vocabulary: Vocabulary, given: Sequence[np.ndarray] = ()) -> None:
        """Takes on a longer vocabulary. New rows are random, or `given` where that is not NaN."""
        old, added = self.embedding, len(vocabulary) - len(self._vocabulary)
        if not added:
            return
        config = {**old.get_config(), "vocabulary_size": len(vocabulary)}
        embedding = MultichannelEmbedding.from_config({**config, "embeddings_initializer": "zeros"})
        embedding.build()
        random = np.random.default_rng(derive_seed(self._seed, len(vocabulary)))
        for channel, dim in enumerate(old.dims):
            rows = (2 * random.random((added, dim), np.float32) - 1) * self.recipe.vector_range
            if given:
                rows = np.where(np.isnan(given[channel]), rows, given[channel])
            embedding.set_channel(channel, np.concatenate([old.get_channel(channel), rows]))
        self._vocabulary = vocabulary
        self._install(embedding, self._head)

    def _add_labels(self, labels: Labels) -> None:
        """Takes on a longer list of labels; the old ones keep their weights."""
        known, self._labels = len(self._labels), labels
        if len(labels) == known:
            return
        head = self._new_head(len(labels))
        if head is not None and known:
            for new, old in zip(head.weights, self._head.weights, strict=True):
                new.assign(np.concatenate([old.numpy(), new.numpy()[..., known:]], -1))
        self._install(self.embedding, head)

    def _new_head(self, classes: int) -> keras.layers.Dense | None:
        if not classes:
            return None
        with seeded_layers(derive_seed(self._seed, classes)):
            head = keras.layers.Dense(classes, name="head")
        head.build(self.encoder.output_shape)
        return head

    def _install(self, embedding: MultichannelEmbedding, head: keras.layers.Dense | None) -> None:
        # Always last and in this order, so that `weights` lists alike after growing and loading.
        for name, layer in (("embedding", embedding), ("_head", head)):
            if (old := getattr(self, name, None)) is not None:
                self._tracker.untrack(old)
            setattr(self, name, layer)
        self._set_penalties()
        self._restart()

    def _restart(self) -> None:
        """Forgets the optimizer's state, and the graphs that were traced over the old weights."""
        if self.compiled and self.optimizer is not None and self.optimizer.built:
            self.optimizer = type(self.optimizer).from_config(self.optimizer.get_config())
        self.train_function = self.test_function = self.predict_function = None
        self._encode_function: Any = None

    def _set_penalties(self) -> None:
        layers = [*self.encoder.layers, self._head]
        convolutions = [layer for layer in layers if isinstance(layer, WideConv2D)]
        last = len(self.recipe.conv_l2) - 1
        groups = [
            (self.embedding.tables, self.recipe.table_l2),
            ([d.kernel for d in layers if isinstance(d, keras.layers.Dense)], self.recipe.dense_l2),
            *((c.kernels, self.recipe.conv_l2[min(n, last)]) for n, c in enumerate(convolutions)),
        ]
        for variables, strength in groups:
            for variable in variables:
                variable.regularizer = keras.regularizers.L2(strength / 2) if strength else None

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "format_version": storage.FORMAT_VERSION,
            "tokenizer_version": rules.VERSION,
            "max_tokens": self.tokenizer.max_tokens,
            "embedding": keras.saving.serialize_keras_object(self.embedding),
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            "words": " ".join(self._vocabulary.words),  # no token holds an ASCII space
            "labels": self.labels,
            # As JSON text, which Keras does not rewrite as it does tuples.
            "recipe": storage.to_json(self.recipe),
            "origin": storage.to_json(self._origin),
            "seed": self._seed,
            "fits": self._fits,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        config = storage.checked_versions(config)
        for part in ("embedding", "encoder"):
            config[part] = keras.saving.deserialize_keras_object(config[part], custom_objects)
        config["words"] = config["words"].split(" ") if config["words"] else []
        config["recipe"] = storage.from_json(Recipe, config["recipe"])
        config["origin"] = storage.from_json(Origin, config["origin"])
        return cls(**config)

    def get_build_config(self) -> None:
        return None


def empty_tables(dims: Sequence[int], frozen: Sequence[int] = ()) -> MultichannelEmbedding:
    """Tables for a model that knows no word yet. An unknown word's vector is zero."""
    return MultichannelEmbedding(
        RESERVED, dims, frozen, embeddings_initializer="zeros", name="embedding"
    )
