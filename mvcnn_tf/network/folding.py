"""Folds a network into named arrays and operations. `predict` and every export run those."""

from dataclasses import dataclass, field, replace

import numpy as np

from mvcnn_runtime.abstention import Abstention
from mvcnn_runtime.labels import Labels
from mvcnn_runtime.provenance import Provenance
from mvcnn_tf.layers.operation import Operation
from mvcnn_tf.network.chain import as_chain, fold_keras_layer
from mvcnn_tf.network.network import Network
from mvcnn_tf.text import Tokenizer
from mvcnn_tf.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Folded:
    """All that it takes to answer, with no Keras layer unless the encoder has a user's own.

    Attributes:
        tokenizer: Cuts a text into words.
        vocabulary: Gives a word its id.
        labels: The classes, in the order of the logits.
        threshold: What a label's probability has to reach, in a multi-label model.
        words: From a word's id to its vector.
        spelling: From a word's characters to a vector that is added to that; may be empty.
        encoder: From a text's word vectors to its sentence vector.
        sentence_width: The size of that.
        head: From the sentence vector to logits. It is empty while there are no labels.
        linear: From a text's n-grams to logits of their own, if the model has that path.
        calibration: From those one or two sets of logits to the final ones.
        pieces: From word pieces and phrases to more of a word's vector and of the linear path's
            logits, if the model has that table.
        abstention: When a text gets no answer, if that has been tuned.
        provenance: Where the model came from, for an export to record.
        familiarity: As in `Abstention`, for measuring drift in a model that has no such table.
        holds_shipped_weights: Whether it may, so that an export has to carry their notice.
    """

    tokenizer: Tokenizer
    vocabulary: Vocabulary
    labels: Labels
    threshold: float
    words: list[Operation]
    spelling: list[Operation]
    encoder: list[Operation]
    sentence_width: int
    head: list[Operation]
    linear: Operation | None
    calibration: Operation
    pieces: Operation | None = None
    abstention: Abstention | None = None
    provenance: Provenance = field(default_factory=Provenance)
    familiarity: np.ndarray | None = None
    holds_shipped_weights: bool = True


def fold(network: Network) -> Folded:
    """The arrays are the network's own variables, so the result follows them as they change."""
    stage, head = network.input_stage, network.head
    words, spelling = stage.embedding.fold(), []
    if stage.projection is not None:
        words += stage.projection.fold(0)
    if stage.projection is not None and stage.spelling is not None:
        spelling = stage.spelling.fold(known_words=not stage.spells_only_unknown_words)
        spelling += stage.projection.fold(1)

    if (chain := as_chain(network.encoder)) is None:
        encoder = [Operation("call_keras", settings={"model": network.encoder})]
    else:
        encoder = _merged([operation for link in chain for operation in link.operations])

    pieces = None
    if stage.pieces is not None:
        kernel = None if head.linear is None else head.linear.kernel
        (pieces,) = stage.pieces.fold(None if kernel is None else kernel.value)

    return Folded(
        network.tokenizer,
        network.vocabulary,
        network.labels,
        network.threshold,
        words,
        spelling,
        encoder,
        head.width,
        head=[] if head.dense is None else fold_keras_layer(head.dense),
        linear=None if head.linear is None else head.linear.fold()[0],
        calibration=head.calibration.fold()[0],
        pieces=pieces,
        abstention=network.abstention,
    )


def _merged(operations: list[Operation]) -> list[Operation]:
    """A linear row convolution sums the pairs of rows itself, and so writes half as much."""
    merged: list[Operation] = []
    for operation in operations:
        if operation.kind == "sum_row_pairs" and merged and _can_sum_pairs(merged[-1]):
            merged[-1] = replace(merged[-1], settings=merged[-1].settings | {"sums_pairs": True})
        else:
            merged.append(operation)
    return merged


def _can_sum_pairs(operation: Operation) -> bool:
    if operation.kind != "row_convolution" or "bias" in operation.arrays:
        return False
    has_even_rows = operation.arrays["kernel_0"].shape[1] % 2 == 0
    return has_even_rows and operation.settings == {"activation": "linear"}
