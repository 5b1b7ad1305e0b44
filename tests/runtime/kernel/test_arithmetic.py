"""The kernel against the equations, at sizes that do and do not fill its vectors and tiles."""

import numpy as np
import pytest
from mvcnn_runtime.kernel.compiled import lib
from numpy.testing import assert_allclose, assert_array_equal

from mvcnn_runtime import InputError, Model
from mvcnn_runtime.kernel.engine import INSTRUCTIONS
from tests.runtime.kernel import networks
from tests.runtime.kernel.networks import IN_BYTES, NETWORKS, TEXTS

USABLE = [name for at, name in enumerate(INSTRUCTIONS) if lib.best_instructions(at) == at]
LONGER_TEXTS = ["a", "b " * 9000 + "dull", "é" * 300_000 + " film", "a" + " " * 600_000 + "good"]


@pytest.mark.parametrize("name", NETWORKS)
def test_every_set_of_instructions_gives_the_equations_answers(name, monkeypatch):
    network = NETWORKS[name]()
    expected = np.array([network.answer(text) for text in TEXTS])
    assert expected.std(0).max() > 0.01
    for instructions in USABLE:
        monkeypatch.setenv("MVCNN_INSTRUCTIONS", instructions)
        model = Model(network.contents)
        together = model.predict(TEXTS)
        assert_allclose(together, expected, atol=1e-5)
        alone = [model.predict([text])[0] for text in TEXTS]  # whose words it now remembers
        assert_array_equal(alone, together)


@pytest.mark.parametrize("name", IN_BYTES)
def test_products_of_bytes_are_near_the_equations_and_alike_everywhere(name, monkeypatch):
    network = networks.plus(**IN_BYTES[name])
    expected, floats = [network.answer(x) for x in TEXTS], Model(network.contents).predict(TEXTS)
    network.description["byte_products"] = True
    answers = []
    for instructions in USABLE:
        monkeypatch.setenv("MVCNN_INSTRUCTIONS", instructions)
        model = Model(network.contents)
        answers.append(model.predict(TEXTS))
        assert_array_equal([model.predict([text])[0] for text in TEXTS], answers[-1])
        assert model.classify(TEXTS) == answers[-1].argmax(1).tolist()
        assert_allclose(answers[-1], answers[0], atol=1e-3)
    assert_allclose(answers[0], expected, atol=0.015)
    assert (answers[0] != floats).any()


@pytest.mark.parametrize("spread", [1, 2, 64])
def test_the_largest_sums_of_bytes_do_not_overflow(spread, monkeypatch):
    """Each word lies along one filter, or against it, and has `spread` features that are not 0."""
    network = networks.plus(dim=64, sizes=(1,), filters=len(networks.WORDS), classes=2)
    words = np.sign(network.table) * (np.arange(64) < spread)
    words[2], words[3] = abs(words[2]), -abs(words[2])
    network.arrays["words.0.table"] = words.astype(np.float32)
    network.arrays["encoder.0.kernel"] *= 0
    network.arrays["encoder.0.bias"] *= 0
    network.arrays["encoder.1.kernel_0"] = (words[2:].T[None] / spread).astype(np.float32)
    expected = Model(network.contents).predict(networks.WORDS)
    network.description["byte_products"] = True
    for instructions in USABLE:
        monkeypatch.setenv("MVCNN_INSTRUCTIONS", instructions)
        assert_allclose(Model(network.contents).predict(networks.WORDS), expected, atol=0.01)


def test_texts_up_to_and_past_a_long_limit_give_the_equations_answers(caplog):
    network = networks.plus()
    network.description["max_tokens"] = 8192
    model = Model(network.contents)
    for texts, is_cut in ((["a", " " * 9000 + "b", "good " * 8192], False), (LONGER_TEXTS, True)):
        assert_allclose(model.predict(texts), list(map(network.answer, texts)), atol=1e-4)
        assert ("only their start and end" in caplog.text) == is_cut


def test_unknown_instructions_are_refused(monkeypatch):
    monkeypatch.setenv("MVCNN_INSTRUCTIONS", "avx3")
    with pytest.raises(InputError, match="avx2"):
        Model(networks.bag().contents)
