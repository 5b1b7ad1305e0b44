"""From a sentence vector, and in some models the text's n-grams, to logits."""

import keras
import numpy as np

from mvcnn_tf.layers.calibration import Calibration
from mvcnn_tf.layers.linear_ngrams import LinearNGrams
from mvcnn_tf.seeding import derive_seed, new_layers

_MOST_LINEAR_WEIGHTS = 12_000_000
_FEWEST_LINEAR_BUCKETS = 1 << 12


class Head:
    """`dense` and `linear` are None until there are classes. Some models never have `linear`.

    Args:
        width: Of the sentence vector.
        most_buckets: The most rows of the linear path; 0 is no such path.
        seed: Decides how a new class's weights start.
    """

    def __init__(self, width: int, most_buckets: int, seed: int) -> None:
        self.width = width
        self.most_buckets = most_buckets
        self._seed = seed
        self._piece_dim = 0
        self.dense: keras.layers.Dense | None = None
        self.linear: LinearNGrams | None = None
        self.calibration = Calibration(two_paths=most_buckets > 0, name="calibration")

    @property
    def buckets(self) -> int | None:
        """The rows that the linear path has."""
        return None if self.linear is None else self.linear.buckets

    def start_afresh(self, classes: int, buckets: int | None = None) -> None:
        """Makes new layers. By default the linear path takes as many rows as it can afford."""
        self.dense = self.linear = None
        if not classes:
            return
        with new_layers(derive_seed(self._seed, classes)):
            self.dense = keras.layers.Dense(classes, name="head")
            self.dense.build((None, self.width))
            if self.most_buckets:
                buckets = buckets or min(self.most_buckets, _affordable_buckets(classes))
                self.linear = LinearNGrams(classes, buckets, self._piece_dim, name="linear")

    def read_pieces(self, dim: int) -> None:
        """From now on the linear path takes a text's vector of this width too; 0 is none."""
        old, self._piece_dim = self.linear, dim
        if old is None or old.piece_dim == dim:
            return
        with new_layers():
            self.linear = LinearNGrams(old.classes, old.buckets, dim, name="linear")
        self.linear.trainable = old.trainable
        for name in ("table", "idf", "bias"):
            getattr(self.linear, name).assign(getattr(old, name).numpy())

    def grow(self, classes: int) -> None:
        """Makes layers for more classes, in which the present ones keep their weights."""
        before = (self.dense, self.linear)
        self.start_afresh(classes, self.buckets)
        for old, new in zip(before, (self.dense, self.linear), strict=True):
            if old is None or new is None:
                continue
            new.trainable = old.trainable
            for kept, longer in zip(old.get_weights(), new.weights, strict=True):
                longer.assign(np.concatenate([kept, longer.numpy()[..., kept.shape[-1] :]], -1))

    def merged_weights(self, sources: np.ndarray, multi_label: bool) -> list[list[np.ndarray]]:
        """Returns each layer's weights for new classes. `sources[old, new]` marks their parts.

        Old classes seldom answer the same text, so the sum of what sets each apart, on the mean of
        their biases, comes close to the greatest of their logits.
        """
        means, merged = sources / np.maximum(sources.sum(0), 1), []
        for layer in filter(None, (self.dense, self.linear)):
            arrays = []
            for weight in layer.weights:
                values = weight.numpy()
                if weight.name == "bias":
                    values = values @ means
                elif layer is self.dense and not multi_label:  # Only differences count there.
                    common = values.mean(1, keepdims=True)
                    values = common + (values - common) @ sources
                elif weight.name != "idf":
                    values = values @ sources
                arrays.append(values.astype(np.float32))
            merged.append(arrays)
        return merged

    def set_weights(self, by_layer: list[list[np.ndarray]]) -> None:
        for layer, arrays in zip(filter(None, (self.dense, self.linear)), by_layer, strict=False):
            layer.set_weights(arrays)


def _affordable_buckets(classes: int) -> int:
    power_of_two = 1 << ((_MOST_LINEAR_WEIGHTS // classes).bit_length() - 1)
    return max(power_of_two, _FEWEST_LINEAR_BUCKETS)
