"""Finds a table's text and label columns from its header."""

from collections.abc import Sequence
from pathlib import Path

from mvcnn_tf.errors import InputError, unknown_name

Column = str | int  # a name, or a position counted from 1

_USUAL_NAMES = {
    "text": {"text", "sentence", "review", "tweet", "message", "comment", "question", "body"},
    "label": {"label", "class", "category", "target", "sentiment", "intent", "topic"},
}


def choose_columns(
    path: Path,
    header: list[str],
    text: Column | Sequence[Column] | None,
    label: Column | None,
    labelled: bool,
) -> tuple[list[int], list[int]]:
    """The positions of the text columns and, if `labelled`, of the label column, from 0."""
    given = [text] if isinstance(text, str | int) else text or []
    texts = [_position(path, header, column) for column in given]
    labels = [] if label is None else [_position(path, header, label)]
    if set(texts) & set(labels):
        raise InputError(f"{path}: one column cannot be both the text and the label.")

    found = {"text": texts, "label": labels}
    free = [n for n, name in enumerate(header) if name and n not in (*texts, *labels)]
    for role, usual in _USUAL_NAMES.items():
        matches = [n for n in free if header[n].casefold() in usual]
        exact = [n for n in matches if header[n].casefold() == role]
        if not found[role] and len(exact or matches) == 1:
            found[role] = exact or matches
            free.remove(found[role][0])
    missing = [role for role in found if not found[role] and (labelled or role == "text")]
    if len(missing) == len(free) == 1:
        found[missing[0]] = free
    elif missing:
        names = ", ".join(f"{name!r:.40}" for name in header[:20])
        flags = " and ".join(f"--{role}-column" for role in missing)
        raise InputError(
            f"{path}: cannot tell which column holds the {' or the '.join(missing)}. The first "
            f"row, taken as the header, has {names}. Pass {flags}."
        )
    return found["text"], found["label"] if labelled else []


def _position(path: Path, header: list[str], column: Column) -> int:
    wanted = str(column).strip()
    if isinstance(column, str):
        for fold in (str, str.casefold):
            matches = [n for n, name in enumerate(header) if fold(name) == fold(wanted)]
            if len(matches) > 1:
                raise InputError(f"{path} has several columns named {wanted!r}. Give a position.")
            if matches:
                return matches[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(header):
        return int(wanted) - 1
    raise InputError(f"{path}: {unknown_name('column', column, header)}")
