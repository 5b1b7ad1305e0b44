"""Backbones inside a user's own Keras models."""

import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import zoo
from mvcnn_tf import InputError
from tests import toy

TEXTS = tf.constant(toy.TEXTS)
STARS = np.array([label == "pos" for label in toy.LABELS], np.float32)[:, None]
ASKED = ["a good film", "What a DULL plot it was, naïve", "", "never seen 词", "bad , good " * 40]
RUSSIAN = ["собака лает", "кошка спит", "деньги кончились", "банк закрыт"]
FIXTURE = Path(__file__).parents[1] / "fixtures" / "backbone-1"

LOAD_AND_SERVE = """
import json, sys
from pathlib import Path
import keras, tensorflow as tf
folders, texts = list(Path(sys.argv[1]).iterdir()), tf.constant(json.loads(sys.argv[2]))
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
answers = {}
for folder in folders:
    serve = tf.saved_model.load(folder / "export").signatures["serving_default"]
    answers[folder.name] = [serve(text=texts)["output_0"].numpy().tolist()]
import mvcnn_tf
for folder in folders:
    model = keras.saving.load_model(folder / "model.keras", safe_mode=True)
    answers[folder.name].append(model(texts).numpy().tolist())
print(json.dumps(answers))
"""


def adapted(name="nbow", texts=toy.TEXTS, **options):
    backbone = zoo.backbone(name, **{"weights": None, "seed": 0, "dropout": 0.0} | options)
    backbone.adapt(texts)
    return backbone


def text_input(name="text"):
    return keras.Input((), dtype="string", name=name)


def regression(backbone, optimizer=None, **call):
    keras.utils.set_random_seed(0)
    text = text_input()
    model = keras.Model(text, keras.layers.Dense(1)(backbone(text, **call)))
    model.compile(optimizer or keras.optimizers.Adam(0.003), "mse")
    return model


def moved(layer, train):
    """The names of the weights that `train` changes."""
    before = layer.get_weights()
    train()
    pairs = zip(layer.weights, before, strict=True)
    return {weight.name for weight, old in pairs if not np.array_equal(weight.numpy(), old)}


def serve(export, inputs):
    loaded = tf.saved_model.load(export)
    return loaded.serve(inputs)


def assert_has_no_xla(export):
    graph = (export / "saved_model.pb").read_bytes()
    assert not any(name in graph for name in (b"_XlaMustCompile", b"XlaCallModule", b"PyFunc"))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """For each model: its losses, its answers here, and those of its two files in a new process."""
    root, results = tmp_path_factory.mktemp("backbones"), {}
    for name in zoo.list_models():
        model = regression(adapted(name, weights="default", extra_words=100))
        losses = model.fit(TEXTS, STARS, epochs=5, verbose=0).history["loss"]
        (root / name).mkdir()
        model.save(root / name / "model.keras")
        model.export(root / name / "export", verbose=False)
        results[name] = [root / name / "export", losses, model(tf.constant(ASKED)).numpy()]
    command = [sys.executable, "-c", LOAD_AND_SERVE, root, json.dumps(ASKED)]
    answers = json.loads(subprocess.check_output(command))
    return {name: [*results[name], *answers[name]] for name in results}


@pytest.mark.thorough
@pytest.mark.parametrize("name", zoo.list_models())
def test_every_backbone_goes_through_a_users_model_to_a_served_answer(name, served):
    export, losses, own, exported, loaded = served[name]
    assert losses[-1] < losses[0] / 2
    assert own[0] > own[1]
    np.testing.assert_allclose(exported, own, atol=1e-4)
    np.testing.assert_allclose(loaded, own, atol=1e-4)
    assert_has_no_xla(export)


@pytest.mark.parametrize("name", zoo.list_models())
def test_the_vectors_are_the_classifiers_in_either_mode(name):
    no_dropout = {"dropout": 0.0, "word_dropout": 0.0, "vector_dropout": 0.0}
    model = toy.quick_model(name, dim=4, **no_dropout)
    model.backbone.adapt(toy.TEXTS)
    vectors = model.backbone(ASKED)
    assert vectors.shape == (len(ASKED), model.backbone.output_dim)
    np.testing.assert_allclose(vectors, model.encode(ASKED), atol=1e-5)
    np.testing.assert_allclose(model.backbone(ASKED[:3], training=True), vectors[:3], atol=1e-5)
    np.testing.assert_allclose(model.backbone([""], training=True), vectors[2:3], atol=1e-5)


@pytest.mark.thorough
def test_a_pair_with_numbers_and_two_heads_trains_freezes_saves_and_exports(tmp_path):
    backbone = adapted(freeze=True)
    inputs = [text_input("first"), text_input("second"), keras.Input((1,), name="number")]
    x = keras.layers.Concatenate()([backbone(inputs[0]), backbone(inputs[1]), inputs[2]])
    model = keras.Model(inputs, [keras.layers.Dense(1)(x), keras.layers.Dense(1, "sigmoid")(x)])
    data = [TEXTS, TEXTS[::-1], tf.constant(STARS)]

    def train(model):
        model.compile("adam", ["mse", "binary_crossentropy"])
        model.fit(data, [STARS, STARS], verbose=0)

    assert not moved(backbone, lambda: train(model))
    model.save(tmp_path / "frozen.keras")
    loaded = keras.saving.load_model(tmp_path / "frozen.keras", safe_mode=True)
    backbone = loaded.get_layer(backbone.name)
    assert not backbone.trainable_weights
    np.testing.assert_array_equal(loaded(data), model(data))

    backbone.trainable = True
    assert moved(backbone, lambda: train(loaded)) == {"channel_0"}
    loaded.export(tmp_path / "export", verbose=False)
    answers = serve(tmp_path / "export", data)
    np.testing.assert_allclose(answers, loaded(data), atol=1e-5)
    assert_has_no_xla(tmp_path / "export")


@pytest.mark.thorough
@pytest.mark.parametrize("name", zoo.list_models())
def test_every_weight_learns_outside_training_mode_too(name):
    backbone = adapted(name, dim=4, freeze=True)
    backbone.trainable = True
    model = regression(backbone, training=False)
    changed = moved(backbone, lambda: model.fit(TEXTS, STARS, verbose=0))
    assert changed == {weight.name for weight in backbone.weights}


@pytest.mark.parametrize(
    "name",
    ["Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "Ftrl", "Lion", "Nadam", "RMSprop", "SGD"],
)
def test_a_stock_optimizer_runs_its_own_rule_on_the_used_rows_only(name):
    backbone = adapted(texts=["good film", "unused"], dim=3)
    (table,) = backbone.trainable_weights
    start = table.numpy()
    plain = keras.Variable(start)
    options = {"learning_rate": 0.1, "weight_decay": 0.1, "global_clipnorm": 0.5}
    ours, stock = (getattr(keras.optimizers, name)(**options) for _ in range(2))
    for _ in range(3):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(backbone(["good film"]) * backbone(["good"], training=True))
        (gradient,) = tape.gradient(loss, [table])
        ours.apply([gradient], [table])
        stock.apply([tf.convert_to_tensor(gradient)], [plain])
    np.testing.assert_allclose(table.numpy()[2:4], plain.numpy()[2:4], atol=1e-6)
    assert not np.allclose(plain.numpy()[4], start[4])
    np.testing.assert_array_equal(table.numpy()[4], start[4])


def test_with_no_words_it_refuses_to_run_or_be_saved(tmp_path):
    backbone = zoo.backbone("nbow")
    model = regression(backbone)
    with pytest.raises(InputError, match="adapt"):
        model.fit(TEXTS, STARS, verbose=0)
    with pytest.raises(InputError, match="adapt"):
        model.save(tmp_path / "model.keras")
    backbone.adapt(toy.TEXTS)
    model.compile("adam", "mse")
    assert moved(backbone, lambda: model.fit(TEXTS, STARS, verbose=0))


@pytest.mark.thorough
def test_a_classifiers_backbone_shares_its_weights_as_it_grows(tmp_path):
    classifier = toy.fitted()
    model = regression(classifier.backbone)
    assert moved(classifier, lambda: model.fit(TEXTS, STARS, verbose=0)) == {"channel_0"}

    classifier.fit(["brand new", "words here"], ["pos", "neg"], epochs=1, verbose=0)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Compile the model again"):
        model.fit(TEXTS, STARS, verbose=0)
    model.compile("adam", "mse")
    assert moved(classifier, lambda: model.fit(TEXTS, STARS, verbose=0)) == {"channel_0"}

    answers = classifier.predict(ASKED, verbose=0)
    model.save_weights(tmp_path / "own.weights.h5")
    model.load_weights(tmp_path / "own.weights.h5")
    classifier.save(tmp_path / "classifier.keras")
    loaded = keras.saving.load_model(tmp_path / "classifier.keras")
    np.testing.assert_array_equal(loaded.predict(ASKED, verbose=0), answers)


def test_the_backbone_of_a_frozen_classifier_unfreezes():
    backbone = toy.quick_model("max_tdnn", freeze=True).backbone
    backbone.adapt(toy.TEXTS)
    assert not backbone.trainable_weights
    backbone.trainable = True
    assert len(backbone.trainable_weights) == len(backbone.weights) == 3


def test_a_model_that_holds_a_classifier_exports(tmp_path):
    classifier, text = toy.fitted(), text_input()
    keras.Model(text, classifier(text)).export(tmp_path, verbose=False)
    answers = serve(tmp_path, tf.constant(ASKED))
    np.testing.assert_allclose(answers, classifier.predict(ASKED, verbose=0), atol=1e-5)


def test_english_vectors_give_way_to_a_random_start():
    general, plain = (adapted("dcnn", RUSSIAN, weights=weights) for weights in ("default", None))
    np.testing.assert_array_equal(general(RUSSIAN), plain(RUSSIAN))


@pytest.mark.thorough
def test_word_pieces_carry_over_to_words_that_training_never_saw(tmp_path):
    texts = ["собака", "кошка", "лошадь", "деньги", "банк", "налог"]
    backbone = adapted("mvcnn_plus", texts, weights="default")
    assert len(np.unique(backbone(texts), axis=0)) == len(texts)
    model = regression(backbone)
    model.fit(tf.constant(texts), np.repeat([1.0, 0.0], 3), epochs=40, verbose=0)
    unseen = tf.constant(["кролик", "кредит"])
    rabbit, loan = answers = model(unseen).numpy()
    assert rabbit > loan + 0.2
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(unseen), answers)
    model.export(tmp_path / "export", verbose=False)
    served = serve(tmp_path / "export", unseen)
    np.testing.assert_allclose(served, answers, atol=1e-5)


@pytest.mark.thorough
def test_it_trains_under_mixed_precision():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        backbone = adapted("mvcnn", dim=4)
        model = regression(backbone)
        assert "channel_0" in moved(backbone, lambda: model.fit(TEXTS, STARS, verbose=0))
    finally:
        keras.config.set_dtype_policy("float32")


def test_a_stored_backbone_answers_as_it_did():
    answers = json.loads((FIXTURE / "answers.json").read_text("utf-8"))
    model = keras.saving.load_model(FIXTURE / "model.keras", safe_mode=True)
    np.testing.assert_allclose(model(tf.constant(list(answers))), [*answers.values()], atol=1e-5)


def test_a_later_format_is_refused():
    backbone = adapted()
    with pytest.raises(InputError, match="backbone version 2"):
        type(backbone).from_config(backbone.get_config() | {"backbone_version": 2})
