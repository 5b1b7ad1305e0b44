"""Finds a table's text and label columns, from their names and from what they hold."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_runtime.files.profiles import Profile
from mvcnn_runtime.files.review_columns import AUDIT_COLUMNS, review_column
from mvcnn_runtime.files.sheet import Choices, Column, NotInFile, Row, as_list

logger = logging.getLogger(__name__)

TEXT_NAMES = {"text", "sentence", "review", "tweet", "message", "comment", "question", "body"}
TEXT_NAMES |= {"content", "utterance", "description", "query", "phrase", "文本", "内容", "评论"}
_SURE_LABEL_NAMES = {"label", "labels", "class", "target", "标签"}
_LABEL_NAMES = _SURE_LABEL_NAMES | {"category", "sentiment", "intent", "topic", "polarity", "tag"}
_LABEL_NAMES |= {"categories", "tags", "stars", "rating", "emotion", "kategorie", "类别"}
_OBJECT_OF_MARKS = re.compile(r"(?:.*\.)?(?:cats|labels|tags|categories)", re.IGNORECASE)
# A label may hold a dot of its own, as in `cats.sci.med`.
_INNER_NAME = re.compile(rf"({_OBJECT_OF_MARKS.pattern})\..+|(.+)\.[^.\s].*", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    """Positions from 0. `names` has each column's name, or its position from 1.

    Several `labels` columns are marks, each for the label that it names. So are the fields of an
    `outer` object, such as `cats.billing`.
    """

    names: list[str]
    texts: list[int]
    labels: list[int]
    weight: int | None
    outer: str = ""

    @property
    def label(self) -> int | None:
        return min(self.labels, default=None)

    @property
    def marks(self) -> dict[int, str]:
        """The label that each column of marks stands for."""
        if self.outer:
            return {at: self.names[at][len(self.outer) + 1 :] for at in self.labels}
        return {at: self.names[at] for at in self.labels if len(self.labels) > 1}


def has_usual_name(name: str) -> bool:
    return name.strip().casefold() in TEXT_NAMES | _LABEL_NAMES


def choose_columns(
    path: Path, header: list[str], rows: Sequence[Row], choices: Choices, labelled: bool
) -> Columns:
    """`header` has "" for a column without a name. `rows` is a sample."""
    texts = [_position(path, header, column) for column in as_list(choices.text_column)]
    given = as_list(choices.label_column) if labelled else []
    outer = str(given[0]) if len(given) == 1 and _fields_of(str(given[0]), header) else ""
    labels = label_columns(path, header, given)
    weight = None
    if labelled and choices.weight_column is not None:
        weight = _position(path, header, choices.weight_column)
    if set(labels) & set(texts):
        raise InputError(f"{path}: one column cannot be both the text and the label.")
    outers = _outer_names(header)
    audited = [review_column(header, name) for name in AUDIT_COLUMNS]
    taken = (*texts, *labels, weight, *(audited if None not in audited else ()))
    free = [
        Profile(number, name, outers[number], rows)
        for number, name in enumerate(header)
        if number not in taken
    ]
    texts = texts or [_text(path, free, labelled)]
    if labelled and not labels:
        rest = [column for column in free if column.position not in texts]
        labels = [column.position for column in _labels(path, rest, choices.label_separator)]
    if not outer and len(labels) > 1 and len({outers[at] for at in labels}) == 1:
        outer = outers[labels[0]]
    names = [name or str(number) for number, name in enumerate(header, 1)]
    return Columns(names, texts, list(dict.fromkeys(labels)), weight, outer)


def label_columns(path: Path, header: list[str], given: list[Column]) -> list[int]:
    """The positions of the columns so named, or of the fields of the one object so named."""
    fields = _fields_of(str(given[0]), header) if len(given) == 1 else []
    return fields or [_position(path, header, column) for column in given]


def _outer_names(header: list[str]) -> list[str]:
    """For each column, the object that it shares with others, or ""."""
    matches = map(_INNER_NAME.fullmatch, header)
    outers = [(match[1] or match[2]) if match else "" for match in matches]
    counts = Counter(outers)
    return [outer if counts[outer] > 1 else "" for outer in outers]


def _fields_of(outer: str, header: list[str]) -> list[int]:
    names, outer = [name.casefold() for name in header], outer.casefold()
    if not outer or outer in names:
        return []
    return [number for number, name in enumerate(names) if name.startswith(f"{outer}.")]


def _text(path: Path, free: list[Profile], labelled: bool) -> int:
    wordy = [column for column in free if not column.holds_marks]
    unclaimed = [column for column in wordy if column.name not in _LABEL_NAMES]
    exact = [column for column in free if column.name == "text"]
    named = [column for column in wordy if column.name in TEXT_NAMES]
    if not (candidates := exact or named or unclaimed or ([] if labelled else free)):
        raise InputError(f"{path}: no column is left to hold the text. Pass --text-column.")
    return max(candidates, key=Profile.prose).position


def _labels(path: Path, free: list[Profile], separator: str | None) -> list[Profile]:
    """One column of labels, or several of marks."""
    for names in ({"label"}, _SURE_LABEL_NAMES):
        if len(sure := [column for column in free if column.name in names]) == 1:
            return sure
    fields = [column for column in free if _OBJECT_OF_MARKS.fullmatch(column.outer)]
    if _are_siblings(fields) and all(c.holds_marks or c.is_numbers or not c.values for c in fields):
        return fields
    filled = [column for column in free if column.values]
    likely = [column for column in filled if column.could_be_label(path, separator)]
    named = [
        c for c in filled if c.name in _LABEL_NAMES or (c in likely and c.words & _LABEL_NAMES)
    ]
    candidates = named or likely
    if not candidates:  # One class, ids, or too few rows to tell.
        undated = [column for column in filled if not column.is_dates]
        candidates = [column for column in filled if not column.is_index()] or undated
        if filled and not candidates:
            raise InputError(
                f"{path}: only dates are left to be the labels ({filled[0].shown}). Check that the "
                "column of texts is filled, or pass --text-column and --label-column."
            )
    if len(candidates) == 2 and candidates[0].says_the_same(candidates[1]):
        candidates = [min(candidates, key=lambda column: column.is_numbers)]
    if len(candidates) == 1:
        if candidates[0].holds_marks and sum(column.holds_marks for column in likely) > 1:
            logger.warning(
                "%s: %s is the label, by its name. If the other columns of 0 and 1 mark labels "
                "too, pass --label-column for each.",
                *(path, candidates[0].shown),
            )
        return candidates
    if _are_siblings(candidates) and all(column.holds_marks for column in candidates):
        # With those whose label is too rare to have made them candidates.
        siblings = [column for column in free if column.outer == candidates[0].outer]
        rare = [c for c in siblings if c not in likely and c.could_be_a_rare_label()]
        return [column for column in siblings if column in candidates + rare]
    if not candidates:
        raise InputError(
            f"{path} has no column of labels. It needs a text and a label in each row, separated "
            "by a comma, a semicolon, a tab or what --delimiter gives."
        )
    shown = [column.shown for column in candidates[:10]]
    raise InputError(
        f"{path}: cannot tell which column holds the label: {', '.join(shown[:-1])} and "
        f"{shown[-1]} {'both' if len(shown) == 2 else 'all'} could. Pass --label-column, "
        "once for each column if they mark their labels with 0 and 1."
    )


def _are_siblings(columns: list[Profile]) -> bool:
    return len(columns) > 1 and len({column.outer for column in columns}) == 1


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
