"""TensorFlow Datasets builders for the papers' benchmarks.

TFDS's own do not fit the papers: its TREC merges fine classes, its SST-2 has no test labels, and
its Sentiment140 keeps the neutral test tweets.
"""

import csv
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.text_file import read_lines
from mvcnn_tf.cache import cache_dir
from mvcnn_tf.datasets import upstream
from mvcnn_tf.datasets.treebank import read_trees

Rows = Iterator[tuple[str, str]]  # texts and their labels

SUBJ_FOLDS = 10


def _configs(*names: str) -> list[tfds.core.BuilderConfig]:
    return [tfds.core.BuilderConfig(name=name) for name in names]


class _LabelledTexts(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Examples of a `text` and a string `label`, read from upstream files."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, *, data_dir: str | Path | None = None, **kwargs: Any) -> None:
        self.files = self._locate()
        # The files' contents name the folder, so other files never get a stale preparation.
        digests = "".join(map(upstream.sha256, self.files.values()))
        folder = cache_dir() / "prepared" / hashlib.sha256(digests.encode()).hexdigest()[:16]
        super().__init__(data_dir=data_dir or folder, **kwargs)

    def _locate(self) -> dict[str, Path]:
        raise NotImplementedError

    def rows(self, split: str) -> Rows:
        """Straight from the upstream files, with nothing prepared."""
        raise NotImplementedError

    def _split_names(self) -> list[str]:
        return list(self.files)

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(
                {"text": tfds.features.Text(), "label": tfds.features.Text()}
            ),
            supervised_keys=("text", "label"),
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {split: self._generate_examples(split) for split in self._split_names()}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, str]]]:
        for key, (text, label) in enumerate(self.rows(split)):
            yield key, {"text": text, "label": label}


class MvcnnSst(_LabelledTexts):
    """Stanford Sentiment Treebank (Socher et al., 2013). `phrases` has each distinct one once."""

    BUILDER_CONFIGS = _configs("binary", "fine")
    _LABELS = (
        ("negative", "negative", None, "positive", "positive"),
        ("very negative", "negative", "neutral", "positive", "very positive"),
    )

    def _locate(self) -> dict[str, Path]:
        names = {"train": "train", "validation": "dev", "test": "test"}
        return {split: upstream.locate(f"sst/{name}.txt") for split, name in names.items()}

    def _split_names(self) -> list[str]:
        return [*self.files, "phrases"]

    def rows(self, split: str) -> Rows:
        if split == "phrases":
            trees = read_trees(self.files["train"])
            graded = list(dict.fromkeys(phrase for tree in trees for phrase in tree))
        else:
            graded = [tree[-1] for tree in read_trees(self.files[split])]
        labels = self._LABELS[self.builder_config.name == "fine"]
        return ((text, label) for text, grade in graded if (label := labels[grade]))


class MvcnnSubj(_LabelledTexts):
    """Subjectivity (Pang and Lee, 2004). Line n of each class is in fold n mod 10."""

    def _locate(self) -> dict[str, Path]:
        return {
            "objective": upstream.locate("subj/plot.tok.gt9.5000"),
            "subjective": upstream.locate("subj/quote.tok.gt9.5000"),
        }

    def _split_names(self) -> list[str]:
        return [f"fold{fold}" for fold in range(SUBJ_FOLDS)]

    def rows(self, split: str) -> Rows:
        fold = self._split_names().index(split)
        for label, path in self.files.items():
            # Its bytes above 127 are Windows punctuation and accents.
            with path.open(encoding="cp1252", errors="replace") as lines:
                yield from ((line.strip(), label) for line in list(lines)[fold::SUBJ_FOLDS])


class MvcnnTrec(_LabelledTexts):
    """TREC question classification (Li and Roth, 2002), with 6 or 50 classes."""

    BUILDER_CONFIGS = _configs("coarse", "fine")

    def _locate(self) -> dict[str, Path]:
        return {
            "train": upstream.locate("trec/train_5500.label"),
            "test": upstream.locate("trec/TREC_10.label"),
        }

    def rows(self, split: str) -> Rows:
        with self.files[split].open(encoding="latin-1") as lines:
            for line in filter(str.strip, lines):
                label, _, text = line.strip().partition(" ")
                yield text, label if self.builder_config.name == "fine" else label.split(":")[0]


class MvcnnSentiment140(_LabelledTexts):
    """Sentiment140 (Go, Bhayani and Huang, 2009), without the neutral test tweets."""

    _MASKED = "training.full.masked.csv.gz"

    def _locate(self) -> dict[str, Path]:
        return {
            "train": upstream.locate(
                "sentiment140/training.1600000.processed.noemoticon.csv",
                f"sentiment140/{self._MASKED}",
            ),
            "test": upstream.locate("sentiment140/testdata.manual.2009.06.14.csv"),
        }

    def rows(self, split: str) -> Rows:
        path = self.files[split]
        masked = path.name == self._MASKED
        labels = {"0": "negative", "2": None, "1" if masked else "4": "positive"}
        rows = csv.reader(read_lines(path, "utf-8" if masked else "latin-1"))
        for row in filter(None, rows):
            if row[0] not in labels:
                raise InputError(f"{path}, line {rows.line_num}: no polarity {row[0]!r}.")
            if label := labels[row[0]]:
                yield row[-1], label
