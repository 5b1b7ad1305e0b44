"""The default objective: a sentence picks the rest of its own text out of a batch of others."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.batches import Batches, prefetched
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.network import Network
from mvcnn_tf.seeding import derive_seed
from mvcnn_tf.text.word_list import WordBatch
from mvcnn_tf.training.pretraining.objectives import Objective
from mvcnn_tf.training.pretraining.windows import kept_shares
from mvcnn_tf.training.priming import dropout_states
from mvcnn_tf.training.stepping import of_any_size

_LONGEST_PART = 48  # tokens
_REACH = 200  # tokens on each side of a part
_SUBSAMPLING = 3e-4
_DIM = 50
_SHARPNESS = 10.0  # times the cosine

# The parts' words, their contexts' rows in the head's table, and the numbers of their texts.
MatchingBatch = tuple[WordBatch, tf.Tensor, tf.Tensor]


class Parts(NamedTuple):
    """Spans of a block's tokens, which lie end to end. Each lies within the span of its text."""

    starts: np.ndarray
    ends: np.ndarray
    text_starts: np.ndarray
    text_ends: np.ndarray


def cut_into_parts(lengths: np.ndarray, texts: np.ndarray, random: np.random.Generator) -> Parts:
    """Cuts sentences of these lengths, which `texts` assigns to their texts in ascending order.

    A part is a sentence, or a piece of one that is long or alone in its text. A text of a single
    token has no context to give, and so it has no part.
    """
    lengths, texts = lengths[lengths > 0], texts[lengths > 0]
    edges = np.append(0, lengths.cumsum())
    text_starts, text_ends = (edges[np.searchsorted(texts, texts, x)] for x in ("left", "right"))
    is_alone = text_ends - text_starts == lengths
    pieces = np.maximum(-(-lengths // _LONGEST_PART), 1 + is_alone) * (text_ends - text_starts > 1)
    owners = np.repeat(np.arange(len(lengths)), pieces)
    numbers = np.arange(len(owners)) - (pieces.cumsum() - pieces)[owners]
    shifts = random.uniform(-0.25, 0.25, len(lengths))[owners]  # so that each epoch has new cuts

    def border(number: np.ndarray) -> np.ndarray:
        is_inner = (number > 0) & (number < pieces[owners])
        share = (number + shifts * is_inner) / pieces[owners]
        return edges[owners] + np.rint(share * lengths[owners]).astype(np.int64)

    return Parts(border(numbers), border(numbers + 1), text_starts[owners], text_ends[owners])


class Contexts:
    """The bag of words around each part. `rows` has each token's row in a table, or 0 for none."""

    def __init__(self, parts: Parts, rows: np.ndarray) -> None:
        self._rows = np.append(rows[rows > 0], 0).astype(np.int32)
        kept_before = np.append(0, np.cumsum(rows > 0))
        first = np.maximum(parts.text_starts, parts.starts - _REACH)
        last = np.minimum(parts.text_ends, parts.ends + _REACH)
        self._borders = kept_before[np.stack([first, parts.starts, parts.ends, last])]

    def of(self, parts: np.ndarray) -> np.ndarray:
        """Returns their rows, `[parts, words]`, padded with 0."""
        first, start, end, last = self._borders[:, parts, None]
        places = first + np.arange((start - first + last - end).max())
        places += (places >= start) * (end - start)
        return self._rows[np.where(places < last, places, -1)]


class _Head(keras.layers.Layer):
    """Gives the cosine of each sentence vector with each bag of words, `[batch, batch]`."""

    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.kernel = self.add_weight((width, _DIM), name="kernel")
        self.table = self.add_weight((words + 1, _DIM), "random_normal", name="table")
        self.built = True

    def call(self, sentences: tf.Tensor, contexts: tf.Tensor) -> tf.Tensor:
        places = tf.where(contexts > 0)
        # Row 0 is always read: TensorFlow crashes when it joins replicas' gradients of no rows.
        rows, positions = tf.unique(tf.pad(tf.gather_nd(contexts, places), [[1, 0]]))
        vectors, count = tf.gather(self.table.value, rows), tf.shape(contexts)[0]
        bags = tf.sparse.segment_sqrt_n(vectors, positions[1:], places[:, 0], num_segments=count)
        return tf.matmul(_directions(sentences @ self.kernel), _directions(bags), transpose_b=True)


def _directions(vectors: tf.Tensor) -> tf.Tensor:
    """What all of a batch's vectors share tells none of them apart, and would hide the rest."""
    return tf.math.l2_normalize(vectors - tf.reduce_mean(vectors, 0), 1, epsilon=1e-8)


class ContextMatching(Objective):
    """The loss is the cross-entropy of each part's choice among the contexts of its batch.

    A context never holds its part, so only the sentence vector can link the two. The encoder thus
    learns what lasts through a text, such as its subject and its tone. It does so under the
    recipe's dropout, which it will meet again in `fit`.

    Args:
        network: What is pretrained.
        counts: As for any objective.
        words: The corpus's frequent words with their counts. The network need not know them.
        max_change: The recipe's `pretrain_max_change`.
    """

    _block_batches: Iterator[MatchingBatch]

    def __init__(
        self, network: Network, counts: np.ndarray, words: Mapping[str, int], max_change: float
    ) -> None:
        self._kept = kept_shares(np.array([0, *words.values()]), _SUBSAMPLING)
        super().__init__(network, counts)
        self.trained = network.backbone_layers  # with the dropout, whose state a checkpoint holds
        for number, state in enumerate(dropout_states(network)):
            state.assign([derive_seed(network.seed, number), 0])
        rows = {word: row for row, word in enumerate(words, 1)}
        self._row_of = lambda word: rows.get(word, 0)  # Keras would track a dictionary.
        self._max_change = 0 if network.input_stage.embedding.trainable_weights else max_change
        limited = [x for layer in self.trained for x in layer.trainable_weights if self._max_change]
        start = [(weight, weight.numpy()) for weight in limited]
        self._start = lambda: start  # Nor are these to be tracked.

        # One pipeline serves all blocks: TensorFlow never frees a new pipeline's functions.
        one = tf.ones([1, 1], tf.int32)
        example = (self.words.batch(one), one, one[0])
        batches = tf.data.Dataset.from_generator(
            lambda: (tuple(_tensors(batch)) for batch in self._block_batches),
            output_signature=tuple(map(of_any_size, _tensors(example))),
        )
        self._pipeline = prefetched(batches.map(lambda *tensors: (_like(example, tensors),)))

    def add_head(self) -> None:
        self.head = _Head(len(self._kept) - 1, self.network.encoder.output_shape[-1])

    def call(self, batch: MatchingBatch, training: bool = False) -> tf.Tensor:
        words, contexts, texts = batch
        rows = self.network.word_vectors(words, training)
        sentences = self.network.sentence_vectors(rows, words.places, training, training)
        logits = _SHARPNESS * self.head(sentences, contexts)
        # The context of another part of the same text is no wrong answer.
        is_own = tf.eye(tf.size(texts), dtype=tf.bool)
        logits = tf.where(tf.equal(texts[:, None], texts) & ~is_own, -1e4, logits)
        return tf.nn.sparse_softmax_cross_entropy_with_logits(tf.range(tf.size(texts)), logits)

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, *args: Any, **kwargs: Any
    ) -> tf.Tensor:
        return tf.nn.compute_average_loss(y_pred)

    def batches(self, block: Tokenized, size: int, seed: int) -> tuple[tf.data.Dataset, int]:
        random, tokens = np.random.default_rng(seed), block.own_tokens()
        parts = cut_into_parts(block.lengths, block.labels, random)
        if not (count := len(parts.starts)):
            return self._pipeline, 0
        rows = np.array([self._row_of(word) for word in block.words])[tokens]
        contexts = Contexts(parts, rows * (random.random(len(rows)) < self._kept[rows]))
        spans = (parts.starts, parts.ends - parts.starts, parts.text_starts, np.ones(count))
        examples = Tokenized(block.words, tokens, *spans)
        batches = Batches(examples, self.network.word_list, np.arange(count), size)
        texts = np.unique(parts.text_starts, return_inverse=True)[1].astype(np.int32)
        self._block_batches = (
            (words, contexts.of(chosen.numpy()), texts[chosen.numpy()])
            for words, chosen, _ in batches.first_epoch(seed)
        )
        return self._pipeline, batches.steps

    def finish(self) -> None:
        """Takes the weights back towards their start, if they have moved too far from it."""
        tables = set(map(id, self.network.input_stage.tables))
        dense = [(weight, old) for weight, old in self._start() if id(weight) not in tables]
        moved = math.hypot(*(np.linalg.norm(weight.numpy() - old) for weight, old in dense))
        allowed = self._max_change * math.hypot(*(np.linalg.norm(old) for _, old in dense))
        for weight, old in self._start() if moved > allowed else ():
            weight.assign(old + (weight.numpy() - old) * (allowed / moved))


def _tensors(batch: Any) -> list[tf.Tensor]:
    """A generator's signature has no way to say None, which a `WordBatch` may hold."""
    return [tensor for tensor in tf.nest.flatten(batch) if tensor is not None]


def _like(example: Any, tensors: tuple[tf.Tensor, ...]) -> Any:
    given = iter(tensors)

    def next_one(own: tf.Tensor | None) -> tf.Tensor | None:
        return None if own is None else next(given)

    return tf.nest.map_structure(next_one, example)
