import gzip
import io
import json
import tracemalloc
from types import SimpleNamespace

import gensim.downloader
import huggingface_hub
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import spacy
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import load_facebook_vectors, save_facebook_model
from numpy.testing import assert_allclose, assert_array_equal

from mvcnn_tf import InputError
from mvcnn_tf.channels.channel import open_source
from tests.toy import TEXTS

WORDS = ["the", "café", "7"]
VECTORS = np.array([[0.5, -1, 2], [0.25, 0, 1e-3], [3, 2, 1]], np.float32)
GLOVE = "the 0.5 -1 2\ncafé 0.25 0 1e-3\n7 3 2 1\n".encode()
NUMBERS = "0.5 -1 2\n0.25 0 1e-3\n3 2 1\n"


def binary(rows=3, end=b"\n"):
    entries = (w.encode() + b" " + v.tobytes() + end for w, v in zip(WORDS, VECTORS, strict=True))
    return b"%d 3\n" % rows + b"".join(entries)


def keyed_vectors():
    keyed = KeyedVectors(3)
    keyed.add_vectors(WORDS, VECTORS)
    return keyed


def assert_holds_the_vectors(source):
    opened = open_source(source, dim=9)
    assert opened.width == 3
    assert_array_equal(opened.vectors(["absent", *WORDS]), [[np.nan] * 3, *VECTORS])
    assert opened.frequent_words(1) == ["the"]


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "vectors").write_bytes(content)
        return tmp_path / "vectors"

    return write


FORMS = {
    "glove": GLOVE,
    "header": b"3 3\n" + GLOVE,
    "header promises more": b"2519370 3\n" + GLOVE,
    "trailing spaces and CRLF": GLOVE.replace(b"\n", b" \r\n"),
    "byte-order mark, blank lines": b"\xef\xbb\xbf3 3\n\n" + GLOVE + b"\n\n",
    "bare CR": (b"3 3\n" + GLOVE).replace(b"\n", b"\r"),
    "bare CR, no header": GLOVE.replace(b"\n", b"\r"),
    "a word that holds a CR": GLOVE + b"a\rb 1 1 1\n",
    "tabs": GLOVE.replace(b" ", b"\t"),
    "gzip": gzip.compress(GLOVE, mtime=0),
    "words with spaces": GLOVE + b". . . 1 1 1\nthe end 2 2 2\n",
    "words that are spaces": GLOVE + "  1 1 1\n\x85 2 2 2\n\xa0 3 3 3\n".encode(),
    "repeated word": GLOVE + b"the 9 9 9\n",
    "not UTF-8": GLOVE + b"caf\xc3 9 9 9\n",
    "another case first": b"The 9 9 9\n" + GLOVE,
    "only another case": GLOVE.replace("café".encode(), "CAFÉ".encode()),
    "binary": binary(),
    "binary without line feeds": binary(end=b""),
    "binary promises more": binary(rows=50),
    "binary gzip": gzip.compress(binary(), mtime=0),
}


@pytest.mark.parametrize("form", FORMS)
def test_vector_files(file, form):
    assert_holds_the_vectors(file(FORMS[form]))


@pytest.mark.parametrize("is_binary", [False, True])
def test_files_that_gensim_writes(tmp_path, is_binary):
    keyed_vectors().save_word2vec_format(str(tmp_path / "v.gz"), binary=is_binary)
    assert_holds_the_vectors(str(tmp_path / "v.gz"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no vectors"),
        (GLOVE + b"cut 1 2\n", "line 4: expected a word and 3 numbers"),
        (GLOVE + b"long 0.1 0.2 0.3 0.4\n", "line 4: expected a word and 3 numbers"),
        (b"3 3\n" + GLOVE.replace(b"0.25", b"oops"), "line 3: expected numbers"),
        (GLOVE.replace(b"0.25", b"nan"), "line 2: expected 3 finite"),
        (GLOVE.replace(b"0.25", b"0.2.5"), "line 2: expected numbers"),
        (b"3 4\n" + GLOVE, "line 2: expected a word and 4 numbers"),
        (binary()[:-5], "ends inside vector 3"),
        (gzip.compress(GLOVE, mtime=0)[:-12], "damaged gzip"),
        (b"0.5 0.1\n0.2 0.3\n", "words.lst"),
        (b"\x80\x04anything", "pickle"),
        (GLOVE.decode().encode("utf-16"), "UTF-16"),
    ],
    ids=range(12),
)
def test_a_broken_file_says_where(file, content, message):
    with pytest.raises(InputError, match=message):
        open_source(file(content), 3).vectors(WORDS)


def test_memory_follows_the_needed_rows_and_not_the_file(file):
    path = file(b"".join(b"w%d%s\n" % (n, b" 0.125" * 50) for n in range(40_000)))
    source = open_source(path, 50)
    source.vectors(["warm-up"])
    tracemalloc.start()
    vectors = source.vectors(["w39999"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (vectors == 0.125).all()
    assert peak < path.stat().st_size / 20


@pytest.mark.parametrize("folders", [("hash", "embeddings"), (".", ".")])
def test_senna_by_either_file_or_their_folder(tmp_path, folders):
    words, numbers = tmp_path / folders[0] / "words.lst", tmp_path / folders[1] / "embeddings.txt"
    for path, content in ((words, "\n".join(WORDS)), (numbers, NUMBERS)):
        path.parent.mkdir(exist_ok=True)
        path.write_text(content, "utf-8")
    for source in (tmp_path, words, numbers, (words, numbers)):
        assert_holds_the_vectors(source)
    words.write_text("the\n")
    with pytest.raises(InputError, match=r"embeddings.txt, line 2: .*words.lst has run out"):
        open_source(tmp_path, 3).vectors(WORDS)


def test_fasttext_binary_agrees_with_gensim_on_seen_and_unseen_words(tmp_path):
    model = FastText([text.split() for text in TEXTS], vector_size=4, bucket=50, epochs=1)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    expected = load_facebook_vectors(str(tmp_path / "model.bin"))
    words = ["good", "goodish", "naïve", "a"]
    for source in (tmp_path / "model.bin", expected):
        assert_allclose(open_source(source, 9).vectors(words), expected[words], atol=1e-6)
    (tmp_path / "cut.bin").write_bytes((tmp_path / "model.bin").read_bytes()[:700])
    with pytest.raises(InputError, match="ends too soon"):
        open_source(tmp_path / "cut.bin", 9).vectors(words)


def test_keyed_vectors():
    assert_holds_the_vectors(keyed_vectors())


def test_gensim_downloads_are_read_as_files(file, monkeypatch):
    def load(name, return_path=False):
        if name != "tiny" or not return_path:
            raise ValueError("Incorrect model/corpus name")
        return str(file(FORMS["binary gzip"]))

    monkeypatch.setattr(gensim.downloader, "load", load)
    assert_holds_the_vectors("gensim:tiny")
    with pytest.raises(InputError, match="Could not get gensim:other"):
        open_source("gensim:other", 3)


def test_spacy_package_is_read_without_running_it(tmp_path, monkeypatch):
    pipeline = spacy.blank("xx")
    for word, vector in zip(WORDS, VECTORS, strict=True):
        pipeline.vocab.set_vector(word, vector)
    (tmp_path / "xx_tiny").mkdir()
    (tmp_path / "xx_tiny" / "__init__.py").write_text("raise SystemExit")
    pipeline.to_disk(tmp_path / "xx_tiny" / "xx_tiny-1.0")
    monkeypatch.syspath_prepend(tmp_path)
    assert_holds_the_vectors("spacy:xx_tiny")
    with pytest.raises(InputError, match="spacy download xx_absent"):
        open_source("spacy:xx_absent", 3)


@pytest.fixture
def hf_folder(tmp_path):
    (tmp_path / "tokenizer.json").write_text(
        """{"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100, "vocab": {"[UNK]": 0, "play": 1, "##ing": 2}},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true}}"""
    )
    tensors = {
        "bert.embeddings.position_embeddings.weight": np.ones((9000, 3), np.float32),
        "bert.embeddings.word_embeddings.weight": VECTORS.astype(ml_dtypes.bfloat16),
        "bert.pooler.weight": np.ones((10, 3), np.int8),
    }
    safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")
    return tmp_path


def test_a_token_table_gives_the_mean_of_subword_rows(hf_folder):
    source = open_source(f"hf:{hf_folder}", 9)
    expected = [VECTORS[1], VECTORS[1:].mean(0), [np.nan] * 3]
    assert_allclose(source.vectors(["play", "playing", "xyz"]), expected, atol=1e-3)
    assert source.frequent_words(5) == ["play"]


def test_damaged_weights_are_refused(hf_folder):
    weights = hf_folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-5])
    with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
        open_source(f"hf:{hf_folder}", 9)


def test_only_the_token_table_is_fetched_and_only_once_for_each_revision(hf_folder, monkeypatch):
    weights = (hf_folder / "model.safetensors").read_bytes()
    header = json.loads(weights[8 : 8 + int.from_bytes(weights[:8], "little")])
    tensors = {name: SimpleNamespace(**tensor) for name, tensor in header.items()}
    fetched, asked = [], []

    class Remote(io.BytesIO):
        def read(self, size):
            fetched.append(size)
            return super().read(size)

    def download(repo, name, revision):
        asked.append((repo, revision))
        return hf_folder / name

    def metadata(repo, revision):
        asked.append((repo, revision))
        file = SimpleNamespace(tensors=tensors)
        return SimpleNamespace(files_metadata={"model.safetensors": file})

    def open_remote(_, path, mode, revision, cache_type):
        asked.append((path.removesuffix("/model.safetensors"), revision))
        return Remote(weights)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "get_safetensors_metadata", metadata)
    monkeypatch.setattr(huggingface_hub.HfFileSystem, "open", open_remote)
    for name in ["hf:some/model", "hf:some/model@v2"] * 2:
        assert_allclose(open_source(name, 9).vectors(["play"]), VECTORS[1:2], atol=1e-3)
    assert asked == [("some/model", None)] * 3 + [("some/model", "v2")] * 3
    assert fetched == [2 * VECTORS.size] * 2


@pytest.mark.parametrize("method", ["word2vec", "fasttext"])
def test_trained_channels_follow_from_the_text_and_the_seed(method):
    source = open_source(f"train:{method}", 8)
    source.study(lambda: [text.split() for text in TEXTS], seed=0)
    vectors = source.vectors(["good", "film", "filmic"])
    assert_array_equal(vectors, source.vectors(["good", "film", "filmic"]))
    assert np.isnan(vectors).any(1).tolist() == [False, False, method == "word2vec"]


@pytest.mark.parametrize(
    ("name", "width", "rows"),
    [
        ("formats/glove.6B.50d.head.txt", 50, 200),
        ("formats/glove.840B.300d.head.txt", 300, 100),
        ("formats/wiki.en.head.vec", 300, 99),
        ("GoogleNews-300d.weat-subset.txt", 300, 347),
        ("glove.twitter.27B.25d.subset.txt", 25, 9_931),
    ],
)
def test_real_files(real_data, name, width, rows):
    source = open_source(real_data / "vectors" / name, 50)
    words = source.frequent_words(10_000)
    assert (source.width, len(words)) == (width, rows)
    assert np.isfinite(source.vectors(sorted(set(words)))).all()


@pytest.mark.parametrize(
    ("source", "message"),
    [("nowhere.txt", "does not exist"), ("spcy:x", "'spacy:'"), ("train:w2v", "train:word2vec")],
)
def test_wrong_sources(source, message):
    with pytest.raises(InputError, match=message):
        open_source(source, 3)
