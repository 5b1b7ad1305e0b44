"""Real sentences. None has the same letters and digits as a text of the practice sets."""

import csv
import functools
import gzip
import itertools
import re
from collections.abc import Iterable
from pathlib import Path

from benchmarks import unlabelled
from benchmarks.few_labels import sets

_TATOEBA_CODES = """ar:ara bg:bul cs:ces da:dan de:deu el:ell en:eng es:spa fa:fas fi:fin fr:fra
he:heb hi:hin hu:hun id:ind it:ita ja:jpn ko:kor lt:lit nb:nor nl:nld pl:pol pt:por ro:ron
ru:rus sh:hbs sv:swe tr:tur uk:ukr vi:vie zh:zho THAI:tha"""
_TATOEBA = dict(pair.split(":") for pair in _TATOEBA_CODES.split())
_OF_EACH_KIND = 1000
_NO_LETTERS = re.compile(r"[\W_]+")


def everyday(data: Path, language: str) -> list[str]:
    """Tatoeba's sentences, if it has any in that language."""
    code = _TATOEBA.get(language)
    return gzipped_lines(data / f"tatoeba/{code}.txt.gz") if code else []


def translations(data: Path) -> list[tuple[str, str]]:
    """English sentences, each with one in another language."""
    files = sorted(data.glob("tatoeba/eng-*.tsv.gz"))
    pairs = (line.split("\t") for file in files for line in gzipped_lines(file))
    return [(pair[0], pair[1]) for pair in pairs if all(map(is_allowed, pair))]


def english(data: Path) -> dict[str, list[str]]:
    """Texts of the kinds that users classify, with no benchmark's test text among them."""
    with gzip.open(data / "sentiment140/training.full.masked.csv.gz", "rt", newline="") as file:
        tweets = list(itertools.islice(csv.reader(file), 10 * _OF_EACH_KIND))
    sentences = everyday(data, "en")
    kinds = {
        "positive": ([text for mark, text in tweets if mark == "1"], 2),
        "negative": ([text for mark, text in tweets if mark == "0"], 2),
        "wikipedia": (_first_sentences(unlabelled.wikipedia_paragraphs()), 1),
        "reviews": (_first_sentences(gzipped_lines(data / "imdb/reviews.txt.gz")), 1),
        "requests": (gzipped_lines(data / "dialogue/requests.txt.gz")[::20], 1),
        "everyday": (sentences[:: len(sentences) // (2 * _OF_EACH_KIND)], 2),
    }
    return {
        kind: unlabelled.without(filter(is_allowed, texts), unlabelled.all_test_texts())[
            : shares * _OF_EACH_KIND
        ]
        for kind, (texts, shares) in kinds.items()
    }


def is_allowed(text: str) -> bool:
    return _letters(text) not in _practice_texts()


@functools.cache
def _practice_texts() -> set[str]:
    parts = itertools.product(sets.names(), ("train", "test"))
    return {_letters(text) for part in parts for text in sets.read(*part)[0]}


def _letters(text: str) -> str:
    return _NO_LETTERS.sub("", text.lower())


def gzipped_lines(path: Path) -> list[str]:
    return gzip.decompress(path.read_bytes()).decode().strip("\n").split("\n")


def _first_sentences(paragraphs: Iterable[str]) -> list[str]:
    some = itertools.islice(paragraphs, 2 * _OF_EACH_KIND)
    cut = (re.split(r"(?<=[a-z]{2}[.!?]) (?=[A-Z])", text.strip())[:2] for text in some)
    return [sentence for first in cut for sentence in first if 4 <= len(sentence.split()) <= 30]
