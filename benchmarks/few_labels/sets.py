"""The practice sets, and the few rows that are drawn from one."""

import csv
import itertools
import os
import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

_ROWS_A_CLASS = 8
_FEWEST_ROWS = 64
_MOST_ROWS = 4000

AMOUNTS = ("none", "few", "1000", "all", "whole")


@dataclass(frozen=True)
class Task:
    """What a method may learn from, and the texts that it has to answer."""

    texts: list[str]
    labels: list[str]
    unlabelled: list[str]
    questions: list[str]
    seed: int
    classes: list[str]


def names() -> list[str]:
    return sorted(path.parent.name for path in _folder().glob("*/train.csv"))


def is_english(name: str) -> bool:
    return name.endswith("_en")


def read(name: str, split: str) -> tuple[list[str], list[str]]:
    with (_folder() / name / f"{split}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def few_rows(labels: list[str], seed: int) -> list[int]:
    """Eight of each class, or as many more as make 64 in all. A smaller class gives all it has."""
    sizes, wanted = Counter(labels).values(), min(_FEWEST_ROWS, len(labels))
    shares = itertools.count(_ROWS_A_CLASS)
    share = next(n for n in shares if sum(min(n, size) for size in sizes) >= wanted)
    taken: Counter[str] = Counter()
    rows = []
    for row in random.Random(seed).sample(range(len(labels)), len(labels)):
        taken[labels[row]] += 1
        if taken[labels[row]] <= share:
            rows.append(row)
    return rows


def load(name: str, amount: str, seed: int) -> tuple[Task, list[str]]:
    """The task with one of `AMOUNTS` of labels, and the answers to its questions.

    Only "whole" takes more than 4,000 rows. The rows that lose their labels are kept as texts.
    """
    most = None if amount == "whole" else _MOST_ROWS
    texts, labels = (column[:most] for column in read(name, "train"))
    rows = list(range(len(texts)))
    if amount == "few":
        rows = few_rows(labels, seed)
    elif amount in ("none", "1000"):
        rows = random.Random(seed).sample(rows, 0 if amount == "none" else min(1000, len(rows)))
    others = [texts[row] for row in sorted(set(range(len(texts))) - set(rows))]
    questions, answers = read(name, "test")
    labelled = ([texts[row] for row in rows], [labels[row] for row in rows])
    return Task(*labelled, others, questions, seed, sorted(set(labels))), answers


def _folder() -> Path:
    return Path(os.environ["MVCNN_DATA_DIR"], "practice")
