"""The packed, folded way through `mvcnn_plus`, against calling the model."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mvcnn_tf.models import word_tables
from mvcnn_tf.models.predictor import TEXTS as SIGNATURE
from mvcnn_tf.models.predictor import Predictor, over_texts
from mvcnn_tf.models.word_tables import FoldedTables
from tests.toy import LABELS, TEXTS, quick_model, scrambled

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
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(word_tables, "_MOST_CACHED_SCORES", 80)  # some known words are left out
        tables = [None, FoldedTables(model), FoldedTables(model, cache_scores=False)]
    plain = tf.function(model, [SIGNATURE])
    return plain, [over_texts(Predictor(model, choice).probabilities) for choice in tables]


@given(BATCHES)
@example(["", "很 好 很 好 a 好", "", "good good good", ""])
def test_every_way_gives_the_same_probabilities(ways, texts):
    plain, fast = ways
    texts = tf.constant(texts, tf.string)
    for way in fast:
        assert_allclose(way(texts), plain(texts), atol=2e-5)


def test_predict_follows_the_weights_and_is_traced_once():
    model = quick_model("mvcnn_plus", dim=4, labels=["neg", "pos"])
    model.fit(TEXTS, LABELS, epochs=1, verbose=0)
    before, traced = model.predict(TEXTS, verbose=0), model._answer()
    model.set_weights([weight / 2 for weight in model.get_weights()])
    after = model.predict([*TEXTS, "a " * 300], verbose=0)[:-1]
    assert np.abs(after - before).max() > 0.01
    assert_allclose(after, model(tf.constant(TEXTS)), atol=1e-5)
    assert model._answer() is traced


def test_an_untaken_branch_stays_out_of_the_graph():
    graph = over_texts(Predictor(scrambled()).probabilities).graph
    branches = [op for op in graph.get_operations() if op.type in ("If", "StatelessIf")]
    assert branches
    assert not any(op.get_attr("_lower_using_switch_merge") for op in branches)
