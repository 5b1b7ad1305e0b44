"""The texts that the teachers describe. None is a benchmark's test text or a practice text."""

import functools
import json
import os
import random
import re
import unicodedata
from pathlib import Path

from benchmarks import unlabelled
from benchmarks.shipping.pieces import sources

FOLDER = Path("runs/knowledge")

_SENTENCE_END = re.compile(r"(?<=[a-z]{2}[.!?]) (?=[A-Z])")
_SHARE_WITH_AN_EMOJI = 0.06
_FACES, _HEARTS_AND_HANDS = range(0x1F600, 0x1F638), "❤💔💕💖👍👎👏🙏🎉🔥💪"


@functools.cache
def texts() -> dict[str, list[str]]:
    """Returns the texts by their kind, each kind in a random order."""
    path = FOLDER / "texts.json"
    if not path.exists():
        kinds = {kind: _allowed(found) for kind, found in _gather().items()}
        FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(kinds), "utf-8")
    return json.loads(path.read_text("utf-8"))


def in_words(text: str) -> str:
    """The teachers know few emoji, so they are given the names."""
    return "".join(
        unicodedata.name(x).lower() if unicodedata.category(x) == "So" else x for x in text
    )


def _gather() -> dict[str, list[str]]:
    data, chance = Path(os.environ["MVCNN_DATA_DIR"]), random.Random(0)
    emoji = [*map(chr, _FACES), *_HEARTS_AND_HANDS]
    tweets = [
        f"{tweet} {chance.choice(emoji)}" if chance.random() < _SHARE_WITH_AN_EMOJI else tweet
        for tweet in unlabelled.tweets(250_000)
    ]
    wikipedia = _sentences(unlabelled.wikipedia_paragraphs()[:40_000], longest=22)
    return {
        "tweets": [tweet.replace("USER", "@user").replace("URL", "http") for tweet in tweets],
        "reviews": _sentences(
            sources.gzipped_lines(data / "imdb/reviews.txt.gz")[:12_000], longest=24
        ),
        "wikipedia": wikipedia,
        "phrases": [_phrase(sentence, chance) for sentence in wikipedia],
        "requests": sources.gzipped_lines(data / "dialogue/requests.txt.gz"),
        "everyday": sources.everyday(data, "en")[::2],
        "questions": unlabelled.texts_of("trec", "train"),
    }


def _allowed(found: list[str]) -> list[str]:
    distinct = filter(sources.is_allowed, dict.fromkeys(found))
    kept = unlabelled.without(distinct, unlabelled.all_test_texts())
    return random.Random(0).sample(kept, len(kept))


def _sentences(paragraphs: list[str], longest: int) -> list[str]:
    cut = (sentence for text in paragraphs for sentence in _SENTENCE_END.split(text))
    return [sentence for sentence in cut if 3 <= len(sentence.split()) <= longest]


def _phrase(sentence: str, chance: random.Random) -> str:
    """Returns a few long words, like a title, a search or the name of a class."""
    words = re.findall("[A-Za-z]{4,}", sentence) or [sentence]
    start = chance.randrange(len(words))
    return " ".join(words[start : start + chance.randint(1, 4)])
