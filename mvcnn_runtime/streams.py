"""Outputs that are written to and never replaced: pipes, devices and files that are open."""

import os
from pathlib import Path
from typing import BinaryIO


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe, a device, or a name such as /dev/stdout for an open file."""
    if not path.exists() or path.is_dir():
        return False
    return not path.is_file() or _descriptor(path) is not None


def open_stream(path: Path) -> BinaryIO:
    # Opening /dev/stdout by its name would empty a file that the shell is appending to.
    descriptor = _descriptor(path)
    return open(path if descriptor is None else os.dup(descriptor), "wb")


def _descriptor(path: Path) -> int | None:
    """The number of the open file, if `path` is in /dev/fd or its links lead there."""
    while path.parent.resolve() != Path("/dev/fd").resolve():
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    return int(path.name)
