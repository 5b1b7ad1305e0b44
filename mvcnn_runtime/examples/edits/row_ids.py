"""The id in each row of a review file, which says what row it is and what was written in it.

It holds short hashes, and starts with a letter, so no spreadsheet takes it for a number or a date.
The `m1` in front is the version of its format.
"""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mvcnn_runtime.examples.edits.mangling import is_fragile, letter_counts, plain_text
from mvcnn_runtime.examples.places import History, Origin

_NAME_LENGTH = 3
_HASH = "([a-z2-7]*)"
_NAMES = rf"((?:[a-z2-7]{{{_NAME_LENGTH}}})*)"
_COUNT = r"(\d{1,9})"
_FORMAT = re.compile(
    rf"m1-([a-z2-7]{{13}})\.{_HASH}\.{_COUNT}\.{_COUNT}\.{_COUNT}-{_HASH}\.{_HASH}\.{_HASH}\.{_HASH}"
    rf"-{_COUNT}\.{_COUNT}\.((?:[0-9a-f]{{2}})*)-{_NAMES}\.{_NAMES}\.{_NAMES}(?:-\w+)?"
)
ANY_VERSION = re.compile(r"m\d+-[a-z2-7]{13}\.")


class ColumnHashes(NamedTuple):
    """The hashes of the names of a review file's own columns, by what the columns hold."""

    texts: tuple[str, ...]
    labels: tuple[str, ...]
    others: tuple[str, ...]


@dataclass(frozen=True)
class RowId:
    """What a review file's row held when it was written. A hash is "" for a cell that was blank.

    Attributes:
        origin: The row of the data that it stands for.
        copies: How many rows of the data had that origin's text and labels.
        round: How many rounds of edits the row had been through.
        text: The hash of its text.
        labels: The hash of its labels.
        suggested: The hash of the labels that the model suggested.
        weight: The hash of its weight.
        letter_counts: Those of its text, to notice lost letters where the data lacks the text.
        fragile: Its cells of text that look like numbers or dates, where the data lacks the text.
        columns: The columns that it had.
    """

    origin: Origin
    copies: int
    round: int
    text: str
    labels: str
    suggested: str
    weight: str
    letter_counts: tuple[int, int]
    fragile: tuple[str, ...]
    columns: ColumnHashes

    def __str__(self) -> str:
        # Most rows are written as the data has them, so those two hashes are not repeated.
        text = "" if self.text == self.origin.text else self.text
        labels = "" if self.labels == self.origin.labels else self.labels
        groups: list[Iterable[object]] = [
            ["m1"],
            [*self.origin, self.copies, self.round],
            [text, labels, self.suggested, self.weight],
            [*self.letter_counts, "\0".join(self.fragile).encode().hex()],
            map("".join, self.columns),
        ]
        return "-".join(".".join(map(str, group)) for group in groups)

    @classmethod
    def parse(cls, cell: str) -> "RowId | None":
        """Returns None for a cell that is not a whole id."""
        if not (match := _FORMAT.fullmatch(cell.strip().lower())):
            return None
        first_text, first_labels, copy, copies, round_ = match.groups()[:5]
        text, labels, suggested, weight, letters, marks, fragile, *names = match.groups()[5:]
        return cls(
            Origin(first_text, first_labels, int(copy)),
            int(copies),
            int(round_),
            text or first_text,
            labels or first_labels,
            suggested,
            weight,
            (int(letters), int(marks)),
            tuple(filter(None, bytes.fromhex(fragile).decode(errors="replace").split("\0"))),
            ColumnHashes(*(tuple(re.findall("." * _NAME_LENGTH, group)) for group in names)),
        )


@dataclass(frozen=True)
class RowIds:
    """Makes the ids of one review file, whose texts and weights stand at these positions."""

    columns: ColumnHashes
    texts: Sequence[int]
    weight: int | None = None

    def of(
        self,
        cells: Sequence[str],
        origin: Origin | None = None,
        labels: Sequence[str] | None = None,
        suggested: Sequence[str] | None = None,
        copies: int = 1,
        round: int = 0,
    ) -> RowId:
        """A row without an `origin` is not from the data."""
        parts = [cells[at].strip() for at in self.texts]
        text = " ".join(filter(None, parts))
        origin = origin or Origin(text_hash(text), "", 0)
        is_in_data = bool(origin.labels) and text_hash(text) == origin.text
        return RowId(
            origin,
            copies,
            round,
            text_hash(text),
            "" if labels is None else labels_hash(labels),
            "" if suggested is None else labels_hash(suggested),
            "" if self.weight is None else weight_hash(cells[self.weight]),
            (0, 0) if is_in_data else letter_counts(text),
            () if is_in_data else tuple(filter(is_fragile, parts)),
            self.columns,
        )


def text_hash(text: str) -> str:
    return _hash(plain_text(text), 13)


def labels_hash(labels: Iterable[str]) -> str:
    return _hash("\n".join(sorted({plain_text(label).casefold() for label in labels})), 6)


def weight_hash(cell: str) -> str:
    try:
        return _hash(f"{float(cell.replace(',', '.')):.6g}", 4)
    except ValueError:
        return ""


def name_hash(name: str) -> str:
    return _hash(plain_text(name).casefold(), _NAME_LENGTH)


def origins(
    texts: Iterable[str],
    labels: Iterable[Sequence[str]],
    history: History,
    wanted: Container[str] | None = None,
) -> Iterator[tuple[int, Origin]]:
    """Yields each row with its origin, or only the rows whose first text has a `wanted` hash."""
    numbering = Numbering(history)
    for row, (text, own_labels) in enumerate(zip(texts, labels, strict=True)):
        change = history.changes.get(row)
        origin = change and change.origin
        first_text = origin.text if origin else text_hash(change.first_text if change else text)
        if wanted is None or first_text in wanted:
            first_labels = labels_hash(change.first_labels if change else own_labels)
            is_added = history.is_added(row)
            yield row, origin or numbering.next(first_text, "" if is_added else first_labels)


class Numbering:
    """Counts the copies of each text and its labels, around those that review files have added."""

    def __init__(self, history: History) -> None:
        self._taken = {change.origin for change in history.changes.values()}
        self._counts: Counter[tuple[str, str]] = Counter()

    def next(self, text: str, labels: str = "") -> Origin:
        while True:
            origin = Origin(text, labels, self._counts[text, labels])
            self._counts[text, labels] += 1
            if origin not in self._taken:
                return origin


def _hash(text: str, length: int) -> str:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=10).digest()
    return base64.b32encode(digest).decode().lower()[:length]
