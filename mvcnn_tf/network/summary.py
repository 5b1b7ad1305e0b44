"""A network as one Keras graph, for `summary` to print."""

import keras

from mvcnn_tf.network.network import Network
from mvcnn_tf.seeding import new_layers


def as_graph(network: Network, name: str) -> keras.Model:
    """It holds all the network's weights. It is only for show, and cannot be called."""
    stage, head = network.input_stage, network.head
    with new_layers():
        ids = keras.Input((None,), dtype="int32", name="word_ids")
        hashes = keras.Input((None,), dtype="int64", name="hashes")
        x = stage.embedding(ids)
        if stage.projection is not None:
            spelled = [] if stage.spelling is None else [stage.spelling(hashes, ids)]
            x = stage.projection([x, *spelled])
        if stage.pieces is not None:
            x = keras.layers.Add(name="with_pieces")([x, stage.pieces(hashes)])
        x = network.encoder(x)
        if head.dense is not None:
            linear = [] if head.linear is None else [head.linear(hashes)]
            x = head.calibration([head.dense(x), *linear])
        reads_hashes = stage.spelling is not None or head.linear is not None
        return keras.Model([ids, hashes] if reads_hashes else ids, x, name=name)


def uncounted(network: Network) -> str | None:
    """A sentence on the weights that do not exist yet, if there are any."""
    missing = []
    if network.unread_channels is not None or not network.vocabulary.words:
        missing.append("the word vectors")
    if not network.labels:
        missing.append("the head and the linear path" if network.head.most_buckets else "the head")
    if not missing:
        return None
    return (
        f"The count of weights leaves out {', and '.join(missing)}. They are often most of the "
        "model, and the first fit makes them, since their size depends on the data."
    )
