"""The static vectors of an installed spaCy pipeline."""

import functools
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from mvcnn_runtime.errors import InputError, import_extra
from mvcnn_tf.channels.source import Entry, ListedSource


class SpacyVectors(ListedSource):
    """Reads the vocabulary alone, so none of the pipeline's code or components is loaded."""

    def __init__(self, package: str) -> None:
        self.name = f"spacy:{package}"
        self._vocab = import_extra("spacy.vocab", "spacy").Vocab()
        self._vocab.from_disk(_vocab_folder(package), exclude=["lookups"])
        rows, self.width = self._vocab.vectors.shape
        if not rows or self._vocab.vectors.mode != "default":
            raise InputError(f"{self.name} lists no word vectors. Try its _md or _lg version.")

    def entries(self) -> Iterator[Entry]:
        vectors = self._vocab.vectors
        for key, row in vectors.key2row.items():  # The keys are by frequency; the rows are not.
            if key in self._vocab.strings:
                yield self._vocab.strings[key], functools.partial(vectors.data.__getitem__, row)


def _vocab_folder(package: str) -> Path:
    """In a pipeline's own folder, or in the package that holds that folder."""
    spec = importlib.util.find_spec(package) if package.isidentifier() else None
    for root in (*((spec and spec.submodule_search_locations) or ()), package):
        for pattern in ("vocab/strings.json", "*/vocab/strings.json"):
            for found in sorted(Path(root).glob(pattern)):
                return found.parent
    raise InputError(f"No spaCy pipeline {package!r}. Run: python -m spacy download {package}")
