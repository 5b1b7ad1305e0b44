"""Texts in every language. Tatoeba's words are everyday ones, so rarer ones are put among them."""

import random
from collections.abc import Iterator

from benchmarks.shipping.pieces import sources
from benchmarks.shipping.pieces.encoder import WORD_START
from benchmarks.shipping.pieces.languages import SYMBOLS, Language

_TEXTS, _TEXTS_OF_A_SCRIPT, _TEXTS_IF_MUCH_USED = 75, 25, 300
_RARE_WORDS_POWER = 0.5  # on the frequencies; at 1, most words would never be drawn
_CAPITALS, _SYMBOLS, _WITH_A_SENTENCE = 0.15, 0.1, 0.6


def training_texts(language: Language, symbols: Language, sentences: list[str]) -> list[str]:
    """A third are real `sentences`, if there are any. The others are made up."""
    count = _TEXTS_OF_A_SCRIPT if language.is_script else _TEXTS
    count = _TEXTS_IF_MUCH_USED if language.is_much_used else count
    chance = random.Random(language.name)
    rare, usual = (_drawn(language, power, chance) for power in (_RARE_WORDS_POWER, 1))
    marks = _drawn(symbols, _RARE_WORDS_POWER / 2, chance)

    def made_up() -> str:
        if sentences and chance.random() < _WITH_A_SENTENCE:
            runs = chance.choice(sentences).split()
            for _ in range(min(chance.randint(0, 2), len(runs) - 1)):
                del runs[chance.randrange(len(runs))]
        else:
            runs = [next(usual) for _ in range(chance.randint(0, 9))]
        added = [next(rare) for _ in range(chance.randint(1, 4))]
        for word in added + [next(marks)] * (chance.random() < _SYMBOLS):
            word = word.capitalize() if chance.random() < _CAPITALS else word
            runs.insert(chance.randint(0, len(runs)), word)
        return language.space.join(runs)

    real = chance.sample(sentences, count // 3 if sentences else 0)
    return list(filter(sources.is_allowed, real + [made_up() for _ in range(count - len(real))]))


def _drawn(language: Language, power: float, chance: random.Random) -> Iterator[str]:
    """Words without end, by their frequency to that power. A word's later piece follows a first."""
    words, odds = list(language.words), [odds**power for odds in language.words.values()]
    stands_alone = not (language.is_script and language.space) or language.name == SYMBOLS
    last = ""
    while True:
        for word in chance.choices(words, odds, k=2000):
            if stands_alone or word.startswith(WORD_START):
                yield (last := word.removeprefix(WORD_START))
            else:
                yield last + word
