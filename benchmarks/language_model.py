"""Pretrains `dcnn_lm` on Wikipedia, and scores it on windows of articles that it has not seen."""

import gzip
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import zoo
from benchmarks.records import percent, record
from mvcnn_tf import TextClassifier
from mvcnn_tf.datasets.corpus import Corpus, tokenize_block
from mvcnn_tf.text.vocabulary import RESERVED
from mvcnn_tf.training.objectives import WINDOW, paired_windows

WEIGHTS = Path("runs/wiki-lm/model.keras")
_HELD_OUT_PARAGRAPHS = 1000
_STEPS = 20_000


def main() -> None:
    wikipedia = Path(os.environ["MVCNN_DATA_DIR"], "wiki", "enwiki.paragraphs.txt.gz")
    paragraphs = gzip.decompress(wikipedia.read_bytes()).splitlines(keepends=True)
    training, held_out = paragraphs[:-_HELD_OUT_PARAGRAPHS], paragraphs[-_HELD_OUT_PARAGRAPHS:]
    # The run ends before the corpus does, so it should meet all articles and not just the first.
    order = np.random.default_rng(0).permutation(len(training))

    model, started = zoo.build("dcnn_lm", weights=None, seed=0), time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus.txt")
        corpus.write_bytes(b"".join(training[n] for n in order))
        checkpoint = WEIGHTS.with_name("checkpoint.npz")
        metrics = model.pretrain(corpus, steps=_STEPS, validation=held_out, checkpoint=checkpoint)
    model.save(WEIGHTS)
    row = {
        "seed": 0,
        "windows": _STEPS * model.recipe.pretrain_batch_size,
        "held_out_accuracy": percent(metrics["val_accuracy"]),
        "by_frequency_alone": percent(_best_frequency_rule(model, Corpus(held_out))),
        "seconds": round(time.perf_counter() - started),
    }
    record("language_model", row)


def _best_frequency_rule(model: TextClassifier, held_out: Corpus) -> float:
    """The accuracy of "true if the middle word is among the n most frequent", at the best n."""
    size = len(model.network.vocabulary)
    counted = np.arange(size) >= RESERVED
    lead = np.zeros(size)  # true windows less corrupted ones, by middle word; ids go by frequency
    total = 0
    for seed, block in enumerate(map(tokenize_block, held_out.blocks())):
        windows, is_true = paired_windows(block, model.network.vocabulary, counted, seed)
        np.add.at(lead, windows[:, WINDOW // 2], 2 * is_true - 1)
        total += len(windows)
    return 0.5 + float(lead.cumsum().max()) / total


if __name__ == "__main__":
    main()
