"""A classifier's network without its head, as a layer for any Keras model."""

from typing import Any, Self

import keras
import tensorflow as tf

from mvcnn_runtime.errors import InputError
from mvcnn_tf import forking, internals
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.layers.token_ids import TextLayer
from mvcnn_tf.network import Network, calling
from mvcnn_tf.storage import arrays, legacy
from mvcnn_tf.storage import config as stored
from mvcnn_tf.training.stepping import SteppingModel
from mvcnn_tf.training.trainer import Trainer

_PIECE_SPREAD = 0.2  # which makes a word's vector about as long as an English word's


@keras.saving.register_keras_serializable("mvcnn_tf")
class Backbone(internals.AlwaysSetsTrainable, TextLayer):
    """Raw strings `[batch]` in, trainable sentence vectors `[batch, output_dim]` out.

    `zoo.backbone` makes one, and a classifier's `backbone` shares the classifier's weights. In
    training it applies the recipe's dropout and penalties, and Keras's optimizers update only
    those rows of its tables that a batch used.
    """

    def __init__(self, trainer: Trainer, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._trainer = trainer
        self._parts: list[keras.layers.Layer] = []
        self._track_parts()

    @property
    def network(self) -> Network:
        return self._trainer.network

    @property
    def output_dim(self) -> int:
        return self.network.head.width

    def adapt(self, texts: Any) -> None:
        """Adds the words of these texts, and what suits their language, as a classifier's `fit`.

        Nothing else makes a backbone grow. `texts` is a list, array, column or dataset of strings.
        """
        forking.refuse_if_forked()
        network = self.network
        self._trainer.grow(tokenize(as_examples(texts), network.tokenizer), network.labels)
        pieces = network.input_stage.pieces
        if pieces is not None and not self._trainer.fits and not pieces.kernel.numpy().any():
            # From zeros, texts would differ only in length. A classifier has its linear path.
            start = keras.initializers.RandomNormal(stddev=_PIECE_SPREAD, seed=network.seed)
            pieces.kernel.assign(start(pieces.kernel.shape))
        self._trainer.refresh()
        self._track_parts()

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        self._require_words()
        self._track_parts()
        self.network.assert_current()
        internals.update_by_row(self.network.input_stage.tables)
        return calling.vectors_of_texts(self.network, inputs, bool(training))

    def compute_output_spec(self, inputs: Any, training: bool = False) -> keras.KerasTensor:
        return keras.KerasTensor((inputs.shape[0], self.output_dim))

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, int]:
        return (input_shape[0], self.output_dim)

    def lookup_tables(self) -> list[tf.lookup.StaticHashTable]:
        return self.network.lookup_tables()

    # A classifier replaces its tables when it learns words, and does not tell its backbone.

    @property
    def weights(self) -> list[keras.Variable]:
        self._track_parts()
        return super().weights

    @property
    def variables(self) -> list[keras.Variable]:
        self._track_parts()
        return super().variables

    def __setattr__(self, name: str, value: Any) -> None:
        """Keras skips a layer that has the value already, though parts of it may be frozen."""
        if name != "trainable":
            super().__setattr__(name, value)
            return
        self._track_parts()
        for state in (not value, bool(value)):
            super().__setattr__(name, state)
        self.network.input_stage.set_trainable(bool(value))

    def _track_parts(self) -> None:
        if self._parts != (parts := self.network.backbone_layers):
            self._parts.clear()
            self._parts.extend(parts)

    def _require_words(self) -> None:
        forking.refuse_if_forked()
        if not self.network.vocabulary.words:
            raise InputError(
                "This backbone has no words yet. Call its adapt(texts), and then compile the model."
            )

    # How Keras stores it

    def get_config(self) -> dict[str, Any]:
        self._require_words()
        settings = stored.backbone_settings(self.network, self._trainer.recipe)
        return {"name": self.name, "trainable": self.trainable, **settings}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        forking.refuse_if_forked()
        trainer = Trainer(SteppingModel(), *stored.backbone_network(config), fits=0)
        trainer.refresh()
        return cls(trainer, name=config["name"], trainable=config["trainable"])

    def save_own_variables(self, store: Any) -> None:
        self._require_words()
        arrays.write_backbone(store, self.network)

    def load_own_variables(self, store: Any) -> None:
        with self._trainer.trying_a_random_start(legacy.lack_a_factorised_table(store.keys())):
            arrays.read_backbone(store, self.network)
        self._trainer.refresh()
        self._track_parts()

    def __dir__(self) -> list[str]:
        """Keras would store each layer that it finds here again, by its attribute's name."""
        return [name for name in super().__dir__() if name != "_parts"]
