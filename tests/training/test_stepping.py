"""How a step is run changes its speed, and not what it learns."""

import numpy as np

from mvcnn_tf.training import priming
from tests.toy import LABELS, TEXTS, TINY_PLUS, quick_model


def test_a_step_with_one_thread_an_op_learns_the_same(monkeypatch):
    def trained():
        model = quick_model("mvcnn_plus", **TINY_PLUS)
        return model, model.fit(TEXTS, LABELS, epochs=2, verbose=0).history

    small, history = trained()
    monkeypatch.setattr(priming, "_TOKENS_OF_A_SMALL_STEP", 0)
    usual, usual_history = trained()
    assert small.has_small_steps and not usual.has_small_steps
    np.testing.assert_allclose(history["loss"], usual_history["loss"], rtol=1e-4)
    for ours, theirs in zip(small.get_weights(), usual.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
