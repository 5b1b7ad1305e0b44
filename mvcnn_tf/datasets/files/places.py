"""Where each example stands in the user's files."""

import array
import bisect
from typing import NamedTuple


class Place(NamedTuple):
    """`line` counts from 1. In a format without lines it is the row's number."""

    file: str
    line: int


class Places:
    """A list of them, at eight bytes each."""

    def __init__(self) -> None:
        self.lines = array.array("q")
        self.files: list[str] = []
        self._firsts: list[int] = []  # the first row of each of `files`

    def append(self, file: str, line: int) -> None:
        if not self.files or self.files[-1] != file:
            self.files.append(file)
            self._firsts.append(len(self.lines))
        self.lines.append(line)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, row: int) -> Place:
        line = self.lines[row]
        return Place(self.files[bisect.bisect_right(self._firsts, row) - 1], line)

    def extend(self, other: "Places") -> None:
        for row in range(len(other)):
            self.append(*other[row])
