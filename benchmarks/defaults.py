"""`mvcnn_plus` with no options, against TF-IDF and fastText, on sets like users' own."""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras

import zoo
from benchmarks import stand_ins
from benchmarks.records import is_recorded, percent, record
from mvcnn_runtime.scoring.marks import Names
from mvcnn_runtime.scoring.scores import score
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.split import held_out
from mvcnn_tf.evaluation.baseline import TfidfBaseline
from mvcnn_tf.evaluation.scores import answer
from mvcnn_tf.text import Tokenizer

Classify = Callable[[Sequence[str]], list[Names]]

_COSTS = (0.2, 1.0)
_FASTTEXT_SETTINGS = ((5, 0.1), (25, 0.5), (50, 1.0))  # epochs and learning rate


def tfidf(rows: stand_ins.Rows, cost: float) -> Classify:
    return TfidfBaseline([x for x, _ in rows], [(y,) for _, y in rows], False, cost).classify


def tokenized(texts: Sequence[str]) -> list[str]:
    """fastText splits at spaces only, so it is given our tokens."""
    return [" ".join(tokens) for tokens in Tokenizer().tokenize(texts)]


def fasttext_lines(texts: Sequence[str], labels: Sequence[Names]) -> list[str]:
    marks = (" ".join(f"__label__{label}" for label in row) for row in labels)
    return [f"{mark} {text}\n" for mark, text in zip(marks, tokenized(texts), strict=True)]


def train_fasttext(texts: Sequence[str], labels: Sequence[Names], **settings: object) -> Any:
    import fasttext

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "train.txt")
        path.write_text("".join(fasttext_lines(texts, labels)), "utf-8")
        fixed = {"wordNgrams": 2, "bucket": 500_000, "thread": 1, "verbose": 0}
        return fasttext.train_supervised(str(path), **fixed, **settings)


def fasttext_peer(rows: stand_ins.Rows, epochs: int, rate: float) -> Classify:
    model = train_fasttext([x for x, _ in rows], [(y,) for _, y in rows], epoch=epochs, lr=rate)
    return lambda texts: [
        (label.removeprefix("__label__"),) for (label,) in model.predict(tokenized(texts))[0]
    ]


def _scores(classify: Classify, rows: stand_ins.Rows) -> tuple[float, float]:
    result = score([(label,) for _, label in rows], classify([text for text, _ in rows]))
    return percent(result["accuracy"]), percent(result["macro_f1"])


def measure(name: str, seed: int) -> dict[str, object]:
    """The peers train on the rows that `fit` trains on, and are tuned on its validation rows."""
    rows, test = stand_ins.load(name)
    texts, labels = zip(*rows, strict=True)
    started = time.perf_counter()
    model = zoo.build("mvcnn_plus", seed=seed)
    model.fit(texts, labels, verbose=0)
    seconds = round(time.perf_counter() - started)
    ours = answer(model, tuple(zip(*test, strict=True)), notice=False).scores()
    result: dict[str, object] = {
        "examples": len(rows),
        "classes": len(model.labels),
        "accuracy": percent(ours["accuracy"]),
        "macro_f1": percent(ours["macro_f1"]),
        "calibration_error": round(ours["calibration_error"], 3),
        "seconds": seconds,
    }

    held = held_out(as_examples(texts, labels))
    train, validation = ([r for r, h in zip(rows, held, strict=True) if h == k] for k in (0, 1))
    candidates = {
        "tfidf": (tfidf(train, cost) for cost in _COSTS),
        "fasttext": (fasttext_peer(train, *settings) for settings in _FASTTEXT_SETTINGS),
    }
    for peer, trained in candidates.items():
        best = max(trained, key=lambda classify: _scores(classify, validation))
        result[f"{peer}_accuracy"], result[f"{peer}_macro_f1"] = _scores(best, test)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=list(stand_ins.SETS), choices=stand_ins.SETS)
    parser.add_argument("--seed", type=int, default=0)
    chosen = parser.parse_args()
    for name in chosen.sets:
        if not is_recorded("defaults", key := {"set": name, "seed": chosen.seed}):
            record("defaults", key | measure(name, chosen.seed))
            keras.utils.clear_session()


if __name__ == "__main__":
    main()
