"""A task that any of the models learns in a few steps."""

import itertools

import numpy as np

import zoo

_NOUNS = ["film", "plot", "cast", "score", "script", "ending", "pace", "story", "scene", "tone"]
_WORDS = {"pos": ["good", "great", "warm", "funny"], "neg": ["bad", "dull", "cold", "awful"]}
_FRAMES = ["a {} {}", "what a {} {} it was , all in all"]

_ROWS = [
    (frame.format(word, noun), label)
    for noun, frame in itertools.product(_NOUNS, _FRAMES)
    for label, words in _WORDS.items()
    for word in words
]
TEXTS = [text for text, _ in _ROWS]
LABELS = [label for _, label in _ROWS]
TAGS = [[label, "long"][: 1 + ("what" in text)] for text, label in _ROWS]

TINY_PLUS = {"dim": 8, "projection": 8, "filters": 4, "ngram_buckets": 64, "linear_buckets": 1024}

AWKWARD = ["", "good", "a dull film", "never seen 词 🙂", "bad , good " * 333 + "film"]


def quick_model(name="nbow", **options):
    quick = {"seed": 0, "learning_rate": 0.02, "batch_size": 16, "min_steps": 30, "dropout": 0.1}
    return zoo.build(name, **{"weights": None, **quick, **options})


def fitted(name="nbow", **options):
    model = quick_model(name, **options)
    model.fit(TEXTS, LABELS, epochs=6, verbose=0)
    return model


def scrambled(labels=LABELS, **options):
    """A small `mvcnn_plus` in which every weight matters, and no answer is near 0 or 1."""
    small = {"dim": 6, "projection": 4, "filters": 3, "ngram_buckets": 64, "linear_buckets": 256}
    model = quick_model("mvcnn_plus", **small | options)
    model.fit(TEXTS, labels, epochs=1, verbose=0)
    random = np.random.default_rng(0)
    for weight in model.weights:
        if weight.name not in ("temperature", "mixture"):
            weight.assign(random.normal(size=weight.shape) / 3)
    return model
