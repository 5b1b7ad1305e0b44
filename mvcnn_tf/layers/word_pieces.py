"""A channel that knows the pieces of words in many languages."""

from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.layers.operation import Operation
from mvcnn_tf.quantization import Quantized
from mvcnn_tf.scopes import outside_strategy
from mvcnn_tf.text.piece_vectors import PieceTable


@keras.saving.register_keras_serializable("mvcnn_tf")
class WordPieces(keras.layers.Layer):
    """Holds a frozen table of pieces, and learns to map a word's sum of them to a word vector.

    The sums are made with the batches, from `pieces`, since nothing about them is learned.

    Input `[words, dim]`, output `[words, width]`.

    Args:
        rows: The number of pieces and phrases.
        dim: The width of a row.
        width: Of a word vector.

    Call arguments:
        dropout: The share of each word's input dimensions to hide.
    """

    def __init__(self, rows: int, dim: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rows, self.dim, self.width = rows, dim, width

        def fixed(name: str, shape: tuple[int, ...], dtype: str) -> keras.Variable:
            # Workers cannot mirror int8, and have no need to mirror what never changes.
            settings = {"initializer": "zeros", "trainable": False, "autocast": False}
            return outside_strategy(
                lambda: self.add_weight(shape, dtype=dtype, name=name, **settings)
            )

        self.keys = fixed("keys", (rows,), "int32")
        self.table = fixed("table", (rows, dim), "int8")
        self.scales = fixed("scales", (1, dim), "float32")
        self.seed_generator = keras.random.SeedGenerator()
        self.kernel = self.add_weight(name="kernel", shape=(dim, width), initializer="zeros")
        self.built = True

    @property
    def pieces(self) -> PieceTable:
        return PieceTable(self.keys.value, Quantized(self.table.value, self.scales.value))

    def fill(self, pieces: PieceTable) -> None:
        self.keys.assign(pieces.keys)
        self.table.assign(pieces.table.values)
        self.scales.assign(pieces.table.scales)

    def call(self, sums: tf.Tensor, dropout: float = 0) -> tf.Tensor:
        if dropout:
            sums = keras.random.dropout(sums, dropout, seed=self.seed_generator)
        return sums @ self.kernel

    def compute_output_spec(self, sums: keras.KerasTensor, dropout: float = 0) -> keras.KerasTensor:
        return keras.KerasTensor((*sums.shape, self.width))

    def fold(self, to_logits: Any) -> list[Operation]:
        """`to_logits` is the linear path's matrix for a text's vector."""
        arrays = {**self.pieces._asdict(), "to_words": self.kernel.value, "to_logits": to_logits}
        return [Operation("pieces", arrays)]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rows": self.rows, "dim": self.dim, "width": self.width}
