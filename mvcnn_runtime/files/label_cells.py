"""The labels in a cell: one, a list, a list written out as text, or marks of 0 and 1."""

import ast
import json
import math
import re
from collections.abc import Iterable
from pathlib import Path

from mvcnn_runtime.errors import InputError

Labels = tuple[str, ...]
LabelCell = str | Labels  # a tuple where the format has lists of its own

_TRUTH = {"true": 1.0, "false": 0.0, "": 0.0}
_TICKS = {"yes": 1.0, "x": 1.0, "no": 0.0}
_NUMPY_SCALAR = re.compile(r"np\.(?:\w+\(([^()]*)\)|(True|False)_)")
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|\(([^,]*,.*|)\)|(?:c|set)\((.*)\)", re.DOTALL)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_ALL_QUOTED = re.compile(rf"\s*(?:(?:{_QUOTED.pattern})[\s,]*+)+")
_ITEM = re.compile(rf"({_QUOTED.pattern})|([^,\s][^,]*)")
_PAIR = re.compile(rf"({_QUOTED.pattern}): *([\w.]+)[\s,]*+")
_ALL_PAIRS = re.compile(rf"\s*(?:{_PAIR.pattern})+")
_CHOICES = re.compile(r"""\{\s*["']choices["']\s*:\s*(\[.*\])\s*\}""", re.DOTALL)  # Label Studio
_NESTED = re.compile(r"""\[?\s*\{\s*["'].*:|\[\s*\[|\[[^,]*,.*, *["']""", re.DOTALL)
_FASTTEXT_PREFIX = "__label__"


def mark_value(cell: str) -> float:
    """1 where the cell says that a label applies, 0 where it says not, and NaN for other words."""
    return _TICKS.get(cell.strip().casefold(), _number(cell))


def is_mark(cell: str) -> bool:
    return mark_value(cell) in (0, 1)


def marked(marks: Iterable[tuple[str, str]], place: object) -> Labels:
    """Of pairs of a label and its mark, the labels that apply."""
    labels = []
    for label, cell in marks:
        if not is_mark(cell):
            raise InputError(
                f"{place}: the mark for the label {label!r} is {cell!r:.40}, and must be 0 or 1. "
                "Round it, or pass --label-column if the labels are elsewhere."
            )
        if mark_value(cell):
            labels.append(label)
    return tuple(labels)


def split_cells(
    cells: set[LabelCell], separator: str | None, path: Path
) -> dict[LabelCell, Labels]:
    """What each of a column's distinct cells lists."""
    insides = {cell: _inside_brackets(cell) for cell in cells if isinstance(cell, str)}
    bracketed = [inside for inside in insides.values() if inside is not None]
    # One label may well be `[bug]` or `[0, 10]`, so without quotes it takes a column of lists.
    are_lists = 2 * len(bracketed) > len(insides) and any(
        _bare_items(inside) != [inside] or inside.isdecimal() for inside in bracketed
    )
    lists: dict[LabelCell, Labels] = {cell: cell for cell in cells if isinstance(cell, tuple)}
    for cell, inside in insides.items():
        if inside and _ALL_QUOTED.fullmatch(inside):
            lists[cell] = tuple(map(_unquoted, _QUOTED.findall(inside)))
        elif inside and _ALL_PAIRS.fullmatch(inside):
            lists[cell] = marked(((_unquoted(k), v) for k, v in _PAIR.findall(inside)), path)
        elif inside is not None and (are_lists or not inside):
            lists[cell] = tuple(_bare_items(inside))
        elif cell.strip().startswith(_FASTTEXT_PREFIX):
            labels = cell.strip().split(_FASTTEXT_PREFIX)[1:]
            lists[cell] = tuple(label.rstrip(" ,;|") for label in labels)
        else:
            lists[cell] = tuple(cell.split(separator) if separator else [cell])
    for label in sorted({label for labels in lists.values() for label in labels}):
        if _NESTED.match(label.strip()[:200]):
            raise InputError(
                f"{path}: {label!r:.80} is no label, but has parts of its own, as the marks on a "
                "text's words have. Pass --label-column if the labels are elsewhere."
            )
    return lists


def name_positions(lists: dict[LabelCell, Labels], path: Path) -> dict[LabelCell, Labels]:
    """Equally long lists of 0 and 1 mark the labels "0", "1" and so on. Others stay as they are."""
    vectors = [list(map(_number, items)) for items in lists.values() if any(items)]
    lengths = set(map(len, vectors))
    are_shares = all(0 <= number <= 1 for vector in vectors for number in vector)
    if are_shares and len(lengths) == 1 and lengths != {1}:
        return {
            cell: marked(((str(position), mark) for position, mark in enumerate(items)), path)
            for cell, items in lists.items()
        }
    not_ids = [vector for vector in vectors if _cannot_be_ids(vector)]
    if not_ids and (are_shares or 2 * len(not_ids) > len(vectors)):
        raise InputError(
            f"{path}: lists such as {not_ids[0]!r:.60} are neither label ids nor equally long "
            "rows of 0 and 1. Correct them, or pass --label-column if the labels are elsewhere."
        )
    repeating = [items for items in lists.values() if len(set(items)) < len(items)]
    if 2 * len(repeating) > len(lists):
        raise InputError(
            f"{path}: lists such as {list(repeating[0])!r:.60} repeat their labels, as those of "
            "words or of annotators do. Pass --label-column if the texts' labels are elsewhere."
        )
    return lists


def _cannot_be_ids(vector: list[float]) -> bool:
    if len(vector) < 2 or any(map(math.isnan, vector)):
        return False
    return len(set(vector)) < len(vector) or any(0 < number < 1 for number in vector)


def _number(item: str) -> float:
    try:
        return float(item.replace(",", "."))
    except ValueError:
        return _TRUTH.get(item.strip().casefold(), math.nan)


def _inside_brackets(cell: str) -> str | None:
    choices = _CHOICES.fullmatch(cell.strip())
    match = _BRACKETED.fullmatch(
        _NUMPY_SCALAR.sub(r"\1\2", choices[1] if choices else cell.strip())
    )
    return "".join(match.groups("")) if match else None


def _bare_items(inside: str) -> list[str]:
    """NumPy puts only spaces between numbers."""
    if not any(math.isnan(_number(word)) for word in inside.replace(",", " ").split()):
        return inside.replace(",", " ").split()
    if "]" in inside or "}" in inside:  # nested, or as in `[a]|[b]`
        return [inside]
    return [_unquoted(quoted) if quoted else bare for quoted, bare in _ITEM.findall(inside)]


def _unquoted(item: str) -> str:
    if "\\" not in item:
        return item[1:-1]
    try:
        return str(json.loads(item) if item.startswith('"') else ast.literal_eval(item))
    except (ValueError, SyntaxError):
        return item[1:-1]
