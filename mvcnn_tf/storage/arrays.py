"""A network's arrays by name, in a Keras weights file or any other mapping."""

import json
from typing import Any

import numpy as np

from mvcnn_runtime.abstention import Abstention, checked_confidence
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Labels
from mvcnn_tf.network import Network
from mvcnn_tf.storage.config import FORMAT_VERSION, check_versions, split_words

_SETTINGS, _FAMILIARITY = "settings", "familiarity"
# The sizes of these follow from the stored words, labels and pieces.
_TABLES, _MADE_BY_FIT = ("embedding.",), ("head.", "linear.", "pieces.")


def write_arrays(store: Any, network: Network, settings: dict[str, Any]) -> None:
    """`settings` are `learned_settings`, and anything else that JSON holds."""
    versions = {"format_version": FORMAT_VERSION, "tokenizer_version": network.tokenizer.version}
    below, familiarity = network.abstention or (None, None)
    settings = settings | {"abstain_below": below}
    if familiarity is not None:
        store[_FAMILIARITY] = familiarity
    store[_SETTINGS] = np.frombuffer(json.dumps(versions | settings).encode(), np.uint8)
    for name, variable in network.named_variables().items():
        store[name] = variable.numpy()


def has_named_arrays(store: Any) -> bool:
    return _SETTINGS in store


def read_arrays(store: Any, network: Network) -> tuple[dict[str, Any], Abstention | None]:
    """Gives the network the stored words, labels and weights. Returns the rest of what is there."""
    settings = json.loads(store[_SETTINGS].tobytes())
    check_versions(settings)
    arrays = {name: store[name] for name in store.keys() - {_SETTINGS}}
    familiarity = arrays.pop(_FAMILIARITY, None)
    abstention = _abstention(settings.get("abstain_below"), familiarity)  # not in format 3
    _check_architecture(arrays, network)
    labels = Labels(settings["labels"], settings["multi_label"])
    network.take_tokenizer(settings["tokenizer_version"])
    network.take_words(split_words(settings["words"]))
    network.take_pieces(settings.get("piece_shape"))  # which format 3 does not have
    network.take_labels(labels, settings["linear_buckets"])
    network.threshold = settings["threshold"]
    for name, variable in network.named_variables().items():
        variable.assign(arrays[name])
    return settings, abstention


def _abstention(below: Any, familiarity: Any) -> Abstention | None:
    if (below := checked_confidence(below)) is None:
        return None
    if familiarity is None:
        return Abstention(below)
    points = np.array(familiarity)
    if points.dtype != np.int16 or points.shape[:-1] != (2,) or not points.size:
        raise InputError("The weights are damaged: their familiarity is not two rows of points.")
    return Abstention(below, points)


def _check_architecture(arrays: dict[str, np.ndarray], network: Network) -> None:
    def shapes(named: dict[str, Any]) -> dict[str, tuple[int, ...]]:
        return {
            name: tuple(array.shape[1:] if name.startswith(_TABLES) else array.shape)
            for name, array in named.items()
            if not name.startswith(_MADE_BY_FIT)
        }

    stored, own = shapes(arrays), shapes(network.named_variables())
    if "head.kernel" in arrays:  # which layers with no weights could still have made another width
        stored["head"], own["head"] = arrays["head.kernel"].shape[:1], (network.head.width,)
    for name in sorted(stored.keys() | own.keys()):
        if stored.get(name) != own.get(name):
            raise InputError(
                f"The weights are of another architecture: their {name} has the shape "
                f"{stored.get(name)}, and this model's {own.get(name)}. Build the model with the "
                "same options, or open a .keras file with load_model."
            )
