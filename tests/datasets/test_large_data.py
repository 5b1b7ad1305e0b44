"""Data that outgrows memory, with the limit lowered so that a small file does."""

import json
import tracemalloc

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from mvcnn_cli.main import main
from mvcnn_runtime import spool
from mvcnn_runtime.files import layout
from mvcnn_tf import datasets, load_model
from mvcnn_tf.datasets.examples import as_dataset, as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.text import Tokenizer
from tests.toy import LABELS, TEXTS


@pytest.fixture
def little_memory(monkeypatch):
    def lower():
        monkeypatch.setattr(spool, "MOST_BYTES_IN_MEMORY", 200)
        monkeypatch.setattr(spool, "BLOCK_BYTES", 300)

    return lower


def test_a_spool_gives_back_what_it_was_given(little_memory):
    little_memory()
    texts = ["", "é\x00", "x" * 1000, *TEXTS, "", ""]
    for count in (0, 3, len(texts)):
        kept = spool.TextSpool(texts[:count])
        assert list(kept) == [kept[row] for row in range(len(kept))] == texts[:count]
        rows = [(x.decode(), n) for x, n in as_dataset(kept, tf.range(count)).as_numpy_iterator()]
        assert rows == list(zip(texts, range(count), strict=False))


@pytest.mark.thorough
def test_a_file_sorted_by_label_trains_to_the_same_weights_from_disk(tmp_path, little_memory):
    rows = sorted(zip(LABELS, TEXTS, strict=True))
    (tmp_path / "data.tsv").write_text("".join(f"{y}\t{x}\n" for y, x in rows))

    def trained(name):
        quick = ["--model", "nbow", "--set", "min_steps=100", "--set", "learning_rate=0.02"]
        quick += ["--validation", str(tmp_path / "data.tsv")]  # which spares the folds
        assert (
            main(["train", str(tmp_path / "data.tsv"), "--out", str(tmp_path / name), *quick]) == 0
        )
        return load_model(tmp_path / name), json.loads(
            (tmp_path / name / "metrics.json").read_text()
        )

    from_memory, scores = trained("memory")
    little_memory()
    assert isinstance(tokenize(as_examples(TEXTS), Tokenizer()).tokens, np.memmap)
    from_disk, same_scores = trained("disk")
    assert from_disk.classify(TEXTS) == LABELS
    assert scores == same_scores
    assert_array_equal(from_disk.word_vectors().vectors, from_memory.word_vectors().vectors)


@pytest.mark.thorough
def test_reading_holds_a_small_part_of_a_large_file(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MOST_BYTES_IN_MEMORY", 1 << 20)
    monkeypatch.setattr(layout, "SAMPLE_ROWS", 100)
    path = tmp_path / "large.csv"
    path.write_text("".join(f"{n} {'some words ' * 500},{n // 5000}\n" for n in range(10_000)))
    tracemalloc.start()
    data = datasets.load(path, encoding="utf-8")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(data.train) == 10_000
    assert peak < path.stat().st_size / 4
