"""The recipe's L2 penalties."""

import keras

from mvcnn_tf.layers import WideConv2D
from mvcnn_tf.network import Network
from mvcnn_tf.training.recipe import Recipe


def set_penalties(network: Network, recipe: Recipe) -> None:
    """Keras adds them to the loss. They go with a variable, so set them again after growth."""
    layers = [*network.encoder.layers, network.head.dense]
    convolutions = [layer for layer in layers if isinstance(layer, WideConv2D)]
    dense_kernels = [layer.kernel for layer in layers if isinstance(layer, keras.layers.Dense)]
    last = len(recipe.conv_l2) - 1
    groups = [
        (network.input_stage.embedding.tables, recipe.table_l2),
        (dense_kernels, recipe.dense_l2),
        *((layer.kernels, recipe.conv_l2[min(n, last)]) for n, layer in enumerate(convolutions)),
    ]
    for variables, strength in groups:
        for variable in variables:
            variable.regularizer = keras.regularizers.L2(strength / 2) if strength else None
