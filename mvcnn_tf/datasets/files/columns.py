"""Finds a table's text and label columns, from their names and from what they hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_tf.datasets.files.sheet import Choices, Column, NotInFile, Row, Several

NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")

_TEXT_NAMES = {"text", "sentence", "review", "tweet", "message", "comment", "question", "body"}
_TEXT_NAMES |= {"content", "utterance", "description", "query", "phrase", "文本", "内容", "评论"}
_SURE_LABEL_NAMES = {"label", "labels", "class", "target", "标签"}
_LABEL_NAMES = _SURE_LABEL_NAMES | {"category", "sentiment", "intent", "topic", "polarity", "tag"}
_LABEL_NAMES |= {"categories", "tags", "stars", "rating", "emotion", "kategorie", "类别"}
_INDEX_NAME = re.compile(r"(.*[ _.-])?(id|index|idx|no|row)|#|unnamed: \d+|__index_level_\d+__")
_DATE = re.compile(r".*(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?:\d\d).{0,16}")
_PROSE = re.compile(r"\S\s\S|[\u0e00-\U0010ffff]")  # several words, or a script without spaces
_LONGEST_LABEL = 80
_TOO_FEW_ROWS_TO_REPEAT = 12


@dataclass(frozen=True)
class Columns:
    """Positions from 0. `names` has each column's name, or its position from 1."""

    names: list[str]
    texts: list[int]
    label: int | None
    weight: int | None


def has_usual_name(name: str) -> bool:
    return name.strip().casefold() in _TEXT_NAMES | _LABEL_NAMES


def given_texts(choices: Choices) -> Sequence[Column]:
    given = choices.text_column
    return [given] if isinstance(given, str | int) else given or []


def choose_columns(
    path: Path, header: list[str], rows: Sequence[Row], choices: Choices, labelled: bool
) -> Columns:
    """`header` has "" for a column without a name. `rows` is a sample."""
    texts = [_position(path, header, column) for column in given_texts(choices)]
    label, weight = (
        None if column is None or not labelled else _position(path, header, column)
        for column in (choices.label_column, choices.weight_column)
    )
    if label in texts:
        raise InputError(f"{path}: one column cannot be both the text and the label.")
    free = [
        _Profile(number, name, [row.cells[number] for row in rows if number < len(row.cells)])
        for number, name in enumerate(header)
        if number not in (*texts, label, weight)
    ]
    texts = texts or [_text(path, free, labelled)]
    if labelled and label is None:
        rest = [column for column in free if column.position not in texts]
        label = _label(path, rest, choices.label_separator)
    return Columns([name or str(n) for n, name in enumerate(header, 1)], texts, label, weight)


class _Profile:
    def __init__(self, position: int, name: str, cells: list[str]) -> None:
        self.position = position
        self.shown = repr(name) if name else f"column {position + 1}"
        self.name = name.casefold()
        self.words = set(re.split(r"[\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
        self.cells = cells
        self.values = [cell for cell in cells if cell.strip()]
        self.is_dates = self._mostly(_DATE) and self._length() < 40
        self.is_numbers = self._mostly(NUMBER)

    def prose(self) -> tuple[float, float]:
        """How much distinct text it holds; ids, links and dates count for little."""
        distinct = () if self.is_dates or self.is_numbers else set(self.values)
        sizes = [(len(value.encode(errors="replace")), _PROSE.search(value)) for value in distinct]
        return sum(size for size, is_prose in sizes if is_prose), sum(size for size, _ in sizes)

    def could_be_label(self, separator: str | None) -> bool:
        labels = [
            part.strip().casefold() for cell in self.values for part in parts(cell, separator)
        ]
        if len(set(labels)) < 2 or self.is_dates or _INDEX_NAME.fullmatch(self.name):
            return False
        fractions = (
            self.is_numbers and len({x for x in labels if re.search(r"[.,]\d*[1-9]", x)}) > 9
        )
        short = sum(map(len, labels)) <= _LONGEST_LABEL * len(labels)
        return short and not fractions and len(set(labels)) <= len(labels) / 2

    def _mostly(self, pattern: re.Pattern[str]) -> bool:
        some = self.values[:: len(self.values) // 200 + 1]
        return sum(bool(pattern.fullmatch(v.strip()[:80])) for v in some) > 0.9 * len(some)

    def _length(self) -> float:
        return sum(map(len, self.values)) / len(self.values)


def parts(cell: str, separator: str | None) -> Sequence[str]:
    """The labels in a cell."""
    if isinstance(cell, Several):
        return cell.items
    return cell.split(separator) if separator else [cell]


def _text(path: Path, free: list[_Profile], labelled: bool) -> int:
    unclaimed = [column for column in free if column.name not in _LABEL_NAMES]
    exact = [column for column in free if column.name == "text"]
    named = [column for column in free if column.name in _TEXT_NAMES]
    if not (candidates := exact or named or unclaimed or ([] if labelled else free)):
        raise InputError(f"{path}: no column is left to hold the text. Pass --text-column.")
    return max(candidates, key=_Profile.prose).position


def _label(path: Path, free: list[_Profile], separator: str | None) -> int:
    for names in ({"label"}, _SURE_LABEL_NAMES):
        if len(sure := [column for column in free if column.name in names]) == 1:
            return sure[0].position
    filled = [column for column in free if column.values]
    likely = [column for column in filled if column.could_be_label(separator)]
    named = [
        c for c in filled if c.name in _LABEL_NAMES or (c in likely and c.words & _LABEL_NAMES)
    ]
    candidates = named or likely
    if not candidates:  # One class, ids, or too few rows to tell.
        undated = [column for column in filled if not column.is_dates]
        candidates = [column for column in filled if not _is_index(column)] or undated
        if filled and not candidates:
            raise InputError(
                f"{path}: only dates are left to be the labels ({filled[0].shown}). Check that the "
                "column of texts is filled, or pass --text-column and --label-column."
            )
    if len(candidates) == 2 and _say_the_same(*candidates):  # a code, and its name
        candidates = [min(candidates, key=lambda column: column.is_numbers)]
    if len(candidates) == 1:
        return candidates[0].position
    if not candidates:
        raise InputError(
            f"{path} has no column of labels. It needs a text and a label in each row, separated "
            "by a comma, a semicolon or a tab."
        )
    shown = [column.shown for column in candidates[:10]]
    raise InputError(
        f"{path}: cannot tell which column holds the label: {', '.join(shown[:-1])} and "
        f"{shown[-1]} {'both' if len(shown) == 2 else 'all'} could. Pass --label-column."
    )


def _is_index(column: _Profile) -> bool:
    counts_rows = column.is_numbers and len(set(column.values)) == len(column.values)
    return counts_rows or column.is_dates or bool(_INDEX_NAME.fullmatch(column.name))


def _say_the_same(one: _Profile, other: _Profile) -> bool:
    pairs = set(zip(one.cells, other.cells, strict=False))
    alike = len(pairs) == len(set(one.cells)) == len(set(other.cells))
    enough = len(one.cells) > _TOO_FEW_ROWS_TO_REPEAT
    return alike and enough and one.is_numbers != other.is_numbers and bool(one.words & other.words)


def _position(path: Path, header: list[str], column: Column) -> int:
    wanted = str(column).strip()
    if isinstance(column, str) and wanted and not (wanted.isdecimal() and "0" in header):
        for fold in (str, str.casefold):
            matches = [n for n, name in enumerate(header) if fold(name) == fold(wanted)]
            if len(matches) > 1:
                raise InputError(f"{path} has several columns named {wanted!r}. Give a position.")
            if matches:
                return matches[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(header):
        return int(wanted) - 1
    names = [name or n for n, name in enumerate(header, 1)]
    raise NotInFile(f"{path}: {unknown_name('column', column, names)}")
