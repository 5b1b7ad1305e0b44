"""The model that is being served, replaced when its files change."""

import contextlib
import logging
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mvcnn_cli.answering import Answerer, open_answerer
from mvcnn_runtime import run_files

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
        self._tried = self._stamps()
        self.current = self._open(previous=None)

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
        try:
            self.current = self._open(self.current)
        except Exception as error:  # No fault of a new file may end the watch.
            logger.warning("Still serving version %d. %s", self.current.number, error)
        else:
            logger.info("Now serving version %d of %s.", self.current.number, self._source)

    def _open(self, previous: Version | None) -> Version:
        strict = previous is not None and not previous.model.uses_tensorflow
        model = open_answerer(self._source, self._threads, strict)
        model.assess(["The first request should not be the slow one."])
        # The number that TF Serving would give this run, so that a client's URL works on both.
        exports = (self._folder / run_files.SERVING_FOLDER).glob("*")
        numbers = [int(path.name) for path in exports if path.name.isdecimal()]
        return Version(max([previous.number + 1 if previous else 1, *numbers]), model)

    def _stamps(self) -> Stamps:
        names = (run_files.MODEL_FILE, run_files.RUNTIME_FILE)
        in_a_run = self._folder.is_dir()
        return list(map(_stamp, [self._folder / n for n in names] if in_a_run else [self._folder]))


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_mode
