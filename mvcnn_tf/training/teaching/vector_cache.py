"""The vectors that a sentence encoder has made, kept from one run to the next."""

import contextlib
import hashlib
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mvcnn_tf.cache import cache_dir

logger = logging.getLogger(__name__)

_SECONDS_TO_WAIT_FOR_ANOTHER_RUN = 60
_VERSION = 2
# Files without a version may hold the vectors of a half-downloaded encoder, which are all alike.
_UNVERSIONED_FILES = "[0-9a-f]" * 32 + ".sqlite"
_TABLE = "vectors (key BLOB PRIMARY KEY, vector BLOB)"


class VectorCache:
    """One SQLite file for the encoder that `identity` stands for. It holds no text, only hashes.

    A cache that cannot be used costs time and nothing else, so that is a warning.
    """

    def __init__(self, identity: str) -> None:
        folder = cache_dir() / "sentence-vectors"
        self.path = folder / f"{_key(identity).hex()}.v{_VERSION}.sqlite"
        self._has_warned = False
        for file in folder.glob(_UNVERSIONED_FILES):
            _delete_if_ours(file)

    def read(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """Returns the vectors of those `texts` that have one."""
        found = {}
        with self._warning_on_failure(), self._opened() as database:
            for text in texts:
                query = database.execute("SELECT vector FROM vectors WHERE key = ?", [_key(text)])
                if row := query.fetchone():
                    found[text] = np.frombuffer(row[0], "<f2")
        return found

    def write(self, texts: Sequence[str], vectors: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the vectors as `read` will give them, in half precision."""
        stored = dict(zip(texts, vectors.astype("<f2"), strict=True))
        with self._warning_on_failure(), self._opened() as database:
            rows = ((_key(text), vector.tobytes()) for text, vector in stored.items())
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        return stored

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """Opens the file for one transaction."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self.path, _SECONDS_TO_WAIT_FOR_ANOTHER_RUN)
        with contextlib.closing(database), database:
            database.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE}")
            yield database

    @contextlib.contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if not self._has_warned:
                logger.warning(
                    "Cannot keep the teacher's vectors in %s (%s). Delete that file, or set "
                    "MVCNN_CACHE_DIR to a folder that can be written.",
                    *(self.path, error),
                )
            self._has_warned = True


def _delete_if_ours(file: Path) -> None:
    """Deletes a database that holds our table and no other. One that stays is never read."""
    with contextlib.suppress(OSError, sqlite3.Error):
        database = sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)
        with contextlib.closing(database):
            tables = database.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
        if tables == [(f"CREATE TABLE {_TABLE}",)]:
            file.unlink()


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
