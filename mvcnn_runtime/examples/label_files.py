"""Labels in files of their own: one for each line of a file of texts, or the names of their ids."""

import itertools
import json
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.table import Table
from mvcnn_runtime.files.names import LABEL_NAMES, TEXT_NAMES, has_usual_name, words
from mvcnn_runtime.files.profiles import Profile
from mvcnn_runtime.files.sheet import Row, Sheet, bounded_lines

logger = logging.getLogger(__name__)

_LABEL_WORDS = LABEL_NAMES | {"y", "targets", "classes", "intents", "gold", "lbl"}
_TEXT_WORDS = TEXT_NAMES | {"x", "in", "input", "inputs", "data", "src", "source", "tweets"}
_SAMPLE_LINES = 5000
_MAPPING_NAME = re.compile(
    r"(\w+[_.-])?(map(ping)?s?|id2label|label2id|(label|class)[_-]?(names|map(ping)?|ids))"
    r"|(?P<unsure>labels|classes|categories|intents)",
    re.IGNORECASE,
)
_BETWEEN = r"(?:\s*[\t,;:=|]\s*| +)"
_ID_FIRST = re.compile(rf"(?P<id>-?\d+)(?:\.0+)?{_BETWEEN}(?P<name>[^\t]*[^\t\s]).*")
_NAME_FIRST = re.compile(rf"(?P<name>.*[^\s,;:=|]){_BETWEEN}(?P<id>-?\d+)(?:\.0+)?")
_NO_PLAIN_NAME = re.compile(r"[-#\d]|.*(\t|[,;:=|]\s*\d+$)")
_ID = re.compile(r"-?\d+")


def open_parallel(files: list[Path], encoding: str | None) -> Sheet | None:
    """Two files as the columns `text` and `label`, or None if no file is one of labels."""
    of_labels = [file for file in files if _lists_labels(file, files, encoding)]
    if not of_labels:
        return None
    others = [file for file in files if file not in of_labels]
    if len(others) == 2 and {file.name for file in others} == {"seq.in", "seq.out"}:
        others = [others[0].with_name("seq.in")]  # The other has a tag for each word.
    if len(of_labels) > 1 or len(others) != 1:
        raise InputError(
            f"{of_labels[0]} looks like a list of labels, but no one file beside it has their "
            "texts. Leave one file of texts and one of labels in the folder. If each file holds "
            "the texts of a class, pass --label-column file."
        )
    pair = (others[0], of_labels[0])
    counts = [_last_line(file, encoding) for file in pair]
    if counts[0] != counts[1]:
        raise InputError(
            f"{pair[0]} has {counts[0]:,} lines and {pair[1]} has {counts[1]:,}, so they cannot be "
            "joined line by line. Check for a missing line, or a text with a line break. If each "
            "file holds the texts of a class, pass --label-column file."
        )

    starts = [[re.split(r"[\s,;|]", x)[0] for x in _profile(file, encoding).cells] for file in pair]
    if starts[0] == starts[1] and len(set(starts[0])) == len(starts[0]):
        raise InputError(
            f"{pair[0]} and {pair[1]} start each line with the same id. Join them into one "
            "table, or leave only a text and a label on their lines."
        )

    def rows() -> Iterator[Row]:
        lines = zip(*(_lines(file, encoding) for file in pair), strict=False)
        for number, cells in enumerate(lines, 1):
            if number > 1 or not all(map(has_usual_name, cells)):
                yield Row(number, list(cells))

    return Sheet(pair[0], rows, ["text", "label"])


def _lists_labels(file: Path, files: list[Path], encoding: str | None) -> bool:
    """By its name, or because its lines repeat where another file has as many that are prose."""
    others = [other for other in files if other != file]
    own_words = set(words(file.name)).difference(*(words(other.name) for other in others))
    is_named = not own_words.isdisjoint(_LABEL_WORDS)
    if is_named and any(_TEXT_WORDS.intersection(words(other.name)) for other in others):
        return True
    lines = _profile(file, encoding)
    if not (lines.is_numbers or (lines.repeats and len(set(lines.values)) > 1)):
        return False
    if is_named or len(files) > 3:
        return is_named
    return any(
        _profile(other, encoding).is_prose
        and (lines.is_numbers or _last_line(other, encoding) == _last_line(file, encoding))
        for other in others
    )


def _profile(file: Path, encoding: str | None) -> Profile:
    lines = itertools.islice(_lines(file, encoding), _SAMPLE_LINES)
    return Profile(0, "", "", [Row(0, [line]) for line in lines])


def _lines(file: Path, encoding: str | None) -> Iterator[str]:
    return map(str.strip, bounded_lines(file, encoding))


def _last_line(file: Path, encoding: str | None) -> int:
    return max((n for n, line in enumerate(_lines(file, encoding), 1) if line), default=0)


def is_mapping(file: Path, beside: Collection[Path], encoding: str | None) -> bool:
    """Whether it gives the classes' names. `labels.txt` may have a label for each text instead."""
    match = _MAPPING_NAME.fullmatch(file.name.partition(".")[0])
    if not (match and file.is_file() and beside):
        return False
    if not match["unsure"] or file.suffix == ".json":
        return True
    lines = _profile(file, encoding)
    is_list = len(set(lines.values)) == len(lines.values) and not lines.is_prose
    own = _last_line(file, encoding)
    are_parallel = len(beside) == 1 and all(
        other.is_file() and _last_line(other, encoding) == own for other in beside
    )
    return is_list and not are_parallel


def name_classes(
    tables: Collection[Table], file: Path, encoding: str | None, known: Sequence[Any]
) -> None:
    """Puts the names in `file` in place of labels that are ids, unless those are `known` labels."""
    ids = {label for table in tables for labels in set(table.labels) for label in labels}
    are_ids = all(map(_ID.fullmatch, ids))
    if not are_ids or ids <= set(map(str, known)):
        content = "\n".join(_lines(file, encoding)).casefold()
        if 2 * sum(label.casefold() in content for label in ids) < len(ids) and not are_ids:
            raise InputError(
                f"{file} is named like a list of the classes, but lacks them. Move it away. If it "
                "holds the texts of a class, pass --label-column file."
            )
        logger.info("%s: not used, since the labels need no other names.", file)
        return
    names = _read_mapping(file, encoding, set(map(int, ids)))
    if missing := sorted(set(map(int, ids)) - names.keys()):
        raise InputError(
            f"{file} has no name for the label {missing[0]}. Add it, or move the file."
        )
    for table in tables:
        named = {old: tuple(names[int(x)] for x in old) for old in set(table.labels)}
        table.labels = [named[labels] for labels in table.labels]
    logger.info("%s: gives the classes their names.", file)


def _read_mapping(file: Path, encoding: str | None, ids: set[int]) -> dict[int, str]:
    lines = list(filter(None, _lines(file, encoding)))
    if lines and lines[0].startswith(("{", "[")):
        lines = _lines_of_json(file, "\n".join(lines))
    lines = [line.replace('"', "").rstrip(",;") for line in lines]
    for body in (lines, lines[1:]):  # There may be a header.
        for pattern in (_ID_FIRST, _NAME_FIRST):
            pairs = list(filter(None, map(pattern.fullmatch, body)))
            names = {int(pair["id"]): pair["name"] for pair in pairs}
            if len(set(names.values())) == len(body) > 1 and not ids.isdisjoint(names):
                return names
    starts = [start for start in (0, 1) if start <= min(ids) and max(ids) < start + len(lines)]
    if len(starts) != 1 or has_usual_name(lines[0]) or any(map(_NO_PLAIN_NAME.match, lines)):
        raise InputError(
            f"{file}: cannot tell which of its {len(lines)} names belongs to which of the labels "
            f"{min(ids)} to {max(ids)}. Write each line as a label, a tab and its name."
        )
    return dict(enumerate(lines, starts[0]))


def _lines_of_json(file: Path, text: str) -> list[str]:
    try:
        mapping = json.loads(text)
    except (ValueError, RecursionError):
        mapping = None
    if isinstance(mapping, dict):
        mapping = mapping.get("id2label") or mapping.get("label2id") or mapping
    items = list(mapping.values()) if isinstance(mapping, dict) else mapping
    if not isinstance(items, list) or not all(isinstance(item, str | int) for item in items):
        raise InputError(f"{file} is no list of the classes' names. Correct it, or move it away.")
    if not isinstance(mapping, dict):
        return list(map(str, items))
    return [f"{b}\t{a}" if isinstance(b, int) else f"{a}\t{b}" for a, b in mapping.items()]
