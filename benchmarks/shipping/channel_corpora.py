"""The corpora of the shipped channels: one tokenized text a line, cleared of every test text."""

import csv
import gzip
import os
from pathlib import Path

from benchmarks import unlabelled
from mvcnn_runtime.atomic import staged
from mvcnn_tf.text import Tokenizer

FOLDER = Path("runs", "channels")
_LONGEST_TEXT = 3000  # tokens, which is more than the longest review has
_TEXTS_AT_ONCE = 5000


def tokenized(name: str) -> Path:
    """The file of the corpus `reviews`, `tweets` or `wikipedia`, which is written on first use."""
    path = FOLDER / f"{name}.txt"
    if path.exists():
        return path
    texts = unlabelled.without(_READERS[name](), unlabelled.all_test_texts())
    tokenizer = Tokenizer(_LONGEST_TEXT)
    FOLDER.mkdir(parents=True, exist_ok=True)
    with staged(path) as draft, draft.open("w", encoding="utf-8") as file:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            for tokens in tokenizer.tokenize(texts[start : start + _TEXTS_AT_ONCE]):
                print(" ".join(tokens), file=file)
    return path


def _reviews() -> list[str]:
    path = Path(os.environ["MVCNN_DATA_DIR"], "imdb", "reviews.txt.gz")
    with gzip.open(path, "rt", encoding="utf-8", newline="\n") as file:
        return list(file)


def _tweets() -> list[str]:
    path = Path(os.environ["MVCNN_DATA_DIR"], "sentiment140", "training.full.masked.csv.gz")
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return [text for _, text in csv.reader(file)]


_READERS = {"reviews": _reviews, "tweets": _tweets, "wikipedia": unlabelled.wikipedia_paragraphs}
