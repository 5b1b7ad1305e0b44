"""Where downloads and prepared data sets are kept."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from mvcnn_runtime.errors import InputError, lack_of_room


def cache_dir() -> Path:
    """`MVCNN_CACHE_DIR`, or the user's cache folder for this platform."""
    chosen = os.environ.get("MVCNN_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("mvcnn-tf")


@contextmanager
def writing_cache(folder: Path) -> Iterator[None]:
    """Makes `folder`, which is in the cache, and names the fix if the block cannot write there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _cannot_write(folder, error.strerror) from error
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if number := lack_of_room(error):
            raise _cannot_write(folder, os.strerror(number)) from error
        if isinstance(error, PermissionError) and str(error.filename).startswith(str(folder)):
            raise _cannot_write(error.filename, error.strerror) from error
        raise


def _cannot_write(path: object, cause: str | None) -> InputError:
    return InputError(
        f"Cannot write to the cache at {path}: {cause}. Set MVCNN_CACHE_DIR to a folder that can "
        "be written and has room."
    )
