"""Writes that either finish or leave what was there."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STAGING_PREFIX = ".staging-"

_pending: list[Callable[[], object]] = []


@contextmanager
def tidied_by(tidy: Callable[[], object]) -> Iterator[None]:
    """Calls `tidy` when the block ends, or when `tidy_all` comes first. It may be called twice."""
    _pending.append(tidy)
    try:
        yield
    finally:
        try:
            tidy()
        finally:
            _pending.remove(tidy)


def tidy_all() -> None:
    """For a process that is about to exit without leaving its `with` blocks."""
    for tidy in _pending[::-1]:
        with suppress(OSError):
            tidy()


@contextmanager
def staged(destination: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path for a file or folder that replaces `destination` if the block succeeds."""
    target = Path(destination).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, so that the rename stays on one file system. The name is not a number,
    # so a TF Serving that watches the parent does not take it for a version.
    scratch = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=target.parent))
    draft, previous = scratch / target.name, scratch / f"{target.name}.previous"

    def tidy() -> None:
        if previous.exists() and not target.exists():
            previous.rename(target)
        shutil.rmtree(scratch, ignore_errors=True)

    with tidied_by(tidy):
        yield draft
        if draft.is_dir() and target.is_dir():
            target.rename(previous)  # A rename cannot replace a folder that holds files.
        draft.replace(target)
