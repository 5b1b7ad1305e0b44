"""What each teacher learns from and what it labels, written to a folder for `teacher.py`.

The teacher reads our tokens, so it sees no capitals or spacing that the student cannot see.
"""

import functools
import gzip
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from benchmarks import unlabelled
from benchmarks.training import splits
from mvcnn_runtime.atomic import staged
from mvcnn_tf.evaluation.scores import read_rows
from mvcnn_tf.text import Tokenizer
from mvcnn_tf.text.augmentation import augmented

FOLDER = Path("runs", "distillation")

# The labels, in the order of the teacher's logits. The teacher of SST-5 serves SST-2 too.
LABELS = {
    "sst5": ["very negative", "negative", "neutral", "positive", "very positive"],
    "subj": ["objective", "subjective"],
    "trec": ["ABBR", "DESC", "ENTY", "HUM", "LOC", "NUM"],
}
_VARIANTS = {"sst5": 25, "subj": 8, "trec": 15}  # of each training sentence
_REVIEW_SENTENCES = {"sst5": None, "subj": 120_000, "trec": 0}  # None is all
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_SENTENCE_WORDS = range(4, 41)
_TOKENIZED_AT_ONCE = 20_000


def prepared(data: str) -> Path:
    """The folder of that data set's teacher, which is written on first use."""
    folder = FOLDER / data
    if (folder / "texts.txt").exists():
        return folder
    parts = splits(data)
    for name in ("train", "validation"):
        texts, labels = read_rows(getattr(parts, name))
        rows = zip(map(LABELS[data].index, labels), _as_tokens(texts), strict=True)
        _write(folder / f"{name}.tsv", [f"{label}\t{text}" for label, text in rows])
    _write(folder / "texts.txt", _to_label(data))
    return folder


def _to_label(data: str) -> list[str]:
    parts = splits(data, sentences_only=data == "sst5")
    own = _as_tokens(read_rows(parts.train)[0])
    held = read_rows(parts.validation)[0] + read_rows(parts.test)[0]
    variants = unlabelled.without(augmented(own, _VARIANTS[data], seed=0), held)
    return own + variants + _review_sentences()[: _REVIEW_SENTENCES[data]]


@functools.cache
def _review_sentences() -> list[str]:
    packed = Path(os.environ["MVCNN_DATA_DIR"], "imdb", "reviews.txt.gz").read_bytes()
    reviews = gzip.decompress(packed).decode().split("\n")
    sentences = itertools.chain.from_iterable(map(_SENTENCE_END.split, reviews))
    short = dict.fromkeys(text for text in sentences if len(text.split()) in _SENTENCE_WORDS)
    return _as_tokens(unlabelled.without(short, unlabelled.all_test_texts()))


def _as_tokens(texts: Sequence[str]) -> list[str]:
    starts = range(0, len(texts), _TOKENIZED_AT_ONCE)
    blocks = (Tokenizer().tokenize(texts[first : first + _TOKENIZED_AT_ONCE]) for first in starts)
    return [" ".join(tokens) for block in blocks for tokens in block]


def _write(path: Path, lines: Sequence[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with staged(path) as draft:
        draft.write_bytes("\n".join(lines).encode())
