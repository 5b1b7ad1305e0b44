"""The n-grams that most excite each filter (Kalchbrenner et al., 2014, figure 4)."""

import heapq
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.layers import WideConv2D

if TYPE_CHECKING:
    from mvcnn_tf.models.network import TextNetwork

_BATCH = 100


@dataclass(frozen=True)
class Filter:
    """A filter over `size` tokens. `ngrams` maps each to its activation, the highest first."""

    size: int
    ngrams: dict[str, float]


def top_ngrams(model: "TextNetwork", texts: Any, count: int) -> list[Filter]:
    """For the first convolution. A text offers each filter its one best n-gram."""
    layer = next((x for x in model.encoder.layers if isinstance(x, WideConv2D)), None)
    if layer is None:
        raise InputError(f"{model.name} has no convolution, and so no filters.")
    front = keras.Model(model.encoder.input, layer.output)
    front.supports_masking, front.compute_mask = True, lambda inputs, mask: None  # or Keras warns
    sizes = [size for size in layer.filter_sizes for _ in range(layer.filters)]

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.string)], autograph=False)
    def activations(tokens: tf.Tensor) -> tf.Tensor:
        found = model._look_up(tokens if model._lexicon else model._vocabulary.table.lookup(tokens))
        maps = front(found.vectors, mask=found.mask)
        return tf.reduce_sum(maps, 2) if layer.rowwise else maps

    best: list[dict[str, float]] = [{} for _ in sizes]
    examples = tokenize(as_examples(texts), model.tokenizer)
    for tokens, _, _ in Batches(examples, None, np.zeros(len(examples)), _BATCH).by_length():
        maps, words = activations(tokens).numpy(), tokens.numpy()
        lengths = (words != b"").sum(1)[:, None, None]
        maps[
            np.arange(maps.shape[1])[:, None] >= np.where(lengths, lengths + sizes - 1, 0)
        ] = -np.inf
        for column, (size, found) in enumerate(zip(sizes, best, strict=True)):
            ends, values = maps[:, :, column].argmax(1) + 1, maps[:, :, column].max(1)
            for row in np.flatnonzero(values > -np.inf):
                ngram = b" ".join(words[row, max(ends[row] - size, 0) : ends[row]]).decode().strip()
                found[ngram] = max(float(values[row]), found.get(ngram, -np.inf))
            best[column] = dict(heapq.nlargest(count, found.items(), key=lambda item: item[1]))
    return [Filter(size, found) for size, found in zip(sizes, best, strict=True)]
