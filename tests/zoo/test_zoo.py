"""What every model in the registry has to do."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import zoo
from mvcnn_runtime.portable import Classifier
from mvcnn_tf import InputError
from mvcnn_tf.layers import DynamicKMaxPooling, RowBias, WideConv2D
from mvcnn_tf.network import Predictor, precomputed
from tests import equations
from tests.toy import AWKWARD, LABELS, TEXTS, fitted, quick_model

pytestmark = pytest.mark.optimized

CUT_INTO_PARTS = [*AWKWARD, *TEXTS * 3, ""]


@pytest.fixture(scope="module", params=zoo.list_models())
def model(request):
    return fitted(request.param, max_tokens=1000)


def test_learns(model):
    assert isinstance(model, keras.Model)
    assert model.labels == ["neg", "pos"]
    assert model.classify(TEXTS) == LABELS


def test_a_text_scores_the_same_alone_as_in_any_batch(model):
    alone = np.concatenate([model.predict_on_batch([text]) for text in AWKWARD])
    assert_allclose(alone.sum(1), 1, atol=1e-5)
    assert_allclose(model.predict(AWKWARD + TEXTS, verbose=0)[: len(AWKWARD)], alone, atol=1e-5)
    ids = [model.network.vocabulary.ids(row) for row in model.tokenizer.tokenize(AWKWARD)]
    padded_to_a_thousand = keras.utils.pad_sequences(ids, 1000, padding="post")
    known = [0, 1, 2, 4]  # an id cannot say how an unknown word is spelled
    assert_allclose(model(padded_to_a_thousand).numpy()[known], alone[known], atol=1e-5)


def test_saves_and_loads(model, tmp_path):
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.labels == model.labels
    assert_allclose(loaded(tf.constant(AWKWARD)), model.predict_on_batch(AWKWARD), atol=1e-6)


@pytest.fixture(scope="module")
def plain_answers(model):
    return model(tf.constant(CUT_INTO_PARTS))


@pytest.mark.thorough
def test_exports_with_core_ops_only(model, plain_answers, tmp_path):
    model.export(tmp_path / "1")
    serve = tf.saved_model.load(tmp_path / "1").signatures["serving_default"]
    assert_allclose(serve(tf.constant(CUT_INTO_PARTS))["probabilities"], plain_answers, atol=1e-5)
    graph = (tmp_path / "1" / "saved_model.pb").read_bytes()
    assert b"_XlaMustCompile" not in graph
    assert b"PyFunc" not in graph


def test_the_fast_ways_answer_as_the_plain_one_does(model, plain_answers):
    """The export, which is tested above, is the precomputed way without quantising."""
    assert_allclose(model.predict(CUT_INTO_PARTS, verbose=0), plain_answers, atol=1e-5)
    quantized = Predictor(precomputed(model.folded(), quantized=True))
    logits = quantized.logits_of_tokens(model.tokenizer.distinct(tf.constant(CUT_INTO_PARTS)))
    assert_allclose(tf.nn.softmax(logits), plain_answers, atol=0.05)
    assert "call_keras" not in [operation.kind for operation in model.folded().encoder]


@pytest.mark.thorough
@pytest.mark.parametrize("runtime", ["onnx", "litert"])
def test_exports_to_other_runtimes(model, runtime, tmp_path):
    exported, texts = Classifier(model.export(tmp_path, runtime)), AWKWARD + TEXTS[:20]
    assert_allclose(exported.predict(texts), model.predict_on_batch(texts), atol=1e-5)
    assert exported.classify(TEXTS) == LABELS


def test_explains(model):
    assert model.explain("what a warm plot it was").words[0].text == "warm"


@pytest.mark.parametrize("name", zoo.list_models())
def test_summary_works_straight_after_build(name, capsys):
    zoo.build(name).summary()
    assert "encoder" in capsys.readouterr().out


def of_type(model, kind):
    return [layer for layer in model.encoder.layers if isinstance(layer, kind)]


def assert_encoder_matches(model, equation):
    random = np.random.default_rng(0)
    model.encoder.set_weights([random.normal(size=w.shape) / 3 for w in model.encoder.weights])
    lengths = np.array([0, 1, 5, 13, 20])
    words = random.normal(size=(5, 20, sum(model.embedding.dims))).astype(np.float32)
    encoded = model.encoder(words, mask=tf.sequence_mask(lengths))
    for row, length in enumerate(lengths):
        assert_allclose(encoded[row], equation(words[row, :length]), atol=1e-4)


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_mvcnn_is_the_papers_network(layers):
    model = quick_model("mvcnn", dim=2, filters=2, layers=layers)

    def equation(words):
        weights = [layer.get_weights() for layer in of_type(model, WideConv2D)]
        (hidden,) = of_type(model, keras.layers.Dense)
        return equations.mvcnn(words, [(w[:-1], w[-1]) for w in weights], hidden.get_weights(), 4)

    assert_encoder_matches(model, equation)


def test_dcnn_is_the_papers_network():
    model = quick_model("dcnn", dim=8)

    def equation(words):
        pairs = zip(of_type(model, WideConv2D), of_type(model, RowBias), strict=True)
        return equations.dcnn(words, [(*c.get_weights(), *b.get_weights()) for c, b in pairs], 4)

    assert_encoder_matches(model, equation)


@pytest.mark.parametrize(
    ("name", "task", "dims", "sizes", "filters", "k_top"),
    [
        ("mvcnn", "sst2", (50,) * 5, [(3, 5, 7, 9)] * 2, [5, 5], 4),
        ("mvcnn", "sentiment140", (50,) * 5, [(3, 5, 7, 9)] * 3, [5, 5, 5], 4),
        ("dcnn", "sst2", (48,), [(7,), (5,)], [6, 14], 4),
        ("dcnn", "sst5", (48,), [(10,), (7,)], [6, 12], 5),
        ("dcnn", "trec", (32,), [(8,)], [5], 4),
        ("dcnn", "sentiment140", (60,), [(7,), (5,)], [6, 14], 4),
        ("dcnn_lm", None, (16,), [(7,), (5,)], [6, 14], 3),
    ],
)
def test_each_task_has_its_published_configuration(name, task, dims, sizes, filters, k_top):
    model = zoo.build(name, task=task)
    assert model.embedding.dims == dims
    assert [layer.filter_sizes for layer in of_type(model, WideConv2D)] == sizes
    assert [layer.filters for layer in of_type(model, WideConv2D)] == filters
    assert of_type(model, DynamicKMaxPooling)[-1].k_top == k_top


def test_the_mvcnn_papers_recipe_pretrains_penalises_the_kernels_and_keeps_the_vectors(capsys):
    options = {"seed": 0, "layers": 1, "filter_sizes": (3,), "extra_words": 3000}
    untrained, model = (zoo.build("mvcnn", recipe="paper", **options) for _ in range(2))
    model.fit(TEXTS, LABELS, epochs=25, verbose=2)
    assert "Pretraining" in capsys.readouterr().err
    assert float(model.optimizer.learning_rate) == pytest.approx(0.01)
    squares = sum(np.square(w).sum() for w in model.trainable_weights if "kernel" in w.name)
    assert float(sum(model.losses)) == pytest.approx(5e-3 / 2 * squares, rel=1e-4)
    for word in ("good", "house"):  # one that the texts have, and one that they lack
        before, after = untrained.word_vectors()[word], model.word_vectors()[word]
        assert after @ before > 0.8 * before @ before


@pytest.mark.parametrize("name", ["dcnn", "dcnn_lm"])
def test_the_other_papers_recipes_train(name):
    model = zoo.build(name, recipe="paper", seed=0, filter_sizes=(3,), filters=(2,))
    losses = model.fit(TEXTS, LABELS, epochs=6, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mvcn", {}, "Did you mean 'mvcnn'"),
        ("mvcnn", {"filter_size": 3}, "Did you mean 'filter_sizes'"),
        ("mvcnn", {"task": "sst"}, "Did you mean 'sst"),
        ("mvcnn", {"recipe": "papers"}, "Did you mean 'paper'"),
        ("mvcnn", {"layers": 0}, "layers must be 1 or more"),
        ("mvcnn", {"dropout": "high"}, "dropout takes a value like"),
        ("mvcnn", {"dropout": 1}, "below 1"),
        ("mvcnn", {"labels": ["a", "a"]}, "twice"),
        ("mvcnn", {"weights": "nowhere"}, "no model at nowhere"),
        ("dcnn", {"filter_sizes": (3,)}, "a layer"),
        ("kim_cnn", {"variant": "static"}, "needs pretrained channels"),
    ],
)
def test_mistakes_name_their_cause(name, options, message):
    with pytest.raises(InputError, match=message):
        zoo.build(name, **options)
