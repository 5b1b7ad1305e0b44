"""Reads a file by the flags that were given, and failing those by what a run remembers."""

import contextlib
import dataclasses
import functools
import itertools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files import formats
from mvcnn_runtime.files.delimited import as_delimiter
from mvcnn_runtime.files.layout import Layout
from mvcnn_runtime.files.listing import files_under
from mvcnn_runtime.files.review_columns import ROW_ID
from mvcnn_runtime.files.sheet import Choices, Column, NotInFile, as_list, listed
from mvcnn_runtime.files.text_file import is_unicode, read_lines
from mvcnn_runtime.files.unlabelled import read_texts
from mvcnn_runtime.inspection import reading_of

Result = TypeVar("Result")

_FLAGS = [field.name for field in dataclasses.fields(Choices)]
_LINES_LOOKED_AT = 20

_TEXT = ("text_column",)
_LABEL = ("label_column", "weight_column")
_SPLIT = ("group_column", "time_column")
_SHAPE = ("sheet", "records", "header", "header_rows", "delimiter")
# What `suggest` and `predict` write beside the texts of a file of lines.
_ADDED_COLUMN = re.compile(f"label|line|{ROW_ID}|predicted_.+", re.IGNORECASE)


class TableReader:
    """`run` is a MODEL argument. If it names a run, that run's way of reading is remembered."""

    def __init__(self, given: Choices, run: str | None = None) -> None:
        self.given = dict(vars(given))
        self.remembered = {} if run is None else reading_of(run)

    def is_table(self, source: str) -> bool:
        """Whether a file of unlabelled text has columns, and not one text a line."""
        implied = any(self.given[name] for name in ("text_column", "header", "delimiter"))
        return implied or formats.is_table(Path(source))

    def table(self, source: str) -> Any:
        read = functools.partial(read_texts, Path(source))
        return self.attempt(source, read, layout_of=lambda table: table[0])

    def encoding(self, source: str) -> str | None:
        """The one that was given or is remembered, or None to have it detected."""
        given, recalled = self.given["encoding"], self.remembered.get("encoding")
        # Unicode shows itself, and an older encoding would turn it into nonsense in silence.
        if given or not recalled or all(map(is_unicode, _files(source))):
            return given
        return recalled

    def attempt(
        self,
        source: str,
        read: Callable[[Choices], Result],
        layout_of: Callable[[Result], Layout | None],
        marks: list[str] | None = None,
    ) -> Result:
        """Calls `read` with as many of the remembered choices as fit the file.

        The remembered text columns have to fit, unless the file holds only one text for each row.
        Any guess would otherwise give answers for a part of the text, or for another column.
        """
        remembered: dict[str, Any] = self.remembered | {"encoding": self.encoding(source)}
        remembered["label_column"] = remembered.get("label_column") or marks
        recalled = {name: remembered.get(name) for name in _FLAGS if self.given[name] is None}
        if recalled.get("delimiter") and not _holds(source, str(recalled["delimiter"])):
            recalled["delimiter"] = None

        def read_without(*groups: tuple[str, ...]) -> Result:
            """Leaves out each group of remembered choices in turn, until the file fits."""
            left_out = (recalled.keys() & (*x, *split) for x in groups for split in ((), _SPLIT))
            each = (self.given | recalled | dict.fromkeys(names) for names in left_out)
            *others, last = {repr(choices): Choices(**choices) for choices in each}.values()
            for choices in others:
                with contextlib.suppress(NotInFile):
                    return read(choices)
            return read(last)

        texts = as_list(self.given["text_column"] or recalled.get("text_column"))
        try:
            return read_without((), _LABEL, _SHAPE, _SHAPE + _LABEL)
        except NotInFile as error:
            if not any(f"column {column!r}" in str(error) for column in texts):
                raise
            if self.given["text_column"]:
                raise NotInFile(f"{error} Each table needs the columns of --text-column.") from None
            lack = error
        with contextlib.suppress(InputError):
            result = read_without(_TEXT + _SHAPE, _TEXT + _SHAPE + _LABEL)
            if _holds_only_texts(layout_of(result), texts, as_list(remembered["label_column"])):
                return result
        raise NotInFile(
            f"{lack} The model was trained on {listed(list(map(str, texts)))}. Pass --text-column "
            "once for each column that holds the text in this file."
        )


def _holds_only_texts(layout: Layout | None, texts: list[Column], labels: list[Column]) -> bool:
    """Returns whether a table has one column beside its labels, and that is no mere part."""
    if layout is None:
        return False
    columns = layout.columns
    known = {str(column).casefold() for column in labels}
    others = [name for at, name in enumerate(columns.names) if at not in columns.texts]
    of_labels = {columns.names[at] for at in columns.labels}
    is_a_part = columns.names[columns.texts[0]].casefold() in {str(x).casefold() for x in texts}
    return not is_a_part and all(
        name in of_labels or name.casefold() in known or _ADDED_COLUMN.fullmatch(name)
        for name in others
    )


def _files(source: str) -> list[Path]:
    path = Path(source).expanduser()
    return files_under(path) if path.is_dir() else [path] if path.is_file() else []


def _holds(source: str, delimiter: str) -> bool:
    """Whether most of the first lines do. Latin-1 finds an ASCII character in any encoding."""
    files = _files(source)[:1]
    lines = (line for file in files for line in read_lines(file, "latin-1", 1 << 16))
    top = list(itertools.islice(filter(str.strip, lines), _LINES_LOOKED_AT))
    return 2 * sum(as_delimiter(delimiter) in line for line in top) > len(top)
