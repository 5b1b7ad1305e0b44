"""Reads an encoder as a chain, in which each layer takes the output of the one before."""

import dataclasses
from typing import NamedTuple

import keras

from mvcnn_tf.layers import DynamicKMaxPooling, SentenceLengths
from mvcnn_tf.layers.operation import CannotFold, Operation, activation_name


class Link(NamedTuple):
    """A layer, whether it also takes the texts' own lengths, and what it folds into."""

    layer: keras.layers.Layer
    takes_lengths: bool
    operations: list[Operation]


def as_chain(encoder: keras.Model) -> list[Link] | None:
    """None if the encoder branches, or has a layer that does not fold."""
    try:
        return _links(encoder)
    except CannotFold:
        return None


def fold_keras_layer(layer: keras.layers.Layer) -> list[Operation]:
    """For the few of Keras's own layers that fold."""
    if type(layer) is keras.layers.Flatten and layer.data_format == "channels_last":
        return [Operation("flatten")]
    if type(layer) not in (keras.layers.Activation, keras.layers.Dense):
        raise CannotFold
    arrays = {weight.name: weight.value for weight in layer.weights}
    if not arrays.keys() <= {"kernel", "bias"}:  # LoRA, or Keras's own quantising
        raise CannotFold
    return [Operation("affine", arrays, {"activation": activation_name(layer.activation)})]


def _links(encoder: keras.Model) -> list[Link]:
    if isinstance(encoder, keras.Sequential):  # whose layers remember each shorter form of it
        raise CannotFold
    words = flowing = encoder.inputs[0]
    lengths, links = [], []
    for layer in encoder.layers:
        if isinstance(layer, keras.layers.InputLayer):
            continue
        first, *others = keras.tree.flatten(layer.input)
        if type(layer) is SentenceLengths and first is words:
            lengths.append(layer.output)
            continue
        takes_lengths = isinstance(layer, DynamicKMaxPooling) and len(others) == 1
        takes_lengths = takes_lengths and any(others[0] is tensor for tensor in lengths)
        if first is not flowing or (others and not takes_lengths):
            raise CannotFold
        links.append(Link(layer, takes_lengths, _operations(layer, takes_lengths)))
        flowing = layer.output
    if flowing is not encoder.outputs[0] or len(encoder.operations) != len(encoder.layers):
        raise CannotFold
    return links


def _operations(layer: keras.layers.Layer, takes_lengths: bool) -> list[Operation]:
    if layer.compute_dtype != "float32":
        raise CannotFold
    # An inherited `fold` would not say what a subclass with a `call` of its own does.
    if "fold" not in vars(type(layer)):
        return fold_keras_layer(layer)
    if not takes_lengths:
        return layer.fold()
    (pooling,) = layer.fold()
    return [dataclasses.replace(pooling, settings=pooling.settings | {"text_lengths": True})]
