"""The file that `audit` or `suggest` writes for a person to edit in a spreadsheet."""

import array
import codecs
import csv
import io
import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from mvcnn_runtime import run_files
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.formulas import guarded
from mvcnn_runtime.files.layout import Layout
from mvcnn_runtime.files.review_columns import RENAMED
from mvcnn_runtime.files.sheet import Several
from mvcnn_runtime.streams import is_stream

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".gz", ".json", ".jsonl")


def check_output(path: Path, inputs: Iterable[Path | TextIO]) -> None:
    """Refuses, before any work, an output that cannot be written or would destroy an input."""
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


def own_names(layout: Layout, labels: Sequence[int]) -> list[str]:
    """A file without a header gets one, by which `train --add` can find its columns again."""
    if layout.header or any(layout.sheet.names or ()):
        given = layout.header.cells if layout.header else layout.sheet.names or []
        written = {name.strip() for name in given}  # A nameless column goes by its position.
        return [name if name in written else "" for name in layout.columns.names]
    texts = layout.columns.texts
    known = {at: f"text_{n}" if len(texts) > 1 else "text" for n, at in enumerate(texts, 1)}
    known |= {at: "label" if len(labels) == 1 else str(at + 1) for at in labels}
    return [known.get(at, f"column_{at + 1}") for at in range(layout.width)]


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
    return separator.join(names) if separator and names else json.dumps(names, ensure_ascii=False)


def header(own: list[str], added: Sequence[str]) -> list[str]:
    """An added column gives way to one of the user's that has its name."""
    taken, names = {name.strip().casefold() for name in own}, list(own)
    for name in added:
        while name in taken:
            name = RENAMED + name
        names.append(name)
    return names


def write(
    path: Path,
    layout: Layout | None,
    names: list[str],
    rows: Iterable[Sequence[Any]],
    order: Iterable[int] | None = None,
) -> None:
    """Writes the file whole or not at all. The rows wait on disk, to be written in `order`."""
    delimiter = ";" if layout and layout.sheet.delimiter == ";" else ","
    line = io.StringIO()
    writer = csv.writer(line, delimiter="\t" if path.suffix.lower() == ".tsv" else delimiter)

    def encoded(cells: Sequence[Any]) -> bytes:
        line.seek(0)
        line.truncate()
        writer.writerow(map(guarded, cells))
        return line.getvalue().encode(errors="replace")

    top, starts = encoded(names), array.array("q", [0])
    is_ascii = top.isascii()
    with tempfile.TemporaryFile() as waiting:
        for data in map(encoded, rows):
            is_ascii &= data.isascii()
            starts.append(starts[-1] + waiting.write(data))
        with staged(path) as draft, draft.open("wb") as file:
            # Without the mark, Excel takes UTF-8 for the machine's old encoding.
            file.write(top if is_ascii else codecs.BOM_UTF8 + top)
            for row in range(len(starts) - 1) if order is None else order:
                waiting.seek(starts[row])
                file.write(waiting.read(starts[row + 1] - starts[row]))
