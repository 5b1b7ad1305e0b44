"""Keeps the record of where a model came from true, however the model changes afterwards."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mvcnn_runtime.provenance import Provenance, content_id
from mvcnn_runtime.version import VERSION
from mvcnn_tf.network import Network

_OF_A_THRESHOLD = ("coverage", "precision")


@dataclass(frozen=True)
class Record:
    """What a run found out about a model.

    Attributes:
        weights: A hash of the weights that it was made for.
        familiarity: As in `Abstention`, for measuring drift in a model that has no such table.
    """

    provenance: Provenance = field(default_factory=Provenance)
    weights: str = ""
    familiarity: np.ndarray | None = None

    def brought_up_to_date(self, network: Network, name: str, text_hashes: str | None) -> "Record":
        """Gives it the network's id, and leaves out whatever no longer holds."""
        weights, tokenizer = _weights_hash(network), network.tokenizer
        below, points = network.abstention or (None, None)
        rules = [weights, tokenizer.version, tokenizer.max_tokens, network.threshold, below]
        identity = content_id(rules, {} if points is None else {"familiarity": points})

        kept = self
        if weights != self.weights:
            kept = Record(Provenance(package_version=VERSION, reading=self.provenance.reading))
        changes: dict[str, Any] = {"id": identity, "model": name, "text_hashes": text_hashes}
        if identity != kept.provenance.id:
            changes["scores"] = {
                split: {key: x for key, x in scores.items() if key not in _OF_A_THRESHOLD}
                for split, scores in kept.provenance.scores.items()
            }
            changes["settings"] = {
                key: x for key, x in kept.provenance.settings.items() if key != "precision"
            }
        provenance = dataclasses.replace(kept.provenance, **changes)
        return Record(provenance, weights, kept.familiarity if points is None else None)

    def with_facts(self, **facts: Any) -> "Record":
        return dataclasses.replace(self, provenance=dataclasses.replace(self.provenance, **facts))


def _weights_hash(network: Network) -> str:
    settings = [list(network.vocabulary.words), list(network.labels.values), network.labels.multi]
    arrays = {name: variable.numpy() for name, variable in network.named_variables().items()}
    return content_id(settings, arrays)
