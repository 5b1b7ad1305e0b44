"""What in a folder is data."""

import re
from pathlib import Path

_STRAY = re.compile(
    r"[.~].*|__MACOSX|thumbs\.db|desktop\.ini"  # of the system and of editors
    r"|([^=]*[^\w=]|[^=]*_)?readme([\W_].*)?|(licen[cs]e|copying)(\.md)?"
    r"|dataset_(infos?|dict)\.json|state\.json"  # of Hugging Face
    r"|(?-i:_SUCCESS)|_(\w+_)?metadata|_(started|committed)_.*|_temporary|_delta_log|.*\.crc",
    re.IGNORECASE,
)


def entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not _STRAY.fullmatch(entry.name))


def files_under(folder: Path) -> list[Path]:
    nested = (files_under(entry) if entry.is_dir() else [entry] for entry in entries(folder))
    return [file for files in nested for file in files]
