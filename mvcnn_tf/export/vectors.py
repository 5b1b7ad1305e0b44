"""A network's word vectors, for gensim."""

from typing import Any

import numpy as np

from mvcnn_tf.network import Network
from mvcnn_tf.text.vocabulary import RESERVED


def keyed_vectors(network: Network, channel: int | None) -> Any:
    """Of one channel, or of all side by side."""
    from gensim.models import KeyedVectors  # which is slow to import

    embedding = network.input_stage.embedding
    chosen = range(len(embedding.dims)) if channel is None else [channel]
    table = np.hstack([embedding.get_channel(number)[RESERVED:] for number in chosen])
    vectors = KeyedVectors(table.shape[1])
    vectors.add_vectors(network.vocabulary.words, table)
    return vectors
