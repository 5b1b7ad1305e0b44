"""Hashes of the texts that a model has seen with a label, which keep its scores honest.

A hash confirms that a given text was trained on. So they are stored in the run folder, and the
model's own files hold only one digest of them all, by which they are found again.
"""

import base64
import hashlib
import itertools
import logging
import mmap
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime.provenance import content_id
from mvcnn_runtime.run_files import HASHES_FILE, MODEL_FILE
from mvcnn_runtime.wording import wording_key

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1

_MOST_HASHES = 4_000_000
_BASE = np.uint64(0x9E3779B97F4A7C15)  # of a polynomial hash, modulo 2⁶⁴
_NONE = np.zeros(0, "<u4")
_OLD_KEYS = ("labelled_texts", "validation_texts")


class LabelledTexts:
    """Of more than two million texts it keeps the last, or new texts would pass for old ones.

    Attributes:
        is_whole: False if the model was also trained on texts whose hashes are not at hand.
    """

    def __init__(
        self,
        every: np.ndarray = _NONE,
        only_validated: np.ndarray = _NONE,
        is_whole: bool = True,
        digest_of_the_missing: str | None = None,
    ) -> None:
        self._all = every
        self._only_validated = only_validated
        self.is_whole = is_whole
        self._digest_of_the_missing = digest_of_the_missing
        self._has_warned = False

    @classmethod
    def missing(cls, digest: str | None) -> "LabelledTexts":
        """Stands for those with that `digest`. An empty one says that there never were any."""
        return cls(is_whole=digest == "", digest_of_the_missing=digest)

    @classmethod
    def from_old_settings(cls, settings: Mapping[str, Any]) -> "LabelledTexts":
        """Reads those that earlier releases kept inside `model.keras`."""
        every, only_validated = (base64.b64decode(settings.get(key, "")) for key in _OLD_KEYS)
        return cls(np.frombuffer(every, "<u4"), np.frombuffer(only_validated, "<u4"))

    def __len__(self) -> int:
        return len(self._all)

    @property
    def digest(self) -> str | None:
        if not self:
            return "" if self.is_whole else self._digest_of_the_missing
        return content_id(self.is_whole, self._arrays())

    def write(self, path: Path) -> None:
        about: dict[str, Any] = {"format_version": FORMAT_VERSION, "is_whole": self.is_whole}
        about |= self._arrays()
        with path.open("wb") as file:
            np.savez(file, **about)

    def add(self, trained: np.ndarray, validated: np.ndarray) -> None:
        """Takes the `identities` of a `fit`'s texts."""
        validated = np.setdiff1d(validated, self._all)
        self._only_validated = np.setdiff1d(np.append(self._only_validated, validated), trained)
        new = np.setdiff1d(np.append(validated, trained), self._all)
        self._all = np.append(self._all, new)[-_MOST_HASHES:]

    def holds(self, hashes: np.ndarray) -> np.ndarray:
        """Says for each of some `token_hashes` whether `fit` was given a label for it."""
        return np.isin(_shortened(hashes), self._all)

    def were_trained_on(self, identities: np.ndarray) -> np.ndarray:
        """Says for each text whether a training step saw its label, or that of a close copy."""
        trained = np.setdiff1d(self._all, self._only_validated, assume_unique=True)
        return np.asarray(np.isin(identities, trained).any(1))

    def warn_if_missing(self) -> None:
        if not (self.is_whole or self._has_warned):
            self._has_warned = True
            logger.warning(
                "This model was opened without its run folder's %s, so there is no telling which "
                "texts it was trained on. Any of them among these texts will pass for new.",
                HASHES_FILE,
            )

    def _arrays(self) -> dict[str, np.ndarray]:
        return {"labelled": self._all, "only_validated": self._only_validated}


def of_run(folder: Path, digest: str | None) -> LabelledTexts:
    """Returns the hashes of a model in `folder`, by the `digest` that it records, if it has one."""
    if digest != "":
        for read in (_from_own_file, _from_old_model):
            try:
                record = read(folder)
            except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
                continue
            if record and (record.digest == digest if digest else read is _from_old_model):
                return record
    return LabelledTexts.missing(digest)


def _from_own_file(folder: Path) -> LabelledTexts:
    with (folder / HASHES_FILE).open("rb") as file, np.load(file) as stored:
        if stored["format_version"] > FORMAT_VERSION:
            return LabelledTexts()
        return LabelledTexts(stored["labelled"], stored["only_validated"], bool(stored["is_whole"]))


def _from_old_model(folder: Path) -> LabelledTexts:
    """Its settings lie in the file as plain JSON, so finding them takes no library for HDF5."""
    with (
        (folder / MODEL_FILE).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        found = {key: re.findall(rb'"%s": "([\w+/=]*)"' % key.encode(), data) for key in _OLD_KEYS}
    return LabelledTexts.from_old_settings({key: x[0] for key, x in found.items() if x})


def identities(hashes: np.ndarray, texts: Iterable[str]) -> np.ndarray:
    """Returns `[texts, 2]`: four bytes of each one's `token_hashes`, and of its wording's hash."""
    wordings = np.fromiter(map(wording_key, itertools.islice(texts, len(hashes))), np.uint64)
    return _shortened(np.stack([hashes, wordings], 1))


def word_hashes(words: Sequence[str]) -> np.ndarray:
    digests = (hashlib.blake2b(word.encode(), digest_size=8).digest() for word in words)
    return np.frombuffer(b"".join(digests), "<u8")


def token_hashes(terms: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Returns a stable `uint64` for each text, from their tokens' `word_hashes` end to end."""
    ends = lengths.cumsum()
    places = np.arange(len(terms)) - np.repeat(ends - lengths, lengths)
    sums = np.append(np.uint64(0), (terms * _BASE ** places.astype(np.uint64)).cumsum())
    return sums[ends] - sums[ends - lengths]


def _shortened(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> np.uint64(32)).astype("<u4")
