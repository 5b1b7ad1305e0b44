"""The packed, folded way through `mvcnn_plus`, against calling the model."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mvcnn_tf import graph_ops
from mvcnn_tf.network import Predictor, in_parts, precomputed
from mvcnn_tf.network.predictor import TEXTS as SIGNATURE
from tests.toy import LABELS, TEXTS, quick_model, scrambled

pytestmark = pytest.mark.optimized

WORDS = st.sampled_from(["a", "good", "Film,", "dull", "tone", "unseen", "x", "很", "好", "🙂"])
BATCHES = st.lists(st.lists(WORDS, max_size=12).map(" ".join), max_size=5)

VARIANTS = {
    "tuned": {},
    "frozen": {"channels": ["frozen:shipped:spacy"], "extra_words": 50, "filter_sizes": (2, 10)},
    "no n-grams": {"ngram_dim": 0, "filter_sizes": (1,)},
    "no linear path": {"linear_buckets": 0},
}


@pytest.fixture(scope="module", params=VARIANTS)
def ways(request):
    model = scrambled(**VARIANTS[request.param])
    live = model.folded()
    # With 80 scores, some known words are left out.
    forms = [live, *(precomputed(live, most_word_scores=most) for most in (80, 0))]
    plain = tf.function(model, [SIGNATURE], autograph=False)
    return plain, [Predictor(form).probabilities for form in forms]


@pytest.mark.thorough
@given(BATCHES)
@example(["", "很 好 很 好 a 好", "", "good good good", ""])
def test_every_way_gives_the_same_probabilities(ways, texts):
    plain, fast = ways
    texts = tf.constant(texts, tf.string)
    for way in fast:
        assert_allclose(way(texts), plain(texts), atol=2e-5)


@pytest.fixture(scope="module", params=["only CPUs", "with a GPU"])
def in_tiny_parts(request):
    def network(texts):
        """Each text's length, and the bytes in its part."""
        lengths = tf.cast(tf.strings.length(texts), tf.float32)
        return tf.stack([lengths, tf.fill(tf.shape(texts), tf.reduce_sum(lengths))], 1)

    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "MOST_BYTES_UNCUT": 20,
            "PART_BYTES": 30,
            "PARTS_AT_ONCE": 4,
        }.items():
            patch.setattr(in_parts, name, value)
        for module in (in_parts, graph_ops):
            patch.setattr(module, "has_only_cpus", lambda: request.param == "only CPUs")
        function = tf.function(
            lambda texts: in_parts.map_in_parts(network, texts, 2, 100), autograph=False
        ).get_concrete_function(SIGNATURE)
    return function, 30 if request.param == "only CPUs" else 4 * 30


@given(st.lists(st.integers(0, 100), max_size=60))
@example([0] * 60)
@example([100, 0, 0, 100])
def test_parts_are_small_and_keep_every_text_in_its_place(in_tiny_parts, lengths):
    function, most = in_tiny_parts
    own, of_part = function(tf.constant(["x" * n for n in lengths], tf.string)).numpy().T
    assert own.tolist() == lengths
    assert (of_part <= most + max(lengths, default=0)).all()


@pytest.mark.thorough
def test_a_batch_of_many_parts_gives_the_same_probabilities(ways):
    plain, fast = ways
    texts = tf.constant([f"{text} n{n} " * (n % 7) for n, text in enumerate(TEXTS * 10)])
    assert tf.reduce_sum(tf.strings.length(texts)) > 100_000
    for way in fast:
        assert_allclose(way(texts), plain(texts), atol=2e-5)


def test_predict_follows_the_weights():
    model = quick_model("mvcnn_plus", dim=4, labels=["neg", "pos"])
    model.fit(TEXTS, LABELS, epochs=1, verbose=0)
    before = model.predict(TEXTS, verbose=0)
    model.set_weights([weight / 2 for weight in model.get_weights()])
    after = model.predict([*TEXTS, "a " * 300], verbose=0)[:-1]
    assert np.abs(after - before).max() > 0.01
    assert_allclose(after, model(tf.constant(TEXTS)), atol=1e-5)
