"""The model that is being served, replaced when its files change."""

import contextlib
import functools
import logging
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mvcnn_cli.answering import SameModel, open_answerer
from mvcnn_runtime import run_files
from mvcnn_runtime.answerer import Answerer
from mvcnn_runtime.errors import InputError

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.25

Stamps = list[tuple[Path, tuple[int, ...] | None]]


@dataclass(frozen=True)
class Version:
    number: int
    model: Answerer

    @functools.cached_property
    def headers(self) -> list[tuple[bytes, bytes]]:
        """They tell a client which model gave an answer."""
        identity = self.model.provenance.id.encode()
        return [(b"x-model-id", identity), (b"x-model-version", b"%d" % self.number)]


class WatchedModel:
    """A request reads `current` once, and so is answered by one version from start to end.

    In a folder of numbered models, a version's number is its folder's. For any other model the
    server counts, and so starts again when it is restarted.

    Attributes:
        failures: How often a new model could not be loaded.
    """

    def __init__(self, source: str, threads: int | None) -> None:
        self._source, self._threads = source, threads
        self._folder = run_files.folder_of(source)
        self._is_numbered = run_files.served(source) != Path(source)
        self.failures = 0
        self._tried = self._stamps()
        self.current = self._opened(None)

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
            self.current = self._opened(self.current)
        except Exception as error:  # No fault of a new file may end the watch.
            self.failures += not isinstance(error, SameModel)
            logger.warning("Still serving version %d. %s", self.current.number, error)
        else:
            logger.info("Now serving version %d of %s.", self.current.number, self._source)

    def _opened(self, old: Version | None) -> Version:
        """Takes a new version number only if the answers come from something new."""
        path = self._live_path()
        source = str(path) if self._is_numbered else self._source
        model = open_answerer(source, self._threads, replacing=old.model if old else None)
        (model.watch or model.assess)(["The first request should not be the slow one."])
        # The number that TF Serving would give this run, so that a client's URL works on both.
        exports = run_files.numbered(self._folder / run_files.SERVING_FOLDER)
        number = max([old.number + 1 if old else 1, *exports])
        if self._is_numbered or (old is None and run_files.version_number(path) is not None):
            number = int(path.name)
        if old is None:
            return Version(number, model)
        is_the_same = model.provenance == old.model.provenance
        is_the_same &= model.uses_tensorflow == old.model.uses_tensorflow
        if is_the_same and (number == old.number or not self._is_numbered):
            raise SameModel(f"{path} holds the same model.")
        if number == old.number:
            raise InputError(f"{path} now holds another model. Promote that as a new version.")
        return Version(number, model)

    def _live_path(self) -> Path:
        return run_files.served(self._folder) if self._is_numbered else self._folder

    def _stamps(self) -> Stamps:
        path, names = self._live_path(), (run_files.MODEL_FILE, run_files.RUNTIME_FILE)
        files = [path / name for name in names] if os.path.isdir(path) else [path]
        return [(file, _stamp(file)) for file in files]


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
