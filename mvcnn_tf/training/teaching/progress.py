"""The progress bar of a teacher's work."""

import sys

from tqdm import tqdm

_SECONDS_BETWEEN_LOGGED_UPDATES = 30


def progress_bar(title: str, texts: int, verbose: bool) -> tqdm:
    """Returns a bar that counts texts. Outside a terminal it is seldom drawn, to spare the log."""
    return tqdm(
        desc=title,
        total=texts,
        unit=" texts",
        disable=not (verbose and texts),
        miniters=1,
        mininterval=0.1 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOGGED_UPDATES,
    )
