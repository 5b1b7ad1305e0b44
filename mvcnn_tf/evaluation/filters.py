"""The n-grams that most excite each filter (Kalchbrenner et al., 2014, figure 4)."""

import heapq
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.layers import WideConv2D
from mvcnn_tf.network import Network
from mvcnn_tf.seeding import new_layers
from mvcnn_tf.text.word_list import WordBatch

_BATCH = 100


@dataclass(frozen=True)
class Filter:
    """A filter over `size` tokens. `ngrams` maps each to its activation, the highest first."""

    size: int
    ngrams: dict[str, float]


def top_ngrams(network: Network, texts: Any, count: int) -> list[Filter]:
    """For the first convolution. A text offers each filter its one best n-gram."""
    layer = next((x for x in network.encoder.layers if isinstance(x, WideConv2D)), None)
    if layer is None:
        raise InputError("This model has no convolution, and so no filters.")
    with new_layers():
        front = keras.Model(network.encoder.input, layer.output)
    front.supports_masking, front.compute_mask = True, lambda inputs, mask: None  # or Keras warns
    sizes = np.repeat(layer.filter_sizes, layer.filters)

    def activations(batch: WordBatch) -> tf.Tensor:
        maps = front(tf.gather(network.word_vectors(batch), batch.places), mask=batch.places > 0)
        return tf.reduce_sum(maps, 2) if layer.rowwise else maps

    examples = tokenize(as_examples(texts), network.tokenizer)
    # Each text's number takes the place of its target.
    batches = Batches(examples, network.word_list, np.arange(len(examples)), _BATCH).by_length()
    traced = tf.function(activations, autograph=False).get_concrete_function(
        batches.element_spec[0]
    )
    best: list[dict[str, float]] = [{} for _ in sizes]
    for batch, numbers, _ in batches:
        chosen, maps = examples[numbers.numpy()], traced(batch).numpy()
        lengths, sentences = chosen.lengths[:, None, None], list(chosen.sentences())
        past_the_end = np.arange(maps.shape[1])[:, None] >= np.where(
            lengths, lengths + sizes - 1, 0
        )
        maps[past_the_end] = -np.inf
        for column, (size, found) in enumerate(zip(sizes, best, strict=True)):
            ends, values = maps[:, :, column].argmax(1) + 1, maps[:, :, column].max(1)
            for row in np.flatnonzero(values > -np.inf):
                ngram = " ".join(sentences[row][max(ends[row] - size, 0) : ends[row]])
                found[ngram] = max(float(values[row]), found.get(ngram, -np.inf))
            best[column] = dict(heapq.nlargest(count, found.items(), key=lambda item: item[1]))
    return [Filter(int(size), found) for size, found in zip(sizes, best, strict=True)]
