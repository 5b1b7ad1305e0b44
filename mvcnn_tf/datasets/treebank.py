"""Reads the Stanford Sentiment Treebank's bracketed trees."""

import re
from collections.abc import Iterator
from pathlib import Path

from mvcnn_runtime.errors import InputError

# ASCII spaces only: a few tokens hold a no-break space.
_PART = re.compile(r"\((?P<grade>[0-4]) |(?P<word>[^() \r\n]+)|\)")


def read_trees(path: Path) -> Iterator[list[tuple[str, int]]]:
    """For each tree, its phrases with their grades from 0 to 4. The whole sentence is last."""
    with path.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            words: list[str] = []
            opened: list[tuple[int, int]] = []  # where each open phrase starts, and its grade
            phrases = []
            for part in _PART.finditer(line):
                if part["grade"]:
                    opened.append((len(words), int(part["grade"])))
                elif part["word"]:
                    words.append(part["word"])
                elif opened:
                    start, grade = opened.pop()
                    phrases.append((" ".join(words[start:]), grade))
            if opened or not phrases:
                raise InputError(f"{path}, line {number}: not a whole tree. Replace the file.")
            yield phrases
