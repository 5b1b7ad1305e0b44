"""Finds a table's text and label columns, from their names and from what they hold."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_runtime.files.names import LABEL_NAMES, SURE_LABEL_NAMES, TEXT_NAMES
from mvcnn_runtime.files.profiles import TOO_FEW_ROWS_TO_REPEAT, Profile, word_count
from mvcnn_runtime.files.review_columns import AUDIT_COLUMNS, review_column
from mvcnn_runtime.files.sheet import (
    Choices,
    Column,
    NoExamples,
    NotInFile,
    Row,
    Several,
    Sheet,
    as_list,
)

_OBJECT_OF_MARKS = re.compile(r"(?:.*\.)?(?:cats|labels|tags|categories)", re.IGNORECASE)
# A label may hold a dot of its own, as in `cats.sci.med`.
_INNER_NAME = re.compile(rf"({_OBJECT_OF_MARKS.pattern})\..+|(.+)\.[^.\s].*", re.IGNORECASE)
_COPY_NUMBER = re.compile(r"\.\d+$")  # which pandas gives to a name that comes again
_NUMBER_AT_THE_END = re.compile(r"[ _.-]?\d+$")
# A column whose name has one of these words says who labelled a row, what a model made of it, or
# what single words in it are.
_NOT_LABELS = {"annotator", "pred", "predicted", "predictions", "suggested", "probability"}
_NOT_LABELS_UNLESS_MARKS = {"split", "session", "prediction", "suggestion", "confidence", "options"}
_NOT_LABELS_UNLESS_MARKS |= {"spans", "entities", "relations"}
VERDICTS = {"accept", "reject", "ignore"}  # in Prodigy's column `answer`


@dataclass(frozen=True)
class Columns:
    """Positions from 0. `names` has each column's name, or its position from 1.

    Several `labels` columns are marks, each for the label that it names, unless they `hold_names`.
    The fields of an `outer` object, such as `cats.billing`, are marks too. `verdict` is the column
    in which a person accepted or rejected each row's label. `other_prose` could be texts too.
    """

    names: list[str]
    texts: list[int]
    labels: list[int]
    weight: int | None
    outer: str = ""
    hold_names: bool = False
    verdict: int | None = None
    other_prose: Sequence[int] = ()
    group: int | None = None
    time: int | None = None

    @property
    def label(self) -> int | None:
        return min(self.labels, default=None)

    @property
    def marks(self) -> dict[int, str]:
        """The label that each column of marks stands for."""
        if self.hold_names:
            return {}
        if self.outer:
            return {at: self.names[at][len(self.outer) + 1 :] for at in self.labels}
        return {at: self.names[at] for at in self.labels if len(self.labels) > 1}


def choose_columns(
    sheet: Sheet, header: list[str], rows: Sequence[Row], choices: Choices, labelled: bool
) -> Columns:
    """`header` has "" for a column without a name. `rows` is a sample."""
    path = sheet.path
    texts = [position(path, header, column) for column in as_list(choices.text_column)]
    given = as_list(choices.label_column) if labelled else []
    outer = str(given[0]) if len(given) == 1 and _fields_of(str(given[0]), header) else ""
    labels = label_columns(path, header, given)
    weight = None
    if labelled and choices.weight_column is not None:
        weight = position(path, header, choices.weight_column)
    if set(labels) & set(texts):
        raise InputError(f"{path}: one column cannot be both the text and the label.")
    group = _if_present(path, header, choices.group_column, labelled)
    time = _if_present(path, header, choices.time_column, labelled)
    if labelled and not {group, time}.isdisjoint(texts + labels):
        raise InputError(
            f"{path}: --group-column and --time-column cannot name the text or the label."
        )

    outers = _outer_names(header)
    profiles = [Profile(at, name, outers[at], rows) for at, name in enumerate(header)]
    verdict = _verdict([column for column in profiles if column.position not in labels])
    audited = [review_column(header, name) for name in AUDIT_COLUMNS]
    taken = [*texts, *labels, weight, verdict, group, time]
    taken += audited if None not in audited else []
    free = [column for column in profiles if column.position not in taken]
    declared = [column for column in free if header[column.position] in sheet.label_names]
    if verdict is not None:
        declared += [column for column in free if column.name == "accept"]
    if not texts:
        texts = [_text(path, [column for column in free if column not in declared], labelled)]
    if labelled and not labels:
        rest = [column for column in free if column.position not in texts]
        found = _declared(path, declared, rest) or _labels(path, rest, choices.label_separator)
        labels = [column.position for column in found]

    labels = list(dict.fromkeys(labels))
    hold_names = len(labels) > 1 and _hold_names([profiles[at] for at in labels])
    if not (outer or hold_names) and len(labels) > 1 and len({outers[at] for at in labels}) == 1:
        outer = outers[labels[0]]
    names = [name or str(number) for number, name in enumerate(header, 1)]
    prose = [c.position for c in free if c.position not in texts + labels and c.is_prose]
    return Columns(names, texts, labels, weight, outer, hold_names, verdict, prose, group, time)


def label_columns(path: Path, header: list[str], given: list[Column]) -> list[int]:
    """The positions of the columns so named, or of the fields of the one object so named."""
    if len(given) == 1 and (fields := _fields_of(str(given[0]), header)):
        return fields
    found = []
    for column in given:
        copies = [at for at, name in enumerate(header) if _uncopied(name) == _uncopied(str(column))]
        is_copied = len(copies) > 1 and not _COPY_NUMBER.search(str(column))
        found += copies if is_copied and str(column).strip() else [position(path, header, column)]
    return found


def position(path: Path, header: list[str], column: Column) -> int:
    """Of a column that is given by name, or by its position from 1. `text` finds `data.text`."""
    wanted = str(column).strip()
    if isinstance(column, str) and wanted and not (wanted.isdecimal() and "0" in header):
        for fold in (str, str.casefold, _innermost):
            matches = [n for n, name in enumerate(header) if fold(name) == fold(wanted)]
            if fold is _innermost and ("." in wanted or wanted.isdecimal() or len(matches) > 1):
                break
            if len(matches) > 1:
                raise InputError(f"{path} has several columns named {wanted!r}. Give a position.")
            if matches:
                return matches[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(header):
        return int(wanted) - 1
    names = [name or n for n, name in enumerate(header, 1)]
    raise NotInFile(f"{path}: {unknown_name('column', column, names)}")


def _if_present(path: Path, header: list[str], column: Column | None, labelled: bool) -> int | None:
    """Only training rows need the column. Its position says nothing about a file without labels."""
    if column is None or (str(column).isdecimal() and not labelled):
        return None
    try:
        return position(path, header, column)
    except NotInFile:
        return None


def _innermost(name: str) -> str:
    return name.casefold().rpartition(".")[2]


def _uncopied(name: str) -> str:
    return _COPY_NUMBER.sub("", name.strip().casefold())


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


def _verdict(columns: list[Profile]) -> int | None:
    for column in (column for column in columns if column.name == "answer"):
        verdicts = sum(value.strip().casefold() in VERDICTS for value in column.values)
        if verdicts > 0.1 * len(column.values):
            return column.position
    return None


def _text(path: Path, free: list[Profile], labelled: bool) -> int:
    """The column that is named like a text, or else the only one that holds prose."""
    if len(free) == 1 and not labelled and free[0].name not in LABEL_NAMES:
        return _whole_texts(path, free[0])
    if len(exact := [column for column in free if column.name == "text"]) == 1:
        return _whole_texts(path, exact[0])
    wordy = [c for c in free if not (c.holds_marks or c.name in LABEL_NAMES)]
    prose = [column for column in wordy if column.is_prose]
    named = [column for column in wordy if _innermost(column.name) in TEXT_NAMES]
    ends_so = [column for column in prose if column.words[-1:] == ["text"]]
    candidates = [c for c in named if c in prose] or ends_so or prose or named
    if not candidates:  # The texts are short, or there are none.
        short = [column for column in wordy if column.values]
        candidates = [c for c in short if not (c.is_numbers or c.is_index())]
        candidates = [c for c in candidates if not c.repeats] or candidates
        candidates = [c for c in candidates if c.prose()[0]] or candidates
        if len(candidates) > 1 and len(candidates[0].cells) <= TOO_FEW_ROWS_TO_REPEAT:
            candidates = [max(candidates, key=Profile.prose)]
    if not candidates:
        raise NoExamples(
            f"{path} has no column of texts. Check that it is filled, or pass --text-column."
        )
    best = max(candidates, key=Profile.prose)
    # Labels may have several words too, but far fewer different ones.
    rivals = [c for c in candidates if c is best or not c.repeats or best.repeats]
    if len(rivals) > 1 and not (best.repeats and _has_most_values(best, rivals)):
        raise InputError(
            f"{path}: cannot tell which column holds the text: {_could(rivals)}. Pass "
            "--text-column, once for each column if their texts are to be joined."
        )
    return _whole_texts(path, best)


def _has_most_values(column: Profile, columns: list[Profile]) -> bool:
    others = (other for other in columns if other is not column)
    return all(len(set(column.values)) > len(set(other.values)) for other in others)


def _whole_texts(path: Path, column: Profile) -> int:
    """A list of words is one text, but a list of sentences may be one or many."""
    lists = [cell.items for cell in column.values if isinstance(cell, Several)]
    if any(sum(len(item.split()) > 1 for item in items) > 1 for items in lists):
        raise InputError(
            f"{path}: {column.shown} holds several texts in one record. To make each an example, "
            "pass --records with the path of that list. To join them, pass --text-column."
        )
    return column.position


def _declared(path: Path, declared: list[Profile], free: list[Profile]) -> list[Profile]:
    """The column that the format calls the label, unless another is named like one."""
    if not declared:
        return []
    candidates = [c for c in free if c.values and (c in declared or c.name in LABEL_NAMES)]
    if all(column.name != "accept" for column in declared):
        candidates = [column for column in candidates if column.name == "label"] or candidates
    return _only_one(path, candidates or declared[:1])


def _labels(path: Path, free: list[Profile], separator: str | None) -> list[Profile]:
    """One column of labels, or several."""
    for names in ({"label"}, SURE_LABEL_NAMES):
        sure = [column for column in free if _uncopied(column.name) in names]
        if len({_uncopied(column.name) for column in sure}) == 1:
            return _with_copies(path, sure[0], free)
    fields = [column for column in free if _OBJECT_OF_MARKS.fullmatch(column.outer)]
    if _are_siblings(fields) and all(c.holds_marks or c.is_numbers or not c.values for c in fields):
        return fields
    free = [column for column in free if _NOT_LABELS.isdisjoint(column.words)]
    free = [c for c in free if c.holds_marks or _NOT_LABELS_UNLESS_MARKS.isdisjoint(c.words)]
    filled = [column for column in free if column.values]
    likely = [column for column in filled if column.could_be_label(path, separator)]
    rest = likely or _could_be_rare_labels(filled)
    named = [c for c in filled if c.name in LABEL_NAMES or (c in rest and _ends_like_label(c))]
    if not named and (empty := [column for column in free if column.name in LABEL_NAMES]):
        return empty[:1]  # The rows are still to be labelled.
    candidates = named or rest
    if len(candidates) == 2 and candidates[0].says_the_same(candidates[1]):
        candidates = [min(candidates, key=lambda column: column.is_numbers)]
    if len({_uncopied(column.name) or column for column in candidates}) == 1:
        marks = [column for column in likely if column.holds_marks]
        if candidates[0] in marks and candidates[0].name not in LABEL_NAMES:
            _only_one(path, marks)
        return _with_copies(path, candidates[0], free)
    if _are_siblings(candidates) and all(column.holds_marks for column in candidates):
        # With those whose label is too rare to have made them candidates.
        siblings = [column for column in free if column.outer == candidates[0].outer]
        rare = [c for c in siblings if c not in likely and c.could_be_a_rare_label()]
        return [column for column in siblings if column in candidates + rare]
    return _only_one(path, candidates)


def _ends_like_label(column: Profile) -> bool:
    """As `airline_sentiment` and `label_name` do, and `label_source` does not."""
    own = [word for word in column.words if word not in ("name", "text", "id", "index", "code")]
    return bool(own) and own[-1] in LABEL_NAMES


def _could_be_rare_labels(filled: list[Profile]) -> list[Profile]:
    """For a file with one class, or with too few rows for its labels to come again and again."""
    undated = [column for column in filled if not column.is_dates]
    if all(len(column.cells) <= TOO_FEW_ROWS_TO_REPEAT for column in filled):
        unnamed = [column for column in undated if not column.name]
        return [column for column in filled if not column.is_index()] or unnamed
    short = [c for c in undated if not c.is_index() and max(map(word_count, c.values)) < 10]
    return [column for column in short if len(set(column.values)) < 0.9 * len(column.values)]


def _with_copies(path: Path, first: Profile, free: list[Profile]) -> list[Profile]:
    """A tracker gives a row's further labels further columns of the same name, mostly empty."""
    stem = _NUMBER_AT_THE_END.sub("", first.name)
    alike = [c for c in free if stem and _NUMBER_AT_THE_END.sub("", c.name) == stem] or [first]
    are_copies = len({_uncopied(column.name) for column in alike}) == 1
    if are_copies and len({len(column.values) for column in alike}) > 1:
        return alike
    return _only_one(path, [c for c in alike if c is first or c.values])


def _only_one(path: Path, candidates: list[Profile]) -> list[Profile]:
    if not candidates:
        raise NoExamples(
            f"{path} has no column of labels. It needs a text and a label in each row, separated "
            "by a comma, a semicolon, a tab or what --delimiter gives. If they are there, pass "
            "--label-column."
        )
    if len(candidates) > 1:
        raise InputError(
            f"{path}: cannot tell which column holds the label: {_could(candidates)}. Pass "
            "--label-column, once for each column if a text has labels in several."
        )
    return candidates


def _could(columns: list[Profile]) -> str:
    shown = [column.shown for column in columns[:10]]
    return f"{', '.join(shown[:-1])} and {shown[-1]} {'both' if len(shown) == 2 else 'all'} could"


def _hold_names(columns: list[Profile]) -> bool:
    """Whether several label columns have the labels' names in their cells, and not marks."""
    filled = [column for column in columns if column.values]
    if len({_uncopied(column.name) for column in columns}) == 1 and columns[0].name:
        return True
    return bool(filled) and not any(column.holds_marks or column.is_numbers for column in filled)


def _are_siblings(columns: list[Profile]) -> bool:
    return len(columns) > 1 and len({column.outer for column in columns}) == 1
