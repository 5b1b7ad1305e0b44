"""Writes that either finish or leave what was there."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

STAGING_PREFIX = ".staging-"


@contextmanager
def staged(destination: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path for a file or folder that replaces `destination` if the block succeeds."""
    target = Path(destination).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, so that the rename stays on one file system. The name is not a number,
    # so a TF Serving that watches the parent does not take it for a version.
    with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if not (draft.is_dir() and target.is_dir()):
            draft.replace(target)
            return
        # A rename cannot replace a folder that holds files.
        previous = target.rename(Path(scratch, f"{target.name}.previous"))
        try:
            draft.rename(target)
        except BaseException:
            previous.rename(target)
            raise
