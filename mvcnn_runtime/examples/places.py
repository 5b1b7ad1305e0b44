"""Where each example stands in the user's files, and what added files have changed in it."""

import array
import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mvcnn_runtime.files.layout import Layout


class Place(NamedTuple):
    """`line` counts from 1. In a format without lines it is the row's number."""

    file: str
    line: int


class Origin(NamedTuple):
    """A row's identity, which lasts through edits and through sorting the data.

    It has the hashes of the row's first text and labels, and counts the rows before it that share
    them. `labels` is "" for a row that had no label in the data, or that is not from the data.
    """

    text: str
    labels: str
    copy: int


@dataclass
class Change:
    """What a row held at first, and in which round of edits each part was last changed.

    `origin` and `other_cells` are given for a row that a review file added.
    """

    first_text: str
    first_labels: tuple[str, ...]
    origin: Origin | None = None
    label_round: int = 0
    text_round: int = 0
    weight_round: int = 0
    text_cells: list[str] = field(default_factory=list)
    other_cells: dict[str, str] = field(default_factory=dict)
    weight: float | None = None

    @property
    def round(self) -> int:
        return max(self.label_round, self.text_round, self.weight_round)


@dataclass
class History:
    """What added files have done to a table, which had `own_rows` in one `layout` before them."""

    own_rows: int | None = None
    layout: Layout | None = None
    changes: dict[int, Change] = field(default_factory=dict)

    def is_added(self, row: int) -> bool:
        return self.own_rows is not None and row >= self.own_rows


class Places(Sequence[Place]):
    """A list of them, at eight bytes each."""

    def __init__(self) -> None:
        self.lines = array.array("q")
        self.files: list[str] = []
        self.history = History()
        self._firsts: list[int] = []  # the first row of each of `files`

    def append(self, file: str, line: int) -> None:
        if not self.files or self.files[-1] != file:
            self.files.append(file)
            self._firsts.append(len(self.lines))
        self.lines.append(line)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, row: int) -> Place:  # type: ignore[override]
        line = self.lines[row]
        return Place(self.files[bisect.bisect_right(self._firsts, row) - 1], line)

    def extend(self, other: "Places") -> None:
        for row in range(len(other)):
            self.append(*other[row])
