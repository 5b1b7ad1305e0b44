"""The model that is being served, replaced when its files change."""

import contextlib
import hashlib
import logging
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mvcnn_cli.answering import Answerer, open_answerer
from mvcnn_runtime import run_files
from mvcnn_runtime.errors import InputError

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.25

Stamps = list[tuple[int, ...] | None]


class Version(NamedTuple):
    number: int
    model: Answerer


class WatchedModel:
    """A request reads `current` once, and so is answered by one version from start to end."""

    def __init__(self, source: str, threads: int | None) -> None:
        self._source, self._threads = source, threads
        self._folder = run_files.folder_of(source)
        names = (run_files.MODEL_FILE, run_files.RUNTIME_FILE)
        in_a_run = self._folder.is_dir()
        self._files = [self._folder / name for name in names] if in_a_run else [self._folder]
        self._tried = self._stamps()
        self._digest = _digest(self._files[-1])
        self.current = self._numbered(open_answerer(source, threads), least=1)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        stop = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(stop,), name="watcher")
        watcher.start()
        try:
            yield
        finally:
            stop.set()
            watcher.join()

    def _watch(self, stop: threading.Event) -> None:
        seen = self._tried
        while not stop.wait(_SECONDS_BETWEEN_LOOKS):
            before, seen = seen, self._stamps()
            # Files that changed since the last look may be half copied, or only one of the two new.
            if seen == before != self._tried:
                self._tried = seen
                self._reload()

    def _reload(self) -> None:
        """Takes a new version number only if the answers come from something new."""
        number, old = self.current
        try:
            digest = _digest(self._files[-1])
            new = open_answerer(self._source, self._threads, replacing=old)
            if digest == self._digest and not (old.uses_tensorflow or new.uses_tensorflow):
                raise InputError(f"{self._files[-1]} holds the same model.")
            self.current = self._numbered(new, least=number + 1)
        except Exception as error:  # No fault of a new file may end the watch.
            logger.warning("Still serving version %d. %s", number, error)
        else:
            self._digest = digest
            logger.info("Now serving version %d of %s.", self.current.number, self._source)

    def _numbered(self, model: Answerer, least: int) -> Version:
        model.assess(["The first request should not be the slow one."])
        # The number that TF Serving would give this run, so that a client's URL works on both.
        exports = (self._folder / run_files.SERVING_FOLDER).glob("*")
        numbers = [int(path.name) for path in exports if path.name.isdecimal()]
        return Version(max([least, *numbers]), model)

    def _stamps(self) -> Stamps:
        return list(map(_stamp, self._files))


def _digest(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
