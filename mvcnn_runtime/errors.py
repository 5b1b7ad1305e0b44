"""The error for mistakes that a user can put right."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """A bad argument, text or file. The message names the cause and the fix."""


def unknown_name(kind: str, name: object, known: Iterable[object]) -> InputError:
    """An error for `name` that suggests the closest of the `known` names."""
    names = [str(option) for option in known]
    closest = difflib.get_close_matches(str(name).lower(), names, cutoff=0.5)
    hint = f" Did you mean {' or '.join(map(repr, closest))}?" if closest else ""
    listing = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {listing}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or names the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the {extra!r} extra ({error}). In the project's folder, run: "
            f"pip install '.[{extra}]'"
        ) from error
