"""A model keeps the tokenizer that it was trained with, wherever it goes."""

import contextlib
import json
import pickle
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import zoo
from mvcnn_runtime.hashing import text_features
from mvcnn_tf import InputError, load_model
from mvcnn_tf.channels.source import matches
from tests.fixtures import write
from tests.toy import quick_model

FIXTURES = Path(__file__).parents[1] / "fixtures"
FILES = {version: FIXTURES / f"tokenizer-{version}" for version in (1, 2, 3)}
LIMITS = {1: 512, 2: 512, 3: 8192}
TEXTS = ["KIRMIZI Straße", "kırmızı οδός", "สนุกมาก ดี มา ก", "ﺃحـمد ｶﾞ"]
LABELS = ["a", "b", "a", "b"]


def stored_answers(version):
    return json.loads((FILES[version] / "answers.json").read_text("utf-8"))


@pytest.fixture(scope="module", params=FILES)
def stored(request):
    return request.param, load_model(FILES[request.param])


def test_a_stored_model_answers_as_before(stored):
    version, model = stored
    assert model.tokenizer.version == version
    assert_allclose(model.predict_on_batch(TEXTS), stored_answers(version), atol=1e-5)
    assert_allclose(model(tf.constant(TEXTS)), stored_answers(version), atol=1e-5)


def test_copies_and_heirs_keep_the_version_and_the_limit(stored, tmp_path):
    version, model = stored
    model.save_weights(tmp_path / "model.weights.h5")
    fresh = quick_model("mvcnn_plus", **write.PLUS)
    fresh.load_weights(tmp_path / "model.weights.h5")
    assert_allclose(fresh.predict_on_batch(TEXTS), stored_answers(version), atol=1e-5)
    heir = zoo.build("nbow", weights=FILES[version])
    for other in (pickle.loads(pickle.dumps(model)), heir, fresh):
        assert (other.tokenizer.version, other.tokenizer.max_tokens) == (version, LIMITS[version])


def test_explanations_and_features_follow_the_version(stored):
    version, model = stored
    assert len(model.explain("สนุกมาก").words) == {1: 1, 2: 5, 3: 5}[version]
    words = ["ดี", "มา", "ก"]
    of_words, of_characters = text_features(words, version)
    assert len(of_words) == {1: 7, 2: 8, 3: 8}[version]  # three words, four pairs, and a triple
    linear = model.network.head.linear
    batch = model.network.word_list(tf.constant(["", *words])).batch(tf.constant([[1, 2, 3]]))
    rows = np.array(of_words + of_characters) % linear.buckets
    assert linear.count(batch).numpy().tolist() == np.bincount(rows, None, linear.buckets).tolist()


def test_a_model_from_general_weights_has_the_newest_tokenizer():
    tokenizer = zoo.build("dcnn_lm").tokenizer
    assert (tokenizer.version, tokenizer.max_tokens) == (3, 8192)


def test_a_run_that_began_with_tokenizer_1_resumes_with_it(tmp_path):
    def fit(model, epochs=2, **options):
        model.fit(TEXTS, LABELS, epochs=epochs, checkpoint=tmp_path / "run.npz", **options)

    old = quick_model("nbow")
    old.network.take_tokenizer(1)
    with contextlib.suppress(KeyboardInterrupt):
        fit(old, callbacks=[keras.callbacks.LambdaCallback(on_epoch_begin=write.interrupt)])
    with pytest.raises(InputError, match="settings changed"):
        fit(refused := quick_model("nbow"), epochs=3)
    assert (refused.tokenizer.version, refused.tokenizer.max_tokens) == (3, 8192)
    fit(resumed := quick_model("nbow"))
    assert (resumed.tokenizer.version, resumed.tokenizer.max_tokens) == (1, 512)
    assert "straße" in resumed.network.vocabulary.words


def test_a_channel_knows_a_word_by_its_plain_letters():
    entries = ["Οδός", "οδός", "kırmızı", "kirmizi", "Straße"]
    found = dict(matches(zip(entries, entries, strict=True), ["οδοσ", "kirmizi", "strasse"]))
    assert found == {0: "οδός", 1: "kırmızı", 2: "Straße"}
