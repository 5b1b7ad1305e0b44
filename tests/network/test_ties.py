"""Equal windows tie in k-max pooling, and every way of answering keeps the earlier one."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import mvcnn_runtime
from mvcnn_runtime.portable import Classifier
from mvcnn_tf.network.predictor import TEXTS as SIGNATURE
from tests.toy import quick_model

pytestmark = pytest.mark.optimized

KNOWN = ["good", "bad", "film", "the"]
MODELS = {
    "dcnn": ("dcnn", {"task": "sst5", "dim": 8}),
    "mvcnn": ("mvcnn", {"dim": 4}),
    "projected": ("mvcnn", {"dim": 4, "projection": 8, "filters": 32, "filter_sizes": (3,)}),
}


def texts_with_ties():
    random = np.random.default_rng(0)
    mostly_unknown = [
        " ".join(random.choice(KNOWN) if random.random() < 0.15 else f"x{at}" for at in range(n))
        for n in range(9, 49)
    ]
    return mostly_unknown + [f"{word} " * n for word in ("good", "unseen") for n in (9, 20, 601)]


TEXTS = texts_with_ties()


@pytest.fixture(scope="module")
def scrambled(request, tmp_path_factory):
    """A model, and the answers of the kernel, whose sums are in one order wherever they stand."""
    name, options = MODELS[request.param]
    model = quick_model(name, labels=["a", "b", "c"], **options)
    model.network.learn_words(dict.fromkeys(KNOWN, 1), list, len(KNOWN), 0.5)
    model.trainer.refresh()
    random = np.random.default_rng(0)
    for weight in model.weights:
        if weight.name != "temperature":
            weight.assign(random.normal(size=weight.shape) / 3)
    file = model.export(tmp_path_factory.mktemp("export"), "runtime")
    return model, mvcnn_runtime.load(file).predict(TEXTS)


def assert_alone_and_together(answer, expected):
    assert_allclose(answer(TEXTS), expected, atol=1e-4)
    assert_allclose(np.concatenate([answer([text]) for text in TEXTS]), expected, atol=1e-4)


@pytest.mark.thorough
@pytest.mark.parametrize("scrambled", MODELS, indirect=True)
def test_predict_and_the_keras_call(scrambled):
    model, expected = scrambled
    assert_alone_and_together(model.predict_on_batch, expected)
    assert_alone_and_together(tf.function(model, [SIGNATURE], autograph=False), expected)


@pytest.mark.parametrize("scrambled", ["dcnn"], indirect=True)
@pytest.mark.parametrize("runtime", ["onnx", "litert"])
def test_portable_exports(scrambled, runtime, tmp_path):
    model, expected = scrambled
    assert_alone_and_together(Classifier(model.export(tmp_path, runtime)).predict, expected)
