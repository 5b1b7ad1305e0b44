"""Unlabelled text for pretraining and distillation, cleared of every test text."""

import csv
import functools
import gzip
import os
import random
import re
from collections.abc import Iterable
from pathlib import Path

from benchmarks import stand_ins
from mvcnn_tf import datasets
from mvcnn_tf.datasets.builders import MvcnnSentiment140

_MASKS = re.compile(r"@\w+|https?://\S+|\b(?:user|url)\b|-[lr][rsc]b-|&\w+;")
_SHARED_RUN = 8  # words; Subj and the treebank cut some of the same snippets differently


def texts_of(name: str, split: str, **options: bool | int) -> list[str]:
    rows = getattr(datasets.load(name, **options), split)  # type: ignore[arg-type]
    return [text.decode() for texts, _ in rows.batch(4096).as_numpy_iterator() for text in texts]


def without(texts: Iterable[str], held_out: Iterable[str]) -> list[str]:
    """The `texts` that share neither all their words, nor a run of eight, with one `held_out`."""
    taken = {key for text in held_out for key in _keys(text)}
    return [text for text in texts if taken.isdisjoint(_keys(text))]


def _keys(text: str) -> set[str]:
    words = re.findall("[a-z0-9]+", re.sub(" ?n't", "nt", _MASKS.sub(" ", text.lower())))
    starts = range(max(len(words) - _SHARED_RUN + 1, 1))
    return {"".join(words[start : start + _SHARED_RUN]) for start in starts}


@functools.cache
def all_test_texts() -> list[str]:
    """Those of the benchmarks, all of Subj, SST's validation set, and the stand-ins' tweets."""
    parts = [("sst5", "test"), ("sst5", "validation"), ("trec", "test")]
    parts += [("subj", "train"), ("subj", "test")]
    tweets = [stand_ins.load(name)[1] for name in ("tweets-10k", "tweets-skewed")]
    tweets.append(list(MvcnnSentiment140().rows("test")))
    return [text for part in parts for text in texts_of(*part)] + [
        text for rows in tweets for text, _ in rows
    ]


def tweets(count: int) -> list[str]:
    """From Sentiment140's training file, which is shuffled."""
    with gzip.open(_data("sentiment140/training.full.masked.csv.gz"), "rt", newline="") as file:
        first = [row[1] for row, _ in zip(csv.reader(file), range(2 * count), strict=False)]
    return without(first, all_test_texts())[:count]


def wikipedia_paragraphs() -> list[str]:
    """In a fixed random order."""
    paragraphs = gzip.decompress(_data("wiki/enwiki.paragraphs.txt.gz").read_bytes()).decode()
    return random.Random(0).sample(lines := paragraphs.strip().split("\n"), len(lines))


def wikipedia_sentences(count: int, longest: int) -> list[str]:
    """Sentences of at most `longest` words."""
    paragraphs = wikipedia_paragraphs()[: 2 * count]
    sentences = (s for text in paragraphs for s in re.split(r"(?<=[a-z]{2}[.!?]) (?=[A-Z])", text))
    short = [sentence for sentence in sentences if 4 <= len(sentence.split()) <= longest]
    return without(short[: 2 * count], all_test_texts())[:count]


def _data(name: str) -> Path:
    return Path(os.environ["MVCNN_DATA_DIR"], name)
