import functools
import gzip
import hashlib
import http.server
import io
import tarfile
import threading
import zipfile
from collections import Counter

import numpy as np
import pytest
from tensorflow_datasets.core.download import DownloadConfig
from tensorflow_datasets.core.utils.shard_utils import ShardConfig

from mvcnn_tf import InputError, datasets
from mvcnn_tf.datasets import builders, upstream
from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.split import held_out
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.text import Tokenizer
from mvcnn_tf.text.vocabulary import Vocabulary
from mvcnn_tf.text.word_list import WordList


def rows(dataset):
    batches = dataset.batch(4096).as_numpy_iterator()
    return [(t.decode(), y.decode()) for batch in batches for t, y in zip(*batch, strict=True)]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "options", "sizes", "classes"),
    [
        ("sst2", {}, (77_616, 872, 1_821), 2),
        ("sst2", {"sentences_only": True}, (6_920, 872, 1_821), 2),
        ("sst5", {}, (159_274, 1_101, 2_210), 5),
        ("sst5", {"sentences_only": True}, (8_544, 1_101, 2_210), 5),
        ("subj", {}, (9_000, None, 1_000), 2),
        ("trec", {}, (5_452, None, 500), 6),
        ("trec50", {}, (5_452, None, 500), 50),
    ],
)
def test_counts_match_the_papers(real_data, name, options, sizes, classes):
    data = datasets.load(name, **options)
    splits = [split and rows(split) for split in (data.train, data.validation, data.test)]
    assert tuple(split and len(split) for split in splits) == sizes
    assert len({label for _, label in splits[0]}) == classes


def test_subj_folds_are_balanced_and_hold_every_sentence_once(real_data):
    folds = [rows(datasets.load("subj", fold=fold).test) for fold in range(10)]
    for fold in folds:
        assert Counter(label for _, label in fold) == {"objective": 500, "subjective": 500}
    others = [row for number, fold in enumerate(folds) if number != 3 for row in fold]
    assert sorted(rows(datasets.load("subj", fold=3).train)) == sorted(others)


def test_sentiment140_counts(real_data):
    builder = builders.MvcnnSentiment140()
    counts = [Counter(label for _, label in builder.rows(split)) for split in ("train", "test")]
    assert counts == [
        {"negative": 800_000, "positive": 800_000},
        {"negative": 177, "positive": 182},
    ]


@pytest.mark.parametrize("masked", [False, True])
def test_both_forms_of_sentiment140_give_the_same_tokens(tmp_path, monkeypatch, masked):
    monkeypatch.setenv("MVCNN_DATA_DIR", str(tmp_path))
    folder = tmp_path / "sentiment140"
    folder.mkdir()
    original = '"4","1","d","q","u","@bob caf\xe9 &amp; http://t.co/a"\n'.encode("latin-1")
    (folder / "testdata.manual.2009.06.14.csv").write_bytes(original + b'"2","1","d","q","u","x"\n')
    if masked:
        packed = gzip.compress("1,USER café & URL\n".encode())
        (folder / "training.full.masked.csv.gz").write_bytes(packed)
    else:
        (folder / "training.1600000.processed.noemoticon.csv").write_bytes(original)
    data = datasets.load("sentiment140")
    for ((text, label),) in (rows(data.train), rows(data.test)):
        assert (Tokenizer().tokenize([text]), label) == ([["user", "café", "&", "url"]], "positive")


def test_sentiment140_comes_unprepared_in_the_order_that_tfds_gives(tmp_path, monkeypatch):
    monkeypatch.setenv("MVCNN_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(ShardConfig, "min_shard_size", 4000)
    folder = tmp_path / "sentiment140"
    folder.mkdir()
    tweets = [f"{n // 100 * 4},1,d,q,u,tweet {n}\n" for n in range(200)]
    (folder / "training.1600000.processed.noemoticon.csv").write_text("".join(tweets))
    (folder / "testdata.manual.2009.06.14.csv").write_text("".join(tweets[::5]))
    data = datasets.load("sentiment140")
    builder = builders.MvcnnSentiment140()
    assert not builder.is_prepared()
    builder.download_and_prepare(download_config=DownloadConfig(try_download_gcs=False))
    assert builder.info.splits["train"].num_shards == 2  # as in the real data
    assert rows(data.train) == rows(builder.as_dataset("train", as_supervised=True))
    assert rows(data.test) == rows(builder.as_dataset("test", as_supervised=True))


@pytest.fixture
def served_treebank(tmp_path, monkeypatch):
    """Points SST's download at a server on loopback, and returns the path of its archive."""
    tree = b"(4 (2 a) (3 gem))\n"
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for name in ("train", "dev", "test"):
            packed.writestr(f"trees/{name}.txt", tree)
    (tmp_path / "trees.zip").write_bytes(archive.getvalue())

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        files = dict.fromkeys(upstream.DOWNLOADS[0].files, hashlib.sha256(tree).hexdigest())
        address = f"http://127.0.0.1:{server.server_port}/trees.zip"
        monkeypatch.setattr(upstream, "DOWNLOADS", [upstream.Download(address, files)])
        monkeypatch.setenv("MVCNN_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path / "trees.zip"
        server.shutdown()


def test_a_download_is_cached(served_treebank):
    assert sorted(rows(datasets.load("sst2").train)) == [("a gem", "positive"), ("gem", "positive")]
    served_treebank.unlink()
    assert rows(datasets.load("sst5").test) == [("a gem", "very positive")]


@pytest.mark.parametrize("fault", ["missing", "truncated", "altered"])
def test_a_failed_download_says_what_to_do_and_leaves_nothing(served_treebank, tmp_path, fault):
    if fault == "missing":
        served_treebank.unlink()
    elif fault == "truncated":
        served_treebank.write_bytes(served_treebank.read_bytes()[:100])
    else:
        upstream.DOWNLOADS[0].files["sst/test.txt"] = "0" * 64
    with pytest.raises(InputError, match=r"sst/train.txt from http://127.*Put a copy at .*cache"):
        datasets.load("sst2")
    left = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert {path.suffix for path in left} <= {".lock"}


def test_a_tar_archive_is_unpacked_and_a_cut_one_is_refused(served_treebank, monkeypatch):
    (tree := served_treebank.with_name("train.txt")).write_text("(4 (2 a) (3 gem))\n" * 50)
    packed = served_treebank.with_name("trees.tar.gz")
    with tarfile.open(packed, "w:gz") as archive:
        archive.add(tree, "./trees/train.txt")
    address = upstream.DOWNLOADS[0].url.replace(".zip", ".tar.gz")
    download = upstream.Download(address, {"sst/train.txt": None})
    monkeypatch.setattr(upstream, "DOWNLOADS", [download])
    found = upstream.locate("sst/train.txt")
    assert found.read_text() == tree.read_text()
    found.unlink()
    packed.write_bytes(packed.read_bytes()[:-60])
    with pytest.raises(InputError, match="Could not download"):
        upstream.locate("sst/train.txt")


def test_a_missing_trec_file_is_sought_at_its_current_address(tmp_path, monkeypatch):
    monkeypatch.setenv("MVCNN_DATA_DIR", str(tmp_path))
    for name in ("train_5500.label", "TREC_10.label"):
        with pytest.raises(InputError, match=f"https://cogcomp.seas.upenn.edu/Data/QA/QC/{name}"):
            upstream.locate(f"trec/{name}")


def test_a_wrong_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'trec'"):
        datasets.load("trek")


def test_a_text_stays_on_its_side_of_the_split_as_the_data_grows():
    texts, labels = [f"text {n}" for n in range(2000)], ["a", "b"] * 1000
    held = held_out(as_examples(texts, labels))
    assert 150 < held.sum() < 250
    assert (held_out(as_examples(texts[500::-1], labels[:501])) == held[500::-1]).all()


def test_each_epoch_has_every_example_once_with_little_padding():
    lengths = np.random.default_rng(0).integers(0, 60, 500)
    tokenized = tokenize(as_examples(["w " * length for length in lengths]), Tokenizer())
    word_list = functools.partial(WordList, vocabulary=Vocabulary(["w"]), spelled=False)
    batches = Batches(tokenized, word_list, np.arange(500), batch_size=16)
    drawn = list(batches.shuffled(seed=0).take(2 * batches.steps).as_numpy_iterator())
    orders = np.split(np.concatenate([numbers for _, numbers, _ in drawn]), 2)
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(500))
    assert (orders[0] != orders[1]).any()
    for words, numbers, _ in drawn:
        assert ((words.ids[words.places] == 2).sum(1) == lengths[numbers]).all()
    assert sum(words.places.size for words, _, _ in drawn) < 1.4 * 2 * lengths.sum()
