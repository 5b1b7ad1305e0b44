import numpy as np
import pytest
import tensorflow as tf
from gensim.models import KeyedVectors
from numpy.testing import assert_allclose, assert_array_equal

from mvcnn_tf import InputError
from mvcnn_tf.channels import Channel, Coverage, coverage, fill_missing
from mvcnn_tf.channels.channel import open_source
from mvcnn_tf.channels.loading import ChannelSet
from tests.toy import LABELS, TEXTS, fitted, quick_model


def channel(words, width, scale=1.0):
    keyed = KeyedVectors(width)
    keyed.add_vectors(words, scale * np.random.default_rng(width).normal(size=(len(words), width)))
    return keyed


def without(table, rows):
    table = table.copy()
    table[rows] = np.nan
    return table


def error_against_the_mean_vector(filled, truth, held):
    mean = np.delete(truth, held, 0).mean(0)
    return np.square(filled[held] - truth[held]).sum() / np.square(mean - truth[held]).sum()


def test_a_missing_word_gets_the_mean_of_its_least_squares_projections():
    random = np.random.default_rng(0)
    a, b, c = (random.normal(size=(200, dim)) for dim in (3, 4, 5))
    filled = fill_missing([without(a, [0, 1, 2]), without(b, [1, 2]), without(c, [2])])
    from_b, from_c = (t @ np.linalg.lstsq(t[3:], a[3:])[0] for t in (b, c))
    assert_allclose(filled[0][:2], [(from_b[0] + from_c[0]) / 2, from_c[1]], atol=1e-6)
    assert np.isnan(filled[0][2]).all()
    assert_array_equal(filled[0][3:], a[3:])


def test_channels_that_share_nothing_are_left_as_they_are():
    tables = [without(np.ones((4, 2)), rows) for rows in ([0, 1], [2, 3])]
    assert_array_equal(fill_missing(tables), tables)


@pytest.fixture
def two_gloves(real_data):
    names = ("glove.6B.50d.subset.txt", "glove.twitter.27B.25d.subset.txt")
    sources = [open_source(real_data / "vectors" / name, 50) for name in names]
    words = sorted(set.intersection(*(set(s.frequent_words(10_000)) for s in sources)))
    np.random.default_rng(0).shuffle(words)
    return [source.vectors(words) for source in sources]


def test_real_held_out_words_are_recovered_far_better_than_by_the_mean_vector(two_gloves):
    wikipedia, twitter = two_gloves
    held = np.arange(500)
    filled = fill_missing([wikipedia, without(twitter, held)])[1]
    assert error_against_the_mean_vector(filled, twitter, held) < 0.65


@pytest.mark.parametrize("shared", [5, 25, 49, 50, 60])
def test_few_shared_words_do_about_as_well_as_the_mean_vector_or_better(two_gloves, shared):
    wikipedia, twitter = two_gloves
    held = np.arange(shared, len(twitter))
    filled = fill_missing([wikipedia, without(twitter, held)])[1]
    assert error_against_the_mean_vector(filled, twitter, held) < 1.1


def test_channels_of_any_width_and_scale_come_out_alike():
    words = [f"w{n}" for n in range(100)]
    wide, narrow = channel(words, 40, scale=500), channel(words[:80], 3, scale=0.001)
    channels = [Channel(wide), Channel(narrow), Channel(wide, dim=20)]
    for mutual_learning in (False, True):
        _, tables = ChannelSet(channels, 10, mutual_learning, 0).load(words, list, seed=0)
        assert [table.shape for table in tables] == [(100, 10), (100, 3), (100, 20)]
        assert [table[:80].std() for table in tables] == pytest.approx([0.1] * 3, abs=0.01)
        assert np.isnan(tables[1][80:]).all() != mutual_learning


def test_a_word_that_only_the_channels_know_keeps_its_vector_in_exports(tmp_path):
    good, bad = (
        ["good", "great", "warm", "funny", "Superb"],
        ["bad", "dull", "cold", "awful", "dire"],
    )
    keyed = KeyedVectors(2)
    keyed.add_vectors([*good, *bad, "two words"], [[1, 0]] * 5 + [[-1, 0]] * 5 + [[0, 1]])
    model = fitted(channels=[Channel(keyed, trainable=False)], learning_rate=0.2)
    assert "two words" not in model.word_vectors()
    model.export(tmp_path / "1")
    served = tf.saved_model.load(tmp_path / "1")
    answer = served.serve(["a superb film", "a dire film"])
    assert answer["label"].numpy().tolist() == [b"pos", b"neg"]
    assert "dire" not in fitted(channels=[keyed], extra_words=5).word_vectors()


@pytest.mark.parametrize(
    ("variant", "moved"),
    [("static", [False]), ("non-static", [True]), ("multichannel", [False, True])],
)
def test_kims_variants_tune_the_right_channels(variant, moved):
    keyed = channel(sorted({word for text in TEXTS for word in text.split()}), 8)
    model = fitted("kim_cnn", channels=[keyed], variant=variant, filter_sizes=(2,))
    start = keyed["good"] * 0.1 / np.sqrt(np.square(keyed.vectors).mean())
    now = [model.word_vectors(n)["good"] for n in range(len(model.embedding.dims))]
    assert [not np.allclose(vector, start, atol=1e-5) for vector in now] == moved
    assert model.classify(TEXTS) == LABELS


def test_frozen_prefix():
    assert quick_model(channels=["random", "frozen:train:word2vec"]).embedding.frozen == (1,)


def test_a_model_cannot_be_saved_before_its_channels_are_read(tmp_path):
    with pytest.raises(InputError, match="first fit"):
        quick_model(channels=["train:word2vec"]).save(tmp_path / "model.keras")


def test_coverage_counts_distinct_words():
    channels = [channel(["A", "b", "c", "z"], 2), channel(["a"], 3)]
    assert coverage(["a a B", "c d"], channels) == Coverage(
        vocabulary=4,
        unknown={"KeyedVectors": 1, "KeyedVectors (2)": 3},
        full_hit=1,
        partial_hit=2,
        no_hit=1,
    )
