"""Writes that either finish or leave what was there."""

import errno
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mvcnn_runtime.errors import CannotWrite, InputError, writing, writing_temporary_files
from mvcnn_runtime.streams import is_stream, open_stream

_STAGING_PREFIX = ".staging-"
_STAGING_NAME = re.compile(r"\.staging-[a-z0-9_]{8}")
_SECONDS_BETWEEN_TRIES = (0.01, 0.03, 0.1, 0.3, 0.5, 1, 1)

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
def staged(destination: str | os.PathLike[str], follow_link: bool = True) -> Iterator[Path]:
    """Yields a path for a file or folder that replaces `destination` if the block succeeds.

    What is replaced keeps its permissions, and a folder keeps the files that the new one lacks.
    A pipe or a device is written to. Without `follow_link`, a symbolic link is itself replaced,
    and what it points to stays.
    """
    path = Path(destination)
    if follow_link and is_stream(path):
        staging = _staged_for_stream(path)
    else:
        staging = _staged_beside(Path(os.path.realpath(path)) if follow_link else path.absolute())
    # A file inside another draft is reported by the name that it was to have.
    final = Path(*(part for part in path.parts if not _STAGING_NAME.fullmatch(part)))
    with writing(final), staging as draft:
        yield draft


def clear_leftovers(folder: Path, is_output: Callable[[str], bool]) -> None:
    """Deletes the drafts that a killed process left in `folder`, for the outputs so named."""
    for scratch in folder.glob(f"{_STAGING_PREFIX}*"):
        if not _STAGING_NAME.fullmatch(scratch.name) or not _is_real_folder(scratch):
            continue
        # As `mkdtemp` makes it. Windows keeps permissions elsewhere.
        is_private = sys.platform == "win32" or scratch.stat().st_mode & 0o777 == 0o700
        if is_private and all(is_output(draft.name) for draft in scratch.iterdir()):
            shutil.rmtree(scratch)


@contextmanager
def _staged_for_stream(target: Path) -> Iterator[Path]:
    scratch = Path(tempfile.mkdtemp())
    with tidied_by(lambda: shutil.rmtree(scratch, ignore_errors=True)):
        with writing_temporary_files():
            yield scratch / target.name
        with (scratch / target.name).open("rb") as draft, open_stream(target) as stream:
            shutil.copyfileobj(draft, stream)


@contextmanager
def _staged_beside(target: Path) -> Iterator[Path]:
    # A folder that another process puts there meanwhile is not replaced: the rename fails.
    was_a_folder = _is_real_folder(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, so that the rename stays on one file system. The name is not a number,
    # so a TF Serving that watches the parent does not take it for a version.
    scratch = Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=target.parent))
    draft, previous = scratch / target.name, scratch / f"{target.name}.previous"

    def tidy() -> None:
        if previous.exists() and not target.exists():
            previous.rename(target)
        shutil.rmtree(scratch, ignore_errors=True)

    with tidied_by(tidy):
        yield draft
        _inherit(target, draft)
        if draft.is_dir() and was_a_folder:
            # A rename cannot replace a folder that holds files.
            _once_closed(target, lambda: target.rename(previous))
        _once_closed(target, lambda: draft.replace(target))


def _once_closed(output: Path, move: Callable[[], object]) -> None:
    """Windows moves nothing that is open. A server or a virus scanner soon lets go of it."""
    if sys.platform != "win32":
        move()
        return
    for seconds in _SECONDS_BETWEEN_TRIES:
        with suppress(PermissionError):
            move()
            return
        time.sleep(seconds)
    raise CannotWrite(
        errno.EACCES,
        f"Cannot replace {output}: it is read-only, or another program has it open. Close it "
        "there, or write somewhere else.",
    )


def _inherit(old: Path, new: Path) -> None:
    """Gives `new` the owner and permissions of `old`, and any file that only `old` holds."""
    if old.is_symlink() or not old.exists():
        return
    if old.is_dir() != new.is_dir():
        kind = "folder" if old.is_dir() else "file"
        raise InputError(f"Cannot write {old}: there is a {kind} of that name.")
    for entry in old.iterdir() if old.is_dir() else ():
        twin = new / entry.name
        if _is_real_folder(entry) and not twin.exists():
            twin.mkdir()
        if twin.exists():
            _inherit(entry, twin)
        else:
            shutil.copy2(entry, twin, follow_symlinks=False)
    if hasattr(os, "chown"):
        with suppress(OSError):  # Only root may give a file away.
            os.chown(new, old.stat().st_uid, old.stat().st_gid)
    with suppress(OSError):  # Some file systems have no permissions.
        shutil.copymode(old, new)


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
