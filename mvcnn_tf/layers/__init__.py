"""Keras layers of the MVCNN and the DCNN. Time is always axis 1."""

from mvcnn_tf.layers.dynamic_k_max_pooling import DynamicKMaxPooling
from mvcnn_tf.layers.folding import Folding
from mvcnn_tf.layers.gated_context import GatedContext
from mvcnn_tf.layers.max_mean_pooling import MaxMeanPooling
from mvcnn_tf.layers.multichannel_embedding import MultichannelEmbedding
from mvcnn_tf.layers.nce_head import NCEHead
from mvcnn_tf.layers.row_bias import RowBias
from mvcnn_tf.layers.sentence_lengths import SentenceLengths
from mvcnn_tf.layers.sum_channels import SumChannels
from mvcnn_tf.layers.sum_over_time import SumOverTime
from mvcnn_tf.layers.token_ids import TokenIds
from mvcnn_tf.layers.wide_conv import WideConv2D

__all__ = [
    "DynamicKMaxPooling",
    "Folding",
    "GatedContext",
    "MaxMeanPooling",
    "MultichannelEmbedding",
    "NCEHead",
    "RowBias",
    "SentenceLengths",
    "SumChannels",
    "SumOverTime",
    "TokenIds",
    "WideConv2D",
]
