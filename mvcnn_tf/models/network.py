"""The classifier's parts: tokenizer, tables, encoder and head, and how they grow."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from mvcnn_runtime import rules
from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.layers import MultichannelEmbedding, WideConv2D
from mvcnn_tf.layers._gathered import gathered, source
from mvcnn_tf.layers.linear_ngrams import LinearNGrams
from mvcnn_tf.models import storage
from mvcnn_tf.models.by_length import map_by_length
from mvcnn_tf.models.labels import Label, Labels
from mvcnn_tf.models.word_input import Additions, Lexicon, WordInput
from mvcnn_tf.text import Tokenizer
from mvcnn_tf.text.spelling import distinct_words
from mvcnn_tf.text.tokenizer import MAX_TOKENS
from mvcnn_tf.text.vocabulary import RESERVED, Vocabulary
from mvcnn_tf.training.fast_step import FastStepModel
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.seeding import derive_seed, seeded_layers

MIXTURE = (0.6, 0.9)  # of the convolutional and the linear logits, until calibration knows better
_MOST_LINEAR_WEIGHTS = 12_000_000
_FEWEST_LINEAR_BUCKETS = 1 << 12
_OUT_OF_THE_RACE = -1e4
_SCORING_BATCH = 200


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
        additions: Additions | None = None,
        multi_label: bool = False,
        threshold: float = 0.5,
        linear_buckets: int | None = None,
        **kwargs: Any,
    ) -> None:
        if keras.backend.backend() != "tensorflow":
            raise InputError("These models need Keras on TensorFlow. Set KERAS_BACKEND=tensorflow.")
        super().__init__(**kwargs)
        self.tokenizer = Tokenizer(max_tokens)
        self.recipe = recipe or Recipe()
        self._vocabulary = Vocabulary(words)
        self._labels = Labels(labels, multi_label)
        self.threshold = threshold
        self._additions = additions or Additions()
        self._absent: tuple[bool, ...] = ()
        self._drops_out = True
        self._linear_rate = self.recipe.linear_rate
        self._origin = origin or Origin()
        self._seed = seed
        self._fits = fits
        with seeded_layers(seed):
            self._word_dropout = keras.layers.Dropout(
                self.recipe.word_dropout, noise_shape=(None, None, 1), name="word_dropout"
            )
            self._lexicon, rate = None, self.recipe.vector_dropout
            if self._additions.projection:
                self._lexicon, rate = Lexicon(sum(embedding.dims), self._additions, rate), 0
            self._vector_dropout = keras.layers.SpatialDropout1D(rate, name="vector_dropout")
            self.encoder = encoder
            self._dropout = keras.layers.Dropout(self.recipe.dropout, name="dropout")
        # The mask ends inside the encoder. Unless told so, Keras warns that it has been lost.
        encoder.supports_masking, encoder.compute_mask = True, lambda inputs, mask: None
        self._temperature = self.add_weight(
            name="temperature", shape=(), initializer="ones", trainable=False
        )
        if self._additions.linear_buckets:
            self._mixture = self.add_weight(
                name="mixture", shape=(2,), initializer="zeros", trainable=False
            )
            self._mixture.assign(MIXTURE)
        embedding.build()
        self._install(embedding, *self._new_heads(len(self._labels), linear_buckets))
        self.built = True

    @property
    def labels(self) -> list[Label]:
        """The classes, in the order of `predict`'s columns."""
        return list(self._labels.values)

    @property
    def multi_label(self) -> bool:
        """Whether a text takes every label whose probability reaches `threshold`."""
        return self._labels.multi

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        self._require_labels()
        if inputs.dtype != tf.string:
            scores = self._scores(inputs, training)
        elif training:
            scores = self._scores(self._words(inputs).to_tensor(), training)
        else:
            scores = map_by_length(self._scores, self._words(inputs), len(self._labels))
        return self._activate(scores)

    def compute_output_spec(self, inputs: Any, training: bool = False) -> keras.KerasTensor:
        return keras.KerasTensor((inputs.shape[0], len(self._labels)))

    def summary(self, *args: Any, **kwargs: Any) -> None:
        """Prints the layers from word ids to logits. Takes the arguments of Keras's `summary`."""
        ids = keras.Input((None,), dtype="int32", name="word_ids")
        inputs, vectors = [ids], self.embedding(ids)
        if self._lexicon is not None:
            projection = self._lexicon.projection
            inputs += [keras.Input((None, n), name="ngrams") for n in projection.widths[1:]]
            vectors = projection([vectors, *inputs[1:]])
        outputs = self.encoder(vectors)
        outputs = outputs if self._head is None else self._head(outputs)
        shown = keras.Model(inputs, outputs, name=self.name)
        shown.summary(*args, **{"expand_nested": True} | kwargs)

    def _words(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return self._as_words(self.tokenizer(tf.reshape(texts, tf.shape(texts)[:1])))

    def _as_words(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        """Word ids, or for a model with a lexicon the tokens themselves."""
        if self._lexicon is not None:
            return tokens
        return tokens.with_flat_values(self._vocabulary.table.lookup(tokens.flat_values))

    def _look_up(self, words: tf.Tensor, training: bool = False) -> WordInput:
        if self._lexicon is None:
            ids, places = distinct_words(tf.cast(words, tf.int32))
            return WordInput(self.embedding(ids), places)
        if words.dtype != tf.string:
            words = tf.gather(self._vocabulary.tokens, tf.cast(words, tf.int32))
        drops = training and self._drops_out
        return self._lexicon.read(words, self._vocabulary, self.embedding, drops)

    def _paths(self, words: tf.Tensor, training: bool = False) -> list[tf.Tensor]:
        """The convolutional logits, and the linear ones if there are any."""
        found = self._look_up(words, training)
        logits = self._logits(found.vectors, found.mask, training)
        return [logits] if self._linear is None else [logits, self._linear(found.spelling)]

    def _mixed(self, logits: tf.Tensor, linear: tf.Tensor | None = None) -> tf.Tensor:
        return logits if linear is None else self._mixture[0] * logits + self._mixture[1] * linear

    def _scores(self, words: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Calibrated logits."""
        return self._mixed(*self._paths(words, training)) / self._temperature

    def _from_sums(self, logits: tf.Tensor, sums: tf.Tensor | None) -> tf.Tensor:
        """The same, from the head's logits and what `LinearNGrams.from_sums` takes."""
        linear = None if sums is None else self._linear.from_sums(sums)
        return self._mixed(logits, linear) / self._temperature

    def _activate(self, logits: tf.Tensor) -> tf.Tensor:
        return (keras.activations.sigmoid if self.multi_label else keras.activations.softmax)(
            logits
        )

    def _finish_step(self, words: WordInput, logits: tf.Tensor, *truth: Any) -> tf.Tensor:
        if self._linear is None:
            return logits
        targets, weights = truth
        if targets.shape.rank == 1:
            targets = tf.one_hot(targets, len(self._labels))
        weights = tf.cast(weights, tf.float32)[:, None] * (
            1 - tf.cast(self._absent or 0, tf.float32)
        )
        # It follows the optimizer's rate down, whoever lowers that.
        share = tf.minimum(self.optimizer.learning_rate / self.recipe.learning_rate, 1)
        rate = self._linear_rate * share
        linear = self._linear.learn(words.spelling, tf.cast(targets, tf.float32), weights, rate)
        return self._mixed(logits, linear)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        words, targets, weights = keras.utils.unpack_x_y_sample_weight(data)
        targets, outputs = self._for_loss(targets), self._activate(self._scores(words))
        loss = self.compute_loss(None, targets, outputs, weights, training=False)
        self._track_loss(loss, words)
        return self.compute_metrics(words, targets, outputs, weights)

    def _logits(self, vectors: tf.Tensor, mask: tf.Tensor, training: bool) -> tf.Tensor:
        drops = training and self._drops_out
        if drops and self._word_dropout.rate:
            vectors = self._drop_words(vectors)
        vectors = self._vector_dropout(vectors, training=drops)
        sentences = self.encoder(vectors, mask=mask, training=training)
        logits = self._head(self._dropout(sentences, training=drops))
        if training and any(self._absent):
            return tf.where(self._absent, _OUT_OF_THE_RACE, logits)
        return logits

    def _drop_words(self, vectors: tf.Tensor) -> tf.Tensor:
        """Word dropout. Where it can, it points the dropped words at the row of zeros."""
        if not (distinct := source(vectors)):
            return self._word_dropout(vectors, training=True)
        rows, places = distinct
        kept = self._word_dropout(tf.ones_like(places, rows.dtype)[..., None], training=True) > 0
        return gathered(rows / (1 - self._word_dropout.rate), tf.where(kept[..., 0], places, 0))

    def _gains_from_xla(self) -> bool:
        """XLA needs a vector for every token, so it forgoes all that distinct words save."""
        convolutions = [layer for layer in self.encoder.layers if isinstance(layer, WideConv2D)]
        return not (self._lexicon or any(c._multiplies_distinct_words for c in convolutions))

    def _learned_variables(self) -> list[keras.Variable]:
        """Those that a training step changes."""
        linear = [] if self._linear is None else [self._linear.table, self._linear.bias]
        return [*self.trainable_weights, *linear]

    def _batches(self, examples: Tokenized, size: int | None = None) -> Batches:
        vocabulary = None if self._lexicon else self._vocabulary
        targets = self._labels.targets(examples.labels)
        return Batches(examples, vocabulary, targets, size or _SCORING_BATCH)

    def _decide(self, probabilities: np.ndarray, threshold: float | None = None) -> list[Any]:
        labels = self.labels
        if not self.multi_label:
            tops = zip(
                probabilities.argmax(1), probabilities.max(1) >= (threshold or 0), strict=True
            )
            return [labels[column] if sure else None for column, sure in tops]
        least = np.float32(self.threshold if threshold is None else threshold)
        chosen = (np.flatnonzero(row >= least) for row in probabilities)
        return [
            [labels[column] for column in columns[np.argsort(-row[columns], kind="stable")]]
            for row, columns in zip(probabilities, chosen, strict=True)
        ]

    def _require_labels(self) -> None:
        if not self._labels:
            raise InputError("This model has no labels yet. Train it on labelled texts first.")

    def _add_words(self, vocabulary: Vocabulary, given: Sequence[np.ndarray] = ()) -> None:
        """Takes on a longer vocabulary. New rows are random, or `given` where that is not NaN."""
        added = len(vocabulary) - len(self._vocabulary)
        if not added:
            return
        random = np.random.default_rng(derive_seed(self._seed, len(vocabulary)))
        rows = [
            (2 * random.random((added, dim), np.float32) - 1) * self.recipe.vector_range
            for dim in self.embedding.dims
        ]
        if given:
            rows = [np.where(np.isnan(g), r, g) for r, g in zip(rows, given, strict=True)]
        self._vocabulary = vocabulary
        self._install(self.embedding.extended(rows), self._head, self._linear)

    def _add_labels(self, labels: Labels) -> None:
        """Takes on a longer list of labels; the old ones keep their weights."""
        known, self._labels = len(self._labels), labels
        if len(labels) == known:
            return
        heads = self._new_heads(len(labels), self._linear and self._linear.buckets)
        for head, before in zip(heads, (self._head, self._linear), strict=True):
            for new, old in zip(head.weights, before.weights, strict=True) if before else ():
                new.assign(np.concatenate([old.numpy(), new.numpy()[..., old.shape[-1] :]], -1))
        self._install(self.embedding, *heads)

    def _new_heads(self, classes: int, buckets: int | None = None) -> tuple[Any, Any]:
        """The dense head and the linear path, or None for one that the model lacks."""
        if not classes:
            return None, None
        with seeded_layers(derive_seed(self._seed, classes)):
            head = keras.layers.Dense(classes, name="head")
        head.build(self.encoder.output_shape)
        if not self._additions.linear_buckets:
            return head, None
        if not buckets:
            affordable = 1 << (_MOST_LINEAR_WEIGHTS // classes).bit_length() - 1
            buckets = min(self._additions.linear_buckets, max(affordable, _FEWEST_LINEAR_BUCKETS))
        return head, LinearNGrams(classes, buckets, name="linear")

    def _install(self, embedding: MultichannelEmbedding, head: Any, linear: Any) -> None:
        # Always last and in this order, so that `weights` lists alike after growing and loading.
        for name, layer in (("embedding", embedding), ("_head", head), ("_linear", linear)):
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
        functions: dict[str, Any] = {}
        self._functions = lambda: functions  # in a closure, where Keras does not track them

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
            "additions": storage.to_json(self._additions),
            "linear_buckets": self._linear and self._linear.buckets,
            "multi_label": self.multi_label,
            "threshold": self.threshold,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        config = storage.checked_versions(config)
        for part in ("embedding", "encoder"):
            config[part] = keras.saving.deserialize_keras_object(config[part], custom_objects)
        config["words"] = config["words"].split(" ") if config["words"] else []
        config["recipe"] = storage.from_json(Recipe, config["recipe"])
        config["origin"] = storage.from_json(Origin, config["origin"])
        config["additions"] = storage.from_json(Additions, config.get("additions", "{}"))
        return cls(**config)

    def get_build_config(self) -> None:
        return None


def empty_tables(dims: Sequence[int], frozen: Sequence[int] = ()) -> MultichannelEmbedding:
    """Tables for a model that knows no word yet. An unknown word's vector is zero."""
    return MultichannelEmbedding(
        RESERVED, dims, frozen, embeddings_initializer="zeros", name="embedding"
    )
