"""A network's arrays by name, in a Keras weights file or any other mapping."""

import json
from typing import Any

import numpy as np

from mvcnn_runtime.abstention import Abstention, checked_confidence
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Labels
from mvcnn_runtime.model_file import Contents
from mvcnn_runtime.planning.packing import unpacked, without_empty_rows
from mvcnn_runtime.provenance import Provenance
from mvcnn_tf.network import Network
from mvcnn_tf.storage.config import FORMAT_VERSION, backbone_sizes, check_versions, split_words
from mvcnn_tf.storage.origins import Record

_SETTINGS, _FAMILIARITY, _FOR_DRIFT = "settings", "familiarity", "familiarity_for_drift"
# The sizes of these follow from the stored words, labels and pieces.
_TABLES, _MADE_BY_FIT = ("embedding.",), ("head.", "linear.", "pieces.")
_HEAD = ("head.", "linear.", "calibration.")


def write_arrays(store: Any, network: Network, settings: dict[str, Any], record: Record) -> None:
    """`settings` are `learned_settings`, and anything else that JSON holds."""
    versions = {"format_version": FORMAT_VERSION, "tokenizer_version": network.tokenizer.version}
    below, familiarity = network.abstention or (None, None)
    settings = settings | {"abstain_below": below}
    settings |= {"provenance": record.provenance.as_json(), "weights_hash": record.weights}
    if record.familiarity is not None:
        store[_FOR_DRIFT] = record.familiarity
    if familiarity is not None:
        store[_FAMILIARITY] = familiarity
    _write(store, versions | settings, network.named_variables())


def write_backbone(store: Any, network: Network) -> None:
    _write(store, backbone_sizes(network), _without_head(network))


def _write(store: Any, settings: dict[str, Any], variables: dict[str, Any]) -> None:
    arrays = {name: variable.numpy() for name, variable in variables.items()}
    settings, arrays = without_empty_rows(Contents(settings, arrays))
    store[_SETTINGS] = np.frombuffer(json.dumps(settings).encode(), np.uint8)
    for name, array in arrays.items():
        store[name] = array


def has_named_arrays(store: Any) -> bool:
    return _SETTINGS in store


def read_arrays(store: Any, network: Network) -> tuple[dict[str, Any], Abstention | None, Record]:
    """Gives the network the stored words, labels and weights. Returns the rest of what is there."""
    settings, arrays = _read(store)
    familiarity = arrays.pop(_FAMILIARITY, None)
    abstention = _abstention(settings.get("abstain_below"), familiarity)  # not in format 3
    provenance = Provenance.from_json(settings.get("provenance", {}))
    for_drift = _points(arrays.pop(_FOR_DRIFT, None))
    record = Record(provenance, settings.get("weights_hash", ""), for_drift)
    _check_architecture(arrays, network.named_variables(), network.head.width)
    labels = Labels(settings["labels"], settings["multi_label"])
    _take_sizes(network, settings)
    network.take_labels(labels, settings["linear_buckets"])
    network.threshold = settings["threshold"]
    for name, variable in network.named_variables().items():
        variable.assign(arrays[name])
    return settings, abstention, record


def read_backbone(store: Any, network: Network) -> None:
    """Gives the network the stored words and weights, and leaves its head as it is."""
    settings, arrays = _read(store)
    _check_architecture(arrays, _without_head(network), network.head.width)
    _take_sizes(network, settings)
    for name, variable in _without_head(network).items():
        variable.assign(arrays[name])


def _without_head(network: Network) -> dict[str, Any]:
    return {name: x for name, x in network.named_variables().items() if not name.startswith(_HEAD)}


def _read(store: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    settings = json.loads(store[_SETTINGS].tobytes())
    check_versions(settings)
    return unpacked(Contents(settings, {name: store[name] for name in store.keys() - {_SETTINGS}}))


def _take_sizes(network: Network, settings: dict[str, Any]) -> None:
    network.take_tokenizer(settings["tokenizer_version"])
    network.take_words(split_words(settings["words"]))
    network.take_pieces(settings.get("piece_shape"))  # which format 3 does not have


def _abstention(below: Any, familiarity: Any) -> Abstention | None:
    below = checked_confidence(below)
    return None if below is None else Abstention(below, _points(familiarity))


def _points(familiarity: Any) -> np.ndarray | None:
    if familiarity is None:
        return None
    points = np.array(familiarity)
    if points.dtype != np.int16 or points.shape[:-1] != (2,) or not points.size:
        raise InputError("The weights are damaged: their familiarity is not two rows of points.")
    return points


def _check_architecture(
    arrays: dict[str, np.ndarray], variables: dict[str, Any], width: int
) -> None:
    def shapes(named: dict[str, Any]) -> dict[str, tuple[int, ...]]:
        return {
            name: tuple(array.shape[1:] if name.startswith(_TABLES) else array.shape)
            for name, array in named.items()
            if not name.startswith(_MADE_BY_FIT)
        }

    stored, own = shapes(arrays), shapes(variables)
    if "head.kernel" in arrays:  # which layers with no weights could still have made another width
        stored["head"], own["head"] = arrays["head.kernel"].shape[:1], (width,)
    for name in sorted(stored.keys() | own.keys()):
        if stored.get(name) != own.get(name):
            raise InputError(
                f"The weights are of another architecture: their {name} has the shape "
                f"{stored.get(name)}, and this model's {own.get(name)}. Build the model with the "
                "same options, or open a .keras file with load_model."
            )
