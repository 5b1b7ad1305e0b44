"""What a column's name and a sample of its cells say about it."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.label_cells import is_mark, mark_value, split_cells
from mvcnn_runtime.files.names import LABEL_NAMES, words
from mvcnn_runtime.files.sheet import Row, label_cell

NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")

_INDEX_NAME = re.compile(r"(.*[ _.-])?(id|index|idx|key|no|row)|#|unnamed: \d+|__index_level_\d+__")
DATE = re.compile(r".*(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?:\d\d).{0,16}")
_PROSE = re.compile(r"\S\s\S|[\u0e00-\U0010ffff]")  # several words, or a script without spaces
_LONGEST_LABEL = 80
_WORDS_IN_PROSE = 3
_MOST_WORDY_LABELS = 200
TOO_FEW_ROWS_TO_REPEAT = 12


def word_count(cell: str) -> int:
    """In a script that needs no spaces, two characters count as a word."""
    start = cell[:200]
    return max(len(start.split()), sum(character >= "\u0e00" for character in start) // 2)


class Profile:
    """`outer` names the object that the column is a field of, or is ""."""

    def __init__(self, position: int, name: str, outer: str, rows: Sequence[Row]) -> None:
        self.position = position
        self.shown = repr(name) if name else f"column {position + 1}"
        self.name = name.casefold()
        self.words = words(name)
        self.cells = [row.cells[position] for row in rows if position < len(row.cells)]
        self.values = [cell for cell in self.cells if cell.strip()]
        self.is_dates = self._mostly(DATE.fullmatch) and self._length() < 40
        self.is_numbers = self._mostly(NUMBER.fullmatch)
        self.holds_marks = bool(name) and self._mostly(is_mark)
        self.outer = outer

    @property
    def repeats(self) -> bool:
        """Whether its values come again and again, as labels do."""
        return 0 < len(set(self.values)) <= len(self.values) / 2

    @property
    def is_prose(self) -> bool:
        """Whether it has texts of several words, which do not repeat as labels do."""
        some = self.values[:: len(self.values) // 200 + 1]
        is_wordy = bool(some) and sum(map(word_count, some)) >= _WORDS_IN_PROSE * len(some)
        is_varied = not self.repeats or len(set(self.values)) > _MOST_WORDY_LABELS
        return is_wordy and is_varied and not self.is_dates

    def prose(self) -> tuple[float, float]:
        """How much distinct text it holds; ids, links and dates count for little."""
        distinct = () if self.is_dates or self.is_numbers else set(self.values)
        sizes = [(len(value.encode(errors="replace")), _PROSE.search(value)) for value in distinct]
        return sum(size for size, is_prose in sizes if is_prose), sum(size for size, _ in sizes)

    def could_be_label(self, path: Path, separator: str | None) -> bool:
        cells = list(map(label_cell, self.values))
        try:
            lists = split_cells(set(cells), separator, path)
        except InputError:  # which matters only in the column that is chosen
            return self.repeats
        labels = [label.strip().casefold() for cell in cells for label in lists[cell]]
        if len(set(labels)) < 2 or self.is_dates or self._is_named_like_an_index():
            return False
        fractions = (
            self.is_numbers and len({x for x in labels if re.search(r"[.,]\d*[1-9]", x)}) > 9
        )
        short = sum(map(len, labels)) <= _LONGEST_LABEL * len(labels)
        return short and not fractions and len(set(labels)) <= len(labels) / 2

    def could_be_a_rare_label(self) -> bool:
        always = len(self.cells) > TOO_FEW_ROWS_TO_REPEAT and all(map(mark_value, set(self.cells)))
        return bool(self.name and not self.values) or (self.holds_marks and not always)

    def is_index(self) -> bool:
        counts_rows = self.is_numbers and len(set(self.values)) == len(self.values)
        return counts_rows or self.is_dates or self._is_named_like_an_index()

    def _is_named_like_an_index(self) -> bool:
        """`label_id` and `Class Index` are not."""
        return bool(_INDEX_NAME.fullmatch(self.name)) and LABEL_NAMES.isdisjoint(self.words)

    def says_the_same(self, other: "Profile") -> bool:
        """As a code and its name do."""
        pairs = set(zip(self.cells, other.cells, strict=False))
        alike = len(pairs) == len(set(self.cells)) == len(set(other.cells))
        related = self.is_numbers != other.is_numbers and bool({*self.words} & {*other.words})
        return alike and related and len(self.cells) > TOO_FEW_ROWS_TO_REPEAT

    def _mostly(self, test: Callable[[str], object]) -> bool:
        some = self.values[:: len(self.values) // 200 + 1]
        return sum(bool(test(v.strip()[:80])) for v in some) > 0.9 * len(some)

    def _length(self) -> float:
        return sum(map(len, self.values)) / len(self.values)
