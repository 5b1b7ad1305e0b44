import itertools

import numpy as np
import pytest

from mvcnn_tf import InputError
from mvcnn_tf.channels import Channel
from mvcnn_tf.channels.channel import open_source
from mvcnn_tf.channels.loading import ChannelSet

FIVE = ("web", "reviews", "topics", "tweets", "wikipedia")


@pytest.fixture(scope="module")
def five():
    channels = [Channel(f"shipped:{name}") for name in FIVE]
    return ChannelSet(channels, 50, False, 20_000).load([], list, seed=0)


def test_no_channel_is_a_linear_map_of_the_others(five):
    _, tables = five
    in_all = ~np.isnan(np.hstack(tables)).any(1)
    known = [table[in_all] - table[in_all].mean(0) for table in tables]
    for number, target in enumerate(known):
        others = np.hstack(known[:number] + known[number + 1 :])
        errors = target - others @ np.linalg.lstsq(others, target)[0]
        assert errors.var() / target.var() > 0.2, FIVE[number]


def test_each_channel_has_words_that_each_other_lacks(five):
    known = dict(zip(FIVE, (~np.isnan(table[:, 0]) for table in five[1]), strict=True))
    for one, other in itertools.permutations(FIVE, 2):
        if (one, other) != ("topics", "reviews"):  # the same corpus, with fewer words
            assert (known[one] & ~known[other]).any(), (one, other)


@pytest.mark.parametrize("name", [*FIVE, "general", "spacy", "roberta", "gpt2", "t5", "mpnet"])
def test_a_word_is_nearer_to_its_synonym_than_to_another_word(name):
    vectors = open_source(f"shipped:{name}", 50).vectors(["awful", "terrible", "city", "qzxv"])
    word, synonym, other, unknown = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert word @ synonym > word @ other + 0.2
    assert np.isnan(unknown).all()


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'reviews'"):
        open_source("shipped:review", 50)
