import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import zoo
from mvcnn_tf import InputError
from mvcnn_tf.datasets import corpus
from mvcnn_tf.layers import WideConv2D
from mvcnn_tf.training import checkpoint
from tests.toy import LABELS, TEXTS, quick_model

SMALL = {"pretrain_learning_rate": 0.02, "pretrain_batch_size": 32, "filter_sizes": (3,)}
SMALL_LM = {**SMALL, "filters": (4,), "hidden_size": 16}


def convolutions(model):
    layers = [layer for layer in model.encoder.layers if isinstance(layer, WideConv2D)]
    return np.concatenate([kernel.numpy().ravel() for layer in layers for kernel in layer.kernels])


def test_a_folder_of_plain_and_gzip_files_is_read_whole(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "a.txt").write_text("One two. Three!\r\n\n" + "word " * 5000, "utf-16")
    (tmp_path / "deep" / "b.gz").write_bytes(gzip.compress(b"Four"))
    (tmp_path / ".hidden").write_text("no")
    first, second, *long, last = corpus.Corpus(tmp_path).sentences()
    assert (first, second, last) == (["one", "two", "."], ["three", "!"], ["four"])
    assert sum(map(len, long)) == 5000


def test_counting_keeps_the_frequent_words_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(corpus, "_SPARE_COUNTS", 5)
    blocks = ([f"often often twice rare{n}x{m}" for m in range(20)] for n in range(3))
    assert corpus.count_words(blocks, 2) == ({"often": 120, "twice": 60}, [80] * 3)


def test_nce_pretraining_trains_the_tables_and_the_encoder():
    model = quick_model("mvcnn", layers=1, objective="nce", **SMALL)
    before = model.encoder.get_weights()
    corpus = [text for number, text in enumerate(TEXTS) if number % 5]
    metrics = model.pretrain(corpus, epochs=15, validation=TEXTS[::5], verbose=False)
    unigram_model = np.log(11) + 10 * np.log(1.1)
    assert metrics["val_loss"] < 0.8 * unigram_model
    for old, new in zip(before, model.encoder.get_weights(), strict=True):
        assert not np.allclose(old, new)
    assert np.abs(model.word_vectors()["good"]).max() > model.recipe.vector_range


@pytest.fixture(scope="module")
def language_model(tmp_path_factory):
    model = quick_model("dcnn_lm", **SMALL_LM)
    model.pretrain(TEXTS, epochs=2, verbose=False)
    folder = tmp_path_factory.mktemp("pretrained")
    model.save(folder / "model.keras")
    return model, folder


def test_the_window_model_hands_on_only_vectors_and_convolutions(language_model):
    model, _ = language_model
    fresh = quick_model("dcnn_lm", **SMALL_LM)
    assert not np.allclose(convolutions(model), convolutions(fresh))
    assert_array_equal(model.encoder.layers[-1].kernel, fresh.encoder.layers[-1].kernel)


@pytest.mark.parametrize("freeze", [False, True])
def test_transfer_extends_the_vocabulary_and_tunes_or_freezes(language_model, freeze):
    pretrained, folder = language_model
    model = zoo.build("dcnn_lm", weights=folder, freeze=freeze, seed=0)
    losses = model.fit([*TEXTS, "novel"], [*LABELS, "pos"], epochs=4, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert model.word_vectors().index_to_key == [*pretrained.word_vectors().index_to_key, "novel"]
    assert np.array_equal(convolutions(model), convolutions(pretrained)) == freeze
    assert np.array_equal(model.word_vectors()["good"], pretrained.word_vectors()["good"]) == freeze


@pytest.mark.thorough
@pytest.mark.parametrize("objective", ["matching", "nce", "windows"])
def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch, objective):
    def run(texts=TEXTS, **options):
        model = quick_model(objective=objective)
        model.pretrain(texts, epochs=3, verbose=False, **options)
        return model.word_vectors().vectors

    saved_at, save = [], checkpoint.Checkpoint.save

    def save_then_die(self, position, force=False):
        save(self, position, force=True)
        saved_at.append(position.blocks)
        if len(saved_at) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint.Checkpoint, "save", save_then_die)
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path / "progress")
    with pytest.raises(InputError, match="the data or the settings changed"):
        run(TEXTS[1:], checkpoint=tmp_path / "progress")
    assert_allclose(run(checkpoint=tmp_path / "progress"), run(), atol=1e-6)
    assert saved_at == [1, 2, 3, 3]


@pytest.mark.parametrize(("source", "message"), [([""], "fewer than two"), ("absent", "not exist")])
def test_an_unusable_corpus_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        quick_model().pretrain(source, verbose=False)


def test_a_seed_shuffles_all_the_texts_and_each_keeps_its_sentences_together(monkeypatch):
    monkeypatch.setattr(corpus, "_SHUFFLED_BLOCK_CHARACTERS", 200)
    texts = [f"Über {n}. Nach {n}." for n in range(100)]
    shuffled = corpus.Corpus([*texts, " "], seed=0)
    first, *others = shuffled.blocks()
    assert sorted(text for block in (first, *others) for text in block) == sorted(texts)
    assert max(map(texts.index, first)) > 50
    assert next(shuffled.blocks()) == first
    assert corpus.tokenize_block(first[:2]).labels.tolist() == [0, 0, 1, 1]


def test_nce_with_no_context_words_has_only_the_sentence_vector_to_go_by():
    def loss(size):
        model = quick_model(objective="nce", context_size=size, pretrain_learning_rate=0.1)
        return model.pretrain(["a b c d e f g h"] * 400, epochs=3, verbose=False)["loss"]

    by_frequency_alone = np.log(11) + 10 * np.log(1.1)
    assert loss(0) > by_frequency_alone - 0.05  # as all the texts are alike
    assert loss(1) < by_frequency_alone - 0.5
