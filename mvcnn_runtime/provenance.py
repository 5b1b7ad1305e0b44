"""Where a model came from. Each of its files records this, and none of it quotes a text."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError

_ID_DIGITS = 16


@dataclass(frozen=True)
class Usual:
    """What the model made of its validation texts. A server holds its traffic against this.

    Attributes:
        labels: For each class, the number of texts for which it was the most probable.
        confidence: The mean probability of the most probable class.
        confidence_deviation: Its standard deviation.
        unfamiliar: The share of the texts that were unlike the training texts.
    """

    labels: list[int]
    confidence: float
    confidence_deviation: float
    unfamiliar: float

    def __post_init__(self) -> None:
        shares = (self.confidence, self.confidence_deviation, self.unfamiliar)
        are_counts = all(type(count) is int and 0 <= count < 2**53 for count in self.labels)
        if not (are_counts and any(self.labels) and all(0 <= share <= 1 for share in shares)):
            raise ValueError("what validation saw is out of range")

    @classmethod
    def of(cls, probabilities: np.ndarray, familiar: np.ndarray) -> "Usual":
        tops = np.nan_to_num(probabilities.max(1)).astype(float)
        counts = np.bincount(probabilities.argmax(1), minlength=probabilities.shape[1])
        shares = (tops.mean(), tops.std(), 1 - familiar.mean())
        return cls(counts.tolist(), *(round(float(share), 6) for share in shares))


@dataclass(frozen=True)
class Provenance:
    """A model that no run trained has only the first three, and `text_hashes`.

    Attributes:
        id: A hash of all that decides the model's answers.
        model: The architecture's name.
        package_version: That of the package which trained it.
        data: Each input's `role`, `name`, `sha256` and `bytes`.
        rows: How many rows training was given, with those of any added files.
        settings: What training was asked to do.
        scores: The main ones, by split.
        reading: The flags by which its data was read.
        usual: What validation saw.
        text_hashes: The `digest` of its `LabelledTexts`, which stay with the run.
    """

    id: str = ""
    model: str = ""
    package_version: str = ""
    data: list[dict[str, Any]] = field(default_factory=list)
    rows: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)
    usual: Usual | None = None
    text_hashes: str | None = None

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the columns that were joined into a text, unless that is just `text`."""
        names = self.reading.get("text_column")
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            return ()
        return () if names == ["text"] or all(map(str.isdecimal, names)) else tuple(names)

    def made_smaller(self, identity: str) -> "Provenance":
        """For a copy that was rounded or pruned, and so does not answer quite as this one does."""
        settings = {"made_smaller_from": self.id, **self.settings}
        return dataclasses.replace(self, id=identity, settings=settings)

    def as_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: Any) -> "Provenance":
        """Keys that a later release added are passed over."""
        try:
            given = {name: stored.get(name, blank) for name, blank in vars(cls()).items()}
            for name, blank in vars(cls()).items():
                if blank is not None and type(given[name]) is not type(blank):
                    raise TypeError(f"{name} is of the wrong type")
            if not all(isinstance(x, dict) for x in (*given["data"], *given["scores"].values())):
                raise TypeError("its data or scores are of the wrong type")
            if not re.fullmatch("[0-9a-f]{0,64}", given["id"]):  # It is sent as a header.
                raise ValueError("the id is not hexadecimal")
            given["usual"] = Usual(**given["usual"]) if given["usual"] else None
            return cls(**given)
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"the record of its origin is damaged: {error!s:.100}") from None


def content_id(settings: Any, arrays: Mapping[str, np.ndarray]) -> str:
    """Returns a hash of some arrays, and of anything that JSON holds."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:_ID_DIGITS]
