"""The labelled sets, the texts from other domains, and a trained model for each set."""

import functools
import gzip
import os
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import zoo
from benchmarks.few_labels import sets
from mvcnn_tf import TextClassifier, datasets, load_model
from mvcnn_tf.cache import cache_dir
from mvcnn_tf.evaluation.scores import read_rows

NAMES = ("intents_en", "intents_tr", "intents_zh", "trec", "subj", "sst2")
WITH_CLASSES_TO_SPARE = ("intents_en", "trec")

_MOST_ROWS = 5500
_OTHER_TEXTS = 1000
_TATOEBA = {"tr": "tur", "zh": "zho"}
# Both are about films, and half of Subj is from the same site as SST.
_SAME_DOMAIN = {"sst2", "subj"}


class Rows(NamedTuple):
    texts: list[str]
    labels: list[str]


@dataclass(frozen=True)
class Task:
    """`left_out` are the test texts of classes that the other parts lack."""

    name: str
    train: Rows
    validation: Rows
    test: Rows
    left_out: list[str]


def load(name: str, leaves_out_classes: bool = False) -> Task:
    """A fifth of the training file is the validation data."""
    train, test = _splits(name)
    classes = sorted(set(train.labels))
    absent = random.Random(0).sample(classes, round(len(classes) / 4) * leaves_out_classes)

    def kept(rows: Rows) -> list[tuple[str, str]]:
        return [row for row in zip(*rows, strict=True) if row[1] not in absent]

    rows = kept(train)
    parts = (rows[len(rows) // 5 :], rows[: len(rows) // 5], kept(test))
    left_out = [text for text, label in zip(*test, strict=True) if label in absent]
    train, validation, test = (Rows(*map(list, zip(*part, strict=True))) for part in parts)
    return Task(name + "-some-classes" * leaves_out_classes, train, validation, test, left_out)


def trained(task: Task) -> TextClassifier:
    """Trained once, and kept in the cache."""
    path = cache_dir() / "abstention" / f"{task.name}.keras"
    if not path.exists():
        model = zoo.build("mvcnn_plus", seed=0)
        model.fit(*task.train, validation_data=tuple(task.validation), verbose=0)
        path.parent.mkdir(exist_ok=True)
        model.save(path)
        return model
    return load_model(path)


def other_domains(name: str, for_choosing: bool = False) -> dict[str, list[str]]:
    """Texts in the set's own language. Those `for_choosing` settings are never scored."""
    part = 0 if for_choosing else 1
    if language := _TATOEBA.get(name.removeprefix("intents_")):
        return {"tatoeba": _sampled(f"tatoeba/{language}.txt.gz")[part]}
    alike = _SAME_DOMAIN if name in _SAME_DOMAIN else {name}
    others = [x for x in ("intents_en", "trec", "sst2", "emotion_en") if x not in alike]
    return {
        **{other: _splits(other)[part].texts[:_OTHER_TEXTS] for other in others},
        "tatoeba": _sampled("tatoeba/eng.txt.gz")[part],
        "wikipedia": _sampled("wiki/enwiki.paragraphs.txt.gz")[part],
    }


@functools.cache
def _splits(name: str) -> tuple[Rows, Rows]:
    if name in datasets.NAMES:
        data = datasets.load(name, sentences_only=name == "sst2")
        parts = [read_rows(data.train), read_rows(data.test)]
    else:
        parts = [sets.read(name, "train"), sets.read(name, "test")]
    shuffled = []
    for texts, labels in parts:
        order = random.Random(0).sample(range(len(texts)), min(len(texts), _MOST_ROWS))
        shuffled.append(Rows([texts[n] for n in order], [str(labels[n]) for n in order]))
    return shuffled[0], shuffled[1]


@functools.cache
def _sampled(file: str) -> tuple[list[str], list[str]]:
    """Two samples of a corpus: the first sentence of each of some lines."""
    with gzip.open(Path(os.environ["MVCNN_DATA_DIR"], file), "rt", encoding="utf-8") as lines:
        chosen = random.Random(0).sample(list(lines), 2 * _OTHER_TEXTS)
    texts = [re.split(r"(?<=\w\w\.) (?=[A-Z])", line.strip())[0] for line in chosen]
    return texts[:_OTHER_TEXTS], texts[_OTHER_TEXTS:]
