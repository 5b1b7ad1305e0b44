"""The errors for what a user can put right."""

import difflib
import errno
import importlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType

_SHORT_WRITE = re.compile(r"\d+ requested and \d+ written")


class InputError(ValueError):
    """A bad argument, text or file. The message names the cause and the fix."""


class CannotWrite(OSError):
    """A write failed. The message gives the path, which the system's own leaves out."""

    def __str__(self) -> str:
        return str(self.strerror)


@contextmanager
def writing(path: str | os.PathLike[str], fix: str = "") -> Iterator[None]:
    """Names `path`, and the `fix`, if the disk fills up in the block."""
    try:
        yield
    except (CannotWrite, InputError):
        raise
    except Exception as error:
        if (number := lack_of_room(error)) is None:
            raise
        fix = fix or "Free some space, or write somewhere else."
        raise CannotWrite(number, f"Cannot write {path}: {os.strerror(number)}. {fix}") from error


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    """Names the temporary folder, and the way to move it, if its disk fills up in the block."""
    folder = tempfile.gettempdir()
    with writing(
        f"a temporary file in {folder}", "Free some space, or set TMPDIR to another folder."
    ):
        yield


def lack_of_room(error: BaseException | None) -> int | None:
    """Returns the system's error number if `error` comes from a full disk or a quota."""
    while error is not None:
        for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            # TensorFlow, HDF5 and safetensors pass on only the system's words.
            if getattr(error, "errno", None) == number or os.strerror(number) in str(error):
                return number
        # NumPy's `tofile`, which `save` calls, does not even do that.
        if isinstance(error, OSError) and _SHORT_WRITE.search(str(error)):
            return errno.ENOSPC
        error = error.__cause__ or error.__context__
    return None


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
