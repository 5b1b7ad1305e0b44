"""Whether explanations are faithful: deleting the top words, against deleting random ones."""

import random
from collections.abc import Sequence

import numpy as np

import zoo
from benchmarks.records import percent, record
from benchmarks.unlabelled import texts_of
from mvcnn_tf.evaluation.explanation import Span

_TEXTS = 400
_DELETED = 2


def _without(text: str, words: Sequence[Span]) -> str:
    return "".join(c for at, c in enumerate(text) if not any(w.start <= at < w.end for w in words))


def main() -> None:
    model, chance = zoo.build("mvcnn_plus", weights="sst2"), random.Random(0)
    explained = model.explain(texts_of("sst2", "validation")[:_TEXTS])
    columns = [model.labels.index(why.label) for why in explained]
    choices = {
        "top": [why.words[:_DELETED] for why in explained],
        "random": [chance.sample(why.words, _DELETED) for why in explained],
    }
    for kind, words in choices.items():
        shorter = [_without(why.text, gone) for why, gone in zip(explained, words, strict=True)]
        after = model.predict(shorter, verbose=0)[np.arange(_TEXTS), columns]
        fall = float(np.mean([why.probability for why in explained] - after))
        row = {"fall": percent(fall), "labels_changed": percent(float((after < 0.5).mean()))}
        record("explanations", {"deleted": kind, "words": _DELETED, "texts": _TEXTS, **row})


if __name__ == "__main__":
    main()
