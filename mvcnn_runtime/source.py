"""Which `model.keras` a `model.safetensors` was made from, and whether that has changed."""

import zipfile
from pathlib import Path
from typing import Any

KERAS_FILE = "model.keras"


def describe(keras_file: Path) -> dict[str, Any] | None:
    """The same for every copy of the file. None if there is no such file.

    A `.keras` file is a zip archive, whose directory has a checksum of each member, so the weights
    need not be read.
    """
    if not keras_file.is_file():
        return None
    try:
        with zipfile.ZipFile(keras_file) as archive:
            checksums = {member.filename: member.CRC for member in archive.infolist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        checksums = {}
    return {"bytes": keras_file.stat().st_size, "crc32": checksums}


def has_changed(keras_file: Path, recorded: dict[str, Any] | None) -> bool:
    """A file that is gone has not: a run folder may be deployed without it."""
    return describe(keras_file) not in (None, recorded)
