"""Reads a file by the flags that were given, and failing those by what a run remembers."""

import dataclasses
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from mvcnn_runtime.files import formats
from mvcnn_runtime.files.delimited import as_delimiter
from mvcnn_runtime.files.listing import files_under
from mvcnn_runtime.files.sheet import Choices, NotInFile
from mvcnn_runtime.files.text_file import is_unicode, read_lines
from mvcnn_runtime.files.unlabelled import read_texts
from mvcnn_runtime.run_files import read_record

Result = TypeVar("Result")

_FLAGS = [field.name for field in dataclasses.fields(Choices)]
_LINES_LOOKED_AT = 20


class TableReader:
    """`run` is a MODEL argument. If it names a run, that run's way of reading is remembered."""

    def __init__(self, given: Choices, run: str | None = None) -> None:
        self.given = dict(vars(given))
        self.remembered = {} if run is None else read_record(run).get("reading", {})

    def is_table(self, source: str) -> bool:
        """Whether a file of unlabelled text has columns, and not one text a line."""
        implied = any(self.given[name] for name in ("text_column", "header", "delimiter"))
        return implied or formats.is_table(Path(source))

    def table(self, source: str) -> Any:
        return self.attempt(source, lambda choices: read_texts(Path(source), choices))

    def encoding(self, source: str) -> str | None:
        """The one that was given or is remembered, or None to have it detected."""
        given, recalled = self.given["encoding"], self.remembered.get("encoding")
        # Unicode shows itself, and an older encoding would turn it into nonsense in silence.
        if given or not recalled or all(map(is_unicode, _files(source))):
            return given
        return recalled

    def attempt(
        self, source: str, read: Callable[[Choices], Result], marks: list[str] | None = None
    ) -> Result:
        """`read` with the remembered choices, and again without them if the file lacks those."""
        remembered: dict[str, Any] = self.remembered | {"encoding": self.encoding(source)}
        remembered["label_column"] = remembered.get("label_column") or marks
        recalled = {name: remembered.get(name) for name in _FLAGS if self.given[name] is None}
        if recalled.get("delimiter") and not _holds(source, str(recalled["delimiter"])):
            recalled["delimiter"] = None
        if any(recalled.values()):
            try:
                return read(Choices(**self.given | recalled))
            except NotInFile:  # another kind of file
                recalled |= dict.fromkeys(recalled.keys() - {"label_separator"})
        return read(Choices(**self.given | recalled))


def _files(source: str) -> list[Path]:
    path = Path(source).expanduser()
    return files_under(path) if path.is_dir() else [path] if path.is_file() else []


def _holds(source: str, delimiter: str) -> bool:
    """Whether most of the first lines do. Latin-1 finds an ASCII character in any encoding."""
    files = _files(source)[:1]
    lines = (line for file in files for line in read_lines(file, "latin-1", 1 << 16))
    top = list(itertools.islice(filter(str.strip, lines), _LINES_LOOKED_AT))
    return 2 * sum(as_delimiter(delimiter) in line for line in top) > len(top)
