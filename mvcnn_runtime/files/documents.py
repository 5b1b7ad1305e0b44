"""Finds the records in a JSON document, by a path of keys or by their shape."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import unknown_name
from mvcnn_runtime.files.names import TEXT_NAMES, has_usual_name, splits_named, words
from mvcnn_runtime.files.sheet import NotInFile, SeveralTables, listed

# What pandas, Rasa and LUIS keep beside the examples.
_NOT_EXAMPLES = {"fields", "entity_synonyms", "lookup_tables", "regex_features", "closedLists"}


def find_records(path: Path, document: Any, wanted: Sequence[str]) -> list[Any]:
    """The records at the `wanted` paths, such as `data.rows`, or else the only ones there are."""
    if not wanted:
        return _records(path, document, "")
    found = [record for route in wanted for record in follow(path, document, route)]
    if not found:
        known = dict.fromkeys(_routes(document, "", through_lists=True))
        raise NotInFile(f"{path}: {unknown_name('path for --records', wanted[0], known)}")
    return found


def follow(path: Path, node: Any, route: str, prefix: str = "") -> Iterator[Any]:
    """The records at `route`. Those inside another record also get its plain fields."""
    if isinstance(node, list):
        for outer in (item for item in node if isinstance(item, dict)):
            if (key := _first_key(outer, route)) is None:
                continue
            shared = {name: x for name, x in outer.items() if not isinstance(x, list | dict)}
            for inner in follow(path, outer, route, prefix):
                own = inner if isinstance(inner, dict) else {key: inner}
                yield shared | {f"{key}.{n}" if n in shared else n: x for n, x in own.items()}
    elif isinstance(node, dict) and (key := _first_key(node, route)) is not None:
        if rest := route[len(key) + 1 :]:
            yield from follow(path, node[key], rest, f"{prefix}{key}.")
        elif node[key] is not None:
            yield from _records(path, node[key], f"{prefix}{key}.")


def _first_key(node: dict[str, Any], route: str) -> str | None:
    """A key may hold a dot of its own."""
    return max((key for key in node if f"{route}.".startswith(f"{key}.")), key=len, default=None)


def _records(path: Path, node: Any, prefix: str) -> list[Any]:
    if not isinstance(node, dict):
        return node if isinstance(node, list) else [node]
    if _is_one_record(node):
        return [node]
    _refuse_splits(path, node, prefix)
    if (table := _as_table(node)) is not None:
        return table
    lists = _routes(node, "", through_lists=False)
    # Lists of plain values, such as the names of the classes, are no records.
    tables = {route: rows for route, rows in lists.items() if isinstance(rows[0], dict | list)}
    with_texts = {
        route: rows
        for route, rows in tables.items()
        if _may_hold_texts(rows) and route.rpartition(".")[2] not in _NOT_EXAMPLES
    }
    inner = {key: x for key, x in node.items() if isinstance(x, dict) and _holds_lists(x)}
    if not with_texts and any(map(_may_hold_texts, (lists[x] for x in lists.keys() - tables))):
        tables = {}  # The texts are in a plain list, so lists of lists are no records either.
    candidates = with_texts or tables or inner
    if len(candidates) == 1:
        return list(follow(path, node, next(iter(candidates)), prefix))
    if not candidates:
        return [node]
    for route in candidates:
        outer, _, _ = route.rpartition(".")
        if outer and all(other.startswith(f"{outer}.") for other in candidates):
            return list(follow(path, node, outer, prefix))
    routes = [prefix + route for route in candidates]
    raise SeveralTables(
        f"{path} has several lists of records: {listed(routes)}. Pass --records for each one that "
        "is to be read."
    )


def _is_one_record(node: dict[str, Any]) -> bool:
    has_label = any(has_usual_name(key) and key.casefold() not in TEXT_NAMES for key in node)
    has_text = isinstance(node.get("text"), str)
    return has_text and (has_label or not _holds_lists(node))


def _holds_lists(node: dict[str, Any]) -> bool:
    return any(
        _holds_lists(value) if isinstance(value, dict) else isinstance(value, list) and value
        for value in node.values()
    )


def _refuse_splits(path: Path, node: dict[str, Any], prefix: str) -> None:
    """Raises `SeveralTables`, with the paths of each split, if the keys are named like splits."""
    named = {key: splits_named(key) for key, x in node.items() if x and isinstance(x, list | dict)}
    if len({split for splits in named.values() for split in splits}) < 2:
        return
    routes: dict[str, list[str]] = {}
    for key, splits in named.items():
        if splits or _may_hold_texts(node[key]):
            routes.setdefault(splits[0] if len(splits) == 1 else "", []).append(prefix + key)
    raise SeveralTables(
        f"{path} is divided into {listed([key for keys in routes.values() for key in keys])}. "
        "Pass --records for each part that is to be read.",
        {} if "" in routes else {split: {"records": keys} for split, keys in routes.items()},
    )


def _may_hold_texts(node: Any) -> bool:
    """Whether a field is named like a text, or a value has several words."""
    if not isinstance(node, dict | list):
        return _is_sentence(node)
    if isinstance(node, dict) and "text" in node:
        return True
    items = node.values() if isinstance(node, dict) else node
    return any(map(_may_hold_texts, itertools.islice(items, 100)))


def _is_sentence(value: Any) -> bool:
    return isinstance(value, str) and (len(value.split()) > 2 or max(value, default="") >= "\u0e00")


def _as_table(node: dict[str, Any]) -> list[Any] | None:
    """The shapes that pandas writes, and lists of texts under the names of their classes."""
    values = list(node.values())
    names, rows = node.get("columns"), node.get("data")
    has_rows = isinstance(rows, list) and all(isinstance(row, list) for row in rows)
    if isinstance(names, list) and has_rows:
        return [dict(zip(map(str, names), row, strict=False)) for row in node["data"]]
    if len(values) < 2 and not any(map(has_usual_name, node)):
        return None
    if values and all(isinstance(v, dict) and v.keys() & values[0].keys() for v in values):
        inner = dict.fromkeys(key for value in values for key in value)
        if _likeness_to_names(inner) > _likeness_to_names(node):
            return values  # by row
        return [{name: column.get(key) for name, column in node.items()} for key in inner]
    if not values or not all(isinstance(value, list) for value in values):
        return None
    is_named = any(not {"text", "texts", "label", "labels"}.isdisjoint(words(key)) for key in node)
    are_plain = not any(isinstance(item, dict | list) for value in values for item in value)
    are_columns = is_named or (are_plain and any(map(_repeats, values)))
    if are_columns and len(set(map(len, values))) == 1:
        return [dict(zip(node, row, strict=True)) for row in zip(*values, strict=True)]
    are_texts = all(isinstance(item, str) for value in values for item in value)
    are_rows = len(set(map(len, values))) == 1 and len(values) > len(values[0]) > 1
    if are_plain and are_rows and any(map(_repeats, map(list, zip(*values, strict=True)))):
        return values  # under their ids
    if are_texts and not are_columns:
        return [{"text": text, "label": name} for name in node for text in node[name]]
    return None


def _likeness_to_names(keys: Collection[str]) -> tuple[int, ...]:
    """Of a table's two sets of keys, one names the columns and the other the rows."""
    are_numbers = all(map(str.isdecimal, keys))
    are_ids = all(re.search(r"\d", key) for key in keys)
    return any(map(has_usual_name, keys)), not are_numbers, not are_ids, -len(keys)


def _repeats(values: list[Any]) -> bool:
    """Labels do, and the texts of one class do not."""
    return 0 < len(set(values)) <= len(values) / 2


def _routes(node: Any, prefix: str, through_lists: bool) -> dict[str, list[Any]]:
    """Each list that holds anything, by its path."""
    found: dict[str, list[Any]] = {}
    if isinstance(node, dict):
        for key, value in node.items():
            if isinstance(value, list) and value:
                found[prefix + key] = value
            found |= _routes(value, f"{prefix}{key}.", through_lists)
    elif isinstance(node, list) and node and through_lists:
        found |= _routes(node[0], prefix, through_lists)
    return found
