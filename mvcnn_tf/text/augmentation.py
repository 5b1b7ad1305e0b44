"""New texts from old, for a teacher to label (after Tang et al., 2019)."""

import itertools
import random
import re
from collections.abc import Sequence

# With its leading space, so that joining needs none. Each CJK character counts as a word.
_WORD = re.compile(r"\s*(?:[\u3040-\u9fff]|[^\s\u3040-\u9fff]+)")
_CHANGED_SHARE = 0.15


def augmented(texts: Sequence[str], copies: float, seed: int) -> list[str]:
    """About `copies` variants of each text, all distinct and none equal to an original.

    A variant is a span of a text, the start of one text with the end of another, or a text with
    some words dropped or replaced. Its meaning may change; the teacher says how.
    """
    return list(variants_and_sources(texts, copies, seed))


def variants_and_sources(texts: Sequence[str], copies: float, seed: int) -> dict[str, str]:
    """Each of `augmented`'s variants, with the text that it starts from."""
    chance = random.Random(seed)
    sources = [text for text in texts if text.strip()]
    split = [_WORD.findall(f" {text}") for text in sources]

    def span(words: list[str]) -> list[str]:
        length = chance.randint(-(-len(words) // 3), len(words))
        start = chance.randint(0, len(words) - length)
        return words[start : start + length]

    def splice(words: list[str]) -> list[str]:
        other = chance.choice(split)
        return words[: chance.randint(1, len(words))] + other[chance.randrange(len(other)) :]

    def perturb(words: list[str]) -> list[str]:
        changed = list(words)
        for place in chance.sample(range(len(words)), max(round(len(words) * _CHANGED_SHARE), 1)):
            changed[place] = chance.choice(chance.choice(split)) if chance.random() < 0.7 else ""
        return changed

    variants = (
        "".join(chance.choice((span, splice, perturb))(split[number % len(split)])).strip()
        for number in range(round(copies * len(split)))
    )
    originals = {"", *(text.strip() for text in texts)}
    pairs = zip(variants, itertools.cycle(sources))
    return {variant: source for variant, source in pairs if variant not in originals}
