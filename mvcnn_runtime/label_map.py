"""`--label-map`: renames, merges and drops classes, in data and among a model's labels."""

import difflib
import logging
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_runtime.labels import Label, Labels, label_name

logger = logging.getLogger(__name__)

Changes = Mapping[Any, Any] | Iterable[str]  # {OLD: NEW}, or "OLD=NEW"; no NEW drops the class


class LabelMap:
    """All the changes apply at once, so two classes can swap names.

    Args:
        changes: What the user gave.
        known: The labels of the model and of the data.
    """

    def __init__(self, changes: Changes, known: Iterable[Label]) -> None:
        names = set(map(label_name, known))
        if isinstance(changes, Mapping):
            pairs = [
                (label_name(a), "" if b is None else label_name(b)) for a, b in changes.items()
            ]
        else:
            pairs = [
                _parsed(x, names) for x in ([changes] if isinstance(changes, str) else changes)
            ]
        self.new_names: dict[str, str] = {}
        for old, new in pairs:
            if self.new_names.setdefault(old, new) != new:
                raise InputError(f"--label-map gives {old!r} two new names. Choose one.")
            # The flags of last month's change may come again, when no file has the old name.
            if old not in names and (
                new not in names or difflib.get_close_matches(old, names, 1, 0.8)
            ):
                raise unknown_name("label in --label-map", old, sorted(names))

    def __bool__(self) -> bool:
        return bool(self.new_names)

    def of(self, label: Label) -> str:
        """Returns the label's new name, which is empty if it is dropped."""
        return self.new_names.get(label_name(label), label_name(label))

    def columns(self, old: Labels, padding: Iterable[str] = ()) -> tuple[Labels, np.ndarray]:
        """Returns a model's new labels, and marks `[old, new]` of the classes that each is made of.

        A model cannot have just one class, so it then takes a second from `padding`.
        """
        unchanged = dict(zip(old.names, old.values, strict=True))
        names = [name for name in dict.fromkeys(map(self.of, old.names)) if name]
        if len(names) == 1:
            names += [name for name in padding if name != names[0]][:1]
        sources = [[self.of(name) == new for new in names] for name in old.names]
        marks = np.array(sources, np.float32).reshape(len(old), len(names))
        return Labels([unchanged.get(name, name) for name in names], old.multi), marks

    def check_kept(self, kept: np.ndarray, name: str) -> None:
        """Says how many rows of the data called `name` are dropped, and refuses to drop all."""
        if not kept.any():
            raise InputError(f"--label-map drops every row of the {name} data.")
        if not kept.all():
            logger.warning("--label-map drops %d rows of the %s data.", (~kept).sum(), name)


def merged(probabilities: np.ndarray, sources: np.ndarray, multi_label: bool) -> np.ndarray:
    """Merged classes add their probabilities, and a dropped one's goes to the others.

    With several labels a text, a merged one is as probable as the most probable of its parts.
    `sources` are the marks that `LabelMap.columns` gives.
    """
    if multi_label:
        return np.stack([probabilities[:, parts > 0].max(1) for parts in sources.T], 1)
    sums = probabilities @ sources
    return sums / np.maximum(sums.sum(1, keepdims=True), np.finfo(np.float32).tiny)


def _parsed(change: str, known: Collection[str]) -> tuple[str, str]:
    """A label such as `<=50K` holds the sign itself, so the longest known one is the old name."""
    olds = [name for name in known if change.startswith(f"{name}=")]
    if not olds and "=" not in change:
        raise InputError(f"--label-map takes OLD=NEW, or OLD= to drop a class, not {change!r}.")
    old = max(olds, key=len) if olds else change.partition("=")[0]
    return old.strip(), change[len(old) + 1 :].strip()
