"""Labelled sets that stand in for users' data. None is committed; see docs/results.md."""

import csv
import email.message
import email.parser
import functools
import gzip
import os
import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from mvcnn_tf import datasets

Rows = list[tuple[str, str]]

_TEST_ROWS = 3000
_FEWEST_IN_A_SECTION = 20


def load(name: str) -> tuple[Rows, Rows]:
    """Training and test rows, with no text in both. A sample is the same on every run."""
    read, size = SETS[name]
    rows = sorted(dict(read()).items())
    random.Random(0).shuffle(rows)
    held = min(_TEST_ROWS, len(rows) // 4)
    return rows[held : held + size], rows[:held]


@functools.cache
def _training_rows(name: str, sentences_only: bool = False) -> Rows:
    rows = datasets.load(name, sentences_only=sentences_only).train.batch(4096)
    pairs = (pair for chunk in rows.as_numpy_iterator() for pair in zip(*chunk, strict=True))
    return [(text.decode(), label.decode()) for text, label in pairs]


def _three_word_phrases() -> Rows:
    return [row for row in _training_rows("sst2") if len(row[0].split()) == 3]


@functools.cache
def _tweets() -> Rows:
    path = Path(os.environ["MVCNN_DATA_DIR"], "sentiment140", "training.sample.csv.gz")
    with gzip.open(path, "rt", encoding="latin-1", newline="") as file:
        return [(row[-1], row[0]) for row in csv.reader(file)]


def _skewed_tweets() -> Rows:
    return [row for number, row in enumerate(_tweets()) if row[1] == "4" or number % 9 == 0]


def _file(name: str) -> Path:
    return Path(os.environ["MVCNN_STAND_INS"], name)


def _stanzas(name: str) -> Iterator[email.message.Message]:
    parser = email.parser.HeaderParser()
    return map(parser.parsestr, _file(name).read_text("utf-8").strip().split("\n\n"))


@functools.cache
def _sections() -> dict[str, str]:
    """The section of one package from each source, whose others are described much alike."""
    by_source = {p["Source"] or p["Package"]: p for p in reversed(list(_stanzas("Packages")))}
    return {package["Package"]: package["Section"] for package in by_source.values()}


def _packages(language: str) -> Rows:
    """Debian's one-line descriptions of packages, labelled by section."""
    rows = [
        (text.split("\n")[0], section)
        for package in _stanzas(f"Translation-{language}")
        if (section := _sections().get(package["Package"]))
        and (text := package[f"Description-{language}"])
    ]
    sizes = Counter(section for _, section in rows)
    return [row for row in rows if sizes[row[1]] >= _FEWEST_IN_A_SECTION]


def tagged_packages() -> list[tuple[str, tuple[str, ...]]]:
    """Whole descriptions with their debtags, of which there are hundreds, in a random order."""
    tags = {package["Package"]: package["Tag"] for package in _stanzas("Packages")}
    rows = {
        package["Description-en"]: tuple(re.split(r",\s+", tags[name]))
        for package in _stanzas("Translation-en")
        if (name := package["Package"]) in _sections() and tags[name]
    }
    return random.Random(0).sample(sorted(rows.items()), len(rows))


def _chinese_reviews() -> Rows:
    return [
        (line.strip(), label)
        for label in ("neg", "pos")
        for line in _file(f"{label}.txt").read_text("utf-8").split("\n")
        if line.strip()
    ]


SETS: dict[str, tuple[Callable[[], Rows], int]] = {
    "reviews-200": (lambda: _training_rows("sst2", sentences_only=True), 200),
    "questions-200": (lambda: _training_rows("trec"), 200),
    "tweets-200": (_tweets, 200),
    "questions-50-classes": (lambda: _training_rows("trec50"), 10_000),
    "three-words": (_three_word_phrases, 5000),
    "tweets-10k": (_tweets, 10_000),
    "tweets-skewed": (_skewed_tweets, 10_000),
    "tweets-100k": (_tweets, 100_000),
    "packages": (lambda: _packages("en"), 10_000),
    "packages-german": (lambda: _packages("de"), 10_000),
    "reviews-chinese": (_chinese_reviews, 5000),
}
