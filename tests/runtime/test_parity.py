"""An exported model answers as the one that was trained does."""

import csv
import random
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pyarrow
import pytest
from numpy.testing import assert_array_equal

import mvcnn_runtime
import zoo
from mvcnn_runtime import InputError, model_file
from mvcnn_runtime.kernel_errors import UnsupportedModel
from mvcnn_tf import TextClassifier, load_model
from mvcnn_tf.layers import DynamicKMaxPooling, GatedContext, MultichannelEmbedding, WideConv2D
from tests.network.test_folding import FOLDING, NOT_FOLDING, pooled
from tests.text.odd_texts import odd_texts
from tests.toy import AWKWARD, quick_model

ROOT = Path(__file__).parents[2]
with (ROOT / "examples" / "tickets.csv").open(encoding="utf-8") as tickets:
    ROWS = list(csv.DictReader(tickets))
TICKETS, TEAMS = [row["text"] for row in ROWS], [row["label"] for row in ROWS]


def questions():
    """Mixtures of the classes' words, on which a trained model is unsure."""
    chance, odd = random.Random(0), odd_texts(300, seed=0)
    words = [*" ".join(TICKETS).split(), *odd[:100], *["ภาพยนตร์เรื่องนี้", "这部电影很好看"] * 9]
    mixed = [" ".join(chance.choices(words, k=chance.randint(1, 20))) for _ in range(700)]
    return [*AWKWARD, *odd, *mixed, " ".join(TICKETS), b"my \xff\xc3 parcel"]


QUESTIONS = questions()
ENCODERS = FOLDING | {
    "a gate on maps": lambda x: pooled(GatedContext()(WideConv2D(3, (1, 3))(x))),
    "dense on rows": lambda x: pooled(keras.layers.Dense(3)(WideConv2D(2, 2, rowwise=True)(x))),
    "a convolution last": lambda x: keras.layers.Flatten()(
        WideConv2D(2, (1, 2))(DynamicKMaxPooling(3)(x))
    ),
}


def assert_same_answers(model, folder, quantized_too=False):
    expected, sizes = model.predict(QUESTIONS, verbose=0), []
    assert expected.std(0).max() > 0.01
    for quantize, tolerance in [(True, 0.03)] * quantized_too + [(False, 1e-4)]:
        loaded = mvcnn_runtime.load(model.export(folder, "runtime", quantize=quantize))
        answers = loaded.predict(QUESTIONS)
        differences = np.abs(answers - expected).max(1)
        assert (differences <= tolerance).mean() >= 0.999, np.sort(differences)[-20:]
        sizes.append((folder / "model.safetensors").stat().st_size)
    assert sizes == sorted(set(sizes))
    assert loaded.labels == model.labels
    return loaded


def with_encoder(encode):
    keras.utils.set_random_seed(0)
    words = keras.Input((None, 4))
    embedding = MultichannelEmbedding(6, [4], embeddings_initializer="he_normal")
    encoder = keras.Model(words, encode(words), name="encoder")
    return TextClassifier(embedding, encoder, words=["my", "the", "i", "a"], labels=[False, True])


@pytest.mark.thorough
@pytest.mark.parametrize("name", zoo.list_models())
def test_every_trained_model(name, tmp_path):
    model = quick_model(name, learning_rate=0.005)
    model.fit(TICKETS, TEAMS, epochs=4, verbose=0)
    assert_same_answers(model, tmp_path, quantized_too=True)


def test_a_multi_label_model_keeps_its_threshold(tmp_path):
    model = quick_model("mvcnn_plus", dim=8, projection=8, filters=4, linear_buckets=1024)
    tags = [[team, "question"][: 1 + ("?" in x)] for x, team in zip(TICKETS, TEAMS, strict=True)]
    model.fit(TICKETS, tags, epochs=4, verbose=0)
    model.threshold = 0.25
    loaded = assert_same_answers(model, tmp_path)
    for threshold in (None, 0.5, {"question": 0.75}):
        assert loaded.classify(TICKETS, threshold) == model.classify(TICKETS, threshold)
    for column in (pd.Series(TICKETS), pd.DataFrame({"x": TICKETS}), list(pyarrow.array(TICKETS))):
        assert_array_equal(loaded.predict(column), loaded.predict(TICKETS))


def test_the_shipped_weights(tmp_path):
    assert_same_answers(zoo.build("mvcnn_plus", weights="sst2"), tmp_path, quantized_too=True)


@pytest.mark.parametrize("name", ["mvcnn_plus", "kim_cnn"])
def test_a_model_of_the_first_tokenizer(name, tmp_path):
    model = load_model(ROOT / "tests" / "fixtures" / "f009bf9" / f"{name}.keras")
    assert_same_answers(model, tmp_path)


@pytest.mark.parametrize("name", ENCODERS)
def test_a_users_chain_of_our_layers(name, tmp_path):
    assert_same_answers(with_encoder(ENCODERS[name]), tmp_path)


def test_a_users_own_layer_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(UnsupportedModel, match="SavedModel"):
        with_encoder(NOT_FOLDING["a subclass"]).export(tmp_path / "out", "runtime")
    assert not list(tmp_path.iterdir())


def test_an_export_records_the_keras_file_beside_it_and_spares_a_users_file(tmp_path):
    model, file = with_encoder(pooled), tmp_path / "model.safetensors"
    file.write_bytes(b"the user's")
    with pytest.raises(InputError, match="is not an export"):
        model.export(tmp_path, "runtime")
    assert file.read_bytes() == b"the user's"

    file.unlink()
    model.save(tmp_path / "model.keras")
    assert model.export(tmp_path, "runtime") == file
    assert model_file.read_source(file) == mvcnn_runtime.load(tmp_path).source is not None
    assert model.export(tmp_path / "named.safetensors", "runtime").read_bytes() == file.read_bytes()
