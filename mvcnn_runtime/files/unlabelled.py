"""The texts of a table, labelled or not, streamed a row at a time."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from mvcnn_runtime.files.formats import open_sheet
from mvcnn_runtime.files.layout import Layout, find_layout
from mvcnn_runtime.files.sheet import Choices, Row

_SAMPLE_ROWS = 5000


def read_texts(path: Path, choices: Choices) -> tuple[Layout, Iterator[tuple[Row, str]]]:
    """Each row with its text, blank ones too. An empty line is a row only in a single column."""
    sheet = open_sheet(path, choices)
    sample = list(itertools.islice((row for row in sheet.rows() if row.width), _SAMPLE_ROWS))
    layout = find_layout(sheet, sample, choices, labelled=False)
    rows = (row for row in sheet.rows() if row.line > layout.before_data)
    kept = (row for row in rows if row.cells or layout.width == 1)
    return layout, ((row, layout.text(layout.fitted(row))) for row in kept)
