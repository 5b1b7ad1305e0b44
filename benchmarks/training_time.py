"""How an automatic `fit` of `mvcnn_plus` grows with the words. Run it on an idle machine."""

import argparse
import time

import numpy as np

import zoo
from benchmarks import stand_ins
from benchmarks.records import record

_LONG_WORDS = 200


def _long_texts(count: int) -> stand_ins.Rows:
    """Tweets of one label, joined."""
    rows, random = stand_ins.load("tweets-100k")[0], np.random.default_rng(0)
    words = {y: " ".join(x for x, label in rows if label == y).split() for y in ("0", "4")}
    starts = random.integers(0, min(map(len, words.values())) - _LONG_WORDS, count)
    labels = random.choice(list(words), count).tolist()
    return [
        (" ".join(words[y][n : n + _LONG_WORDS]), y) for n, y in zip(starts, labels, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", type=int, default=30_000, help="the number of long texts")
    parser.add_argument("--long-epochs", type=int, help="default: as many as fit chooses")
    chosen = parser.parse_args()
    runs = [(stand_ins.load("tweets-10k")[0], None), (_long_texts(chosen.long), chosen.long_epochs)]
    for rows, epochs in runs:
        texts, labels = zip(*rows, strict=True)
        started = time.perf_counter()
        model = zoo.build("mvcnn_plus", seed=0)
        history = model.fit(texts, labels, epochs=epochs, keep_best=True, verbose=0)
        seconds = round(time.perf_counter() - started)
        words = sum(len(text.split()) for text, _ in rows)
        row = {"texts": len(rows), "words": words, "epochs": len(history.epoch), "seconds": seconds}
        record("training_time", row)


if __name__ == "__main__":
    main()
