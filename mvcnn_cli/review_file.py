"""The file that `audit` or `suggest` writes for a person to edit in a spreadsheet."""

import array
import codecs
import csv
import hashlib
import io
import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from mvcnn_runtime import run_files
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError, writing_temporary_files
from mvcnn_runtime.examples.edits.row_ids import ColumnHashes, name_hash
from mvcnn_runtime.files.formulas import guarded
from mvcnn_runtime.files.layout import Layout
from mvcnn_runtime.files.review_columns import RENAMED, ROW_ID
from mvcnn_runtime.files.sheet import Several
from mvcnn_runtime.streams import is_stream

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".gz", ".json", ".jsonl")
_LINE_END = b"\r\n"
_BLOCK_BYTES = 1 << 20


class Output(NamedTuple):
    """Where a review file goes, and whether it may replace one that a person has edited."""

    path: Path
    overwrite: bool = False


class OwnColumns(NamedTuple):
    """A review file's columns apart from those that the command adds. Positions count from 0."""

    names: list[str]
    texts: list[int]
    labels: list[int]

    def hashes(self) -> ColumnHashes:
        others = [at for at in range(len(self.names)) if at not in self.texts + self.labels]
        groups = (self.texts, self.labels, others)
        return ColumnHashes(*(tuple(name_hash(self.names[at]) for at in x) for x in groups))


def check_output(output: Output, inputs: Iterable[Path | TextIO]) -> None:
    """Refuses, before any work, an output that cannot be written or would destroy something."""
    path = output.path
    for source in inputs:
        files = source.rglob("*") if isinstance(source, Path) and source.is_dir() else [source]
        run_files.check_not_an_input(path, files)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --output the name of a file.")
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"Cannot write {path.suffix} files. Name a .csv or a .tsv file.")
    if not is_stream(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    _check_no_edit_is_lost(output)


def own_columns(layout: Layout, labels: Sequence[int]) -> OwnColumns:
    """Names the texts and the labels so that `train --add` can tell them from the other columns."""
    texts = layout.columns.texts
    if layout.header or any(layout.sheet.names or ()):
        given = layout.header.cells if layout.header else layout.sheet.names or []
        written = {name.strip() for name in given}  # A nameless column goes by its position.
        own = enumerate(layout.columns.names)
        names = [name if name in written or at in (*texts, *labels) else "" for at, name in own]
    else:
        known = {at: f"text_{n}" if len(texts) > 1 else "text" for n, at in enumerate(texts, 1)}
        known |= {at: "label" if len(labels) == 1 else str(at + 1) for at in labels}
        names = [known.get(at, f"column_{at + 1}") for at in range(layout.width)]
    taken = {name_hash(names[at]) for at in (*texts, *labels)}
    for at in set(range(len(names))).difference(texts, labels):
        while name_hash(names[at]) in taken:
            names[at] += "_"
    return OwnColumns(names, list(texts), list(labels))


def own_cells(layout: Layout, cells: Sequence[str]) -> list[str]:
    """A list, as JSON and Parquet have them, is written so that it is read as a list again."""
    return [
        list_cell(cell.items)
        if isinstance(cell, Several) and at not in layout.columns.texts
        else cell
        for at, cell in enumerate(cells[: layout.width])
    ]


def list_cell(items: Sequence[Any], separator: str | None = None) -> str:
    """An empty cell would mean that a row has not been labelled, so an empty list is `[]`."""
    names = list(map(str, items))
    if separator and names and not any(separator in name for name in names):
        return separator.join(names)
    return json.dumps(names, ensure_ascii=False)


def header(own: list[str], added: Sequence[str]) -> list[str]:
    """An added column gives way to one of the user's that has its name."""
    taken = {name_hash(name) for name in own}
    names = list(own)
    for name in added:
        while name_hash(name) in taken:
            name = RENAMED + name
        names.append(name)
    return names


def write(
    output: Output,
    layout: Layout | None,
    names: list[str],
    rows: Iterable[Sequence[Any]],
    order: Iterable[int] | None = None,
) -> None:
    """Writes the file whole or not at all. The rows wait on disk, to be written in `order`.

    Each row ends with its id, and the last id ends with a checksum of the file.
    """
    delimiter = ";" if layout and layout.sheet.delimiter == ";" else ","
    line = io.StringIO()
    writer = csv.writer(line, delimiter="\t" if output.path.suffix.lower() == ".tsv" else delimiter)

    def encoded(cells: Sequence[Any]) -> bytes:
        line.seek(0)
        line.truncate()
        writer.writerow(map(guarded, cells))
        return line.getvalue().encode(errors="replace").removesuffix(_LINE_END)

    top = encoded(header(names, [ROW_ID]))
    starts = array.array("q", [0])
    is_ascii = top.isascii()
    with writing_temporary_files(), tempfile.TemporaryFile() as waiting:
        for data in map(encoded, rows):
            is_ascii &= data.isascii()
            starts.append(starts[-1] + waiting.write(_LINE_END + data))
        waiting.flush()
        with staged(output.path) as draft:
            with draft.open("wb") as file:
                # Without the mark, Excel takes UTF-8 for the machine's old encoding.
                file.write(top if is_ascii else codecs.BOM_UTF8 + top)
                for row in range(len(starts) - 1) if order is None else order:
                    waiting.seek(starts[row])
                    file.write(waiting.read(starts[row + 1] - starts[row]))
            ending = _ending(draft, draft.stat().st_size)
            with draft.open("ab") as file:
                file.write(ending)
            _check_no_edit_is_lost(output)  # A person may have saved it while the command ran.


def _check_no_edit_is_lost(output: Output) -> None:
    path = output.path
    if output.overwrite or is_stream(path) or not path.exists() or not path.stat().st_size:
        return
    body_size = max(path.stat().st_size - len(_ending(path, 0)), 0)
    with path.open("rb") as file:
        file.seek(body_size)
        if file.read() != _ending(path, body_size):
            raise InputError(
                f"{path} has been edited, or is not a file that this command wrote. Give --output "
                "a new name, or pass --overwrite to replace it."
            )


def _ending(path: Path, body_size: int) -> bytes:
    """Returns what follows the first `body_size` bytes in a file that nobody has changed."""
    checksum = hashlib.blake2b(digest_size=5)
    with path.open("rb") as file:
        while block := file.read(min(body_size - file.tell(), _BLOCK_BYTES)):
            checksum.update(block)
    return b"-" + checksum.hexdigest().encode() + _LINE_END
