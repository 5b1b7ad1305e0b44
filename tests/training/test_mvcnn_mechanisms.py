"""Yin and Schütze's two tricks, on a made-up language in which each has to help.

The language has four topics, each with words of its own. The labelled texts use a few of those
words, and the scored texts only the others.
"""

import numpy as np
import pytest
from gensim.models import KeyedVectors

from mvcnn_tf.datasets import corpus
from tests.toy import quick_model

WORDS = np.array(
    [[f"{topic}{number}" for number in range(60)] for topic in ("ka", "zo", "mi", "tu")]
)
LABELLED, BRIDGE, UNSEEN = WORDS[:, :10], WORDS[:, 10:40], WORDS[:, 40:]
SMALL = {"dim": 8, "layers": 1, "filter_sizes": (2,), "filters": 8, "k_top": 2, "hidden_size": 8}


def texts_and_topics(words, count, seed):
    random = np.random.default_rng(seed)
    topics = [number % len(words) for number in range(count)]
    return [" ".join(random.choice(words[topic], 4)) for topic in topics], topics


def accuracy_on_unseen_words(model, topic_count=4):
    model.fit(
        *texts_and_topics(LABELLED[:topic_count], 32 * topic_count, seed=1), epochs=10, verbose=0
    )
    texts, topics = texts_and_topics(UNSEEN[:topic_count], 400, seed=2)
    return np.mean(np.equal(model.classify(texts), topics))


@pytest.mark.thorough
@pytest.mark.parametrize(("objective", "texts"), [("matching", 3000), ("nce", 10_000)])
def test_pretraining_teaches_which_words_go_together(objective, texts):
    # The control pretrains as long on the same words, grouped with no regard to their topics.
    regrouped = np.array([WORDS[:2, ::2].ravel(), WORDS[:2, 1::2].ravel()])
    rates = {"pretrain_learning_rate": 0.02, "pretrain_batch_size": 50, "learning_rate": 0.01}
    accuracies = []
    for words in (WORDS[:2], regrouped):
        model = quick_model("mvcnn", objective=objective, random_channels=1, **rates, **SMALL)
        model.pretrain(texts_and_topics(words, texts, seed=0)[0], verbose=False)
        accuracies.append(accuracy_on_unseen_words(model, topic_count=2))
    assert accuracies[0] > 0.9
    assert accuracies[1] < 0.7


def test_at_the_default_rates_a_corpus_that_is_sorted_by_topic_teaches_the_topics(monkeypatch):
    """In a block of one topic, there would be nothing to tell apart."""
    for name in ("_BLOCK_CHARACTERS", "_SHUFFLED_BLOCK_CHARACTERS"):
        monkeypatch.setattr(corpus, name, 40_000)
    texts, held_out = (texts_and_topics(WORDS, count, count)[0] for count in (8000, 400))
    model = quick_model("mvcnn", random_channels=1, **SMALL)
    loss = model.pretrain(sorted(texts), validation=held_out, verbose=False)["val_loss"]
    by_guessing = np.log(model.recipe.pretrain_batch_size)
    assert loss < by_guessing - np.log(2)  # as if it had ruled two of the four topics out


def channel(words, seed):
    """Vectors in a space of its own, in which each topic has a direction."""
    random = np.random.default_rng(seed)
    meanings = random.normal(size=(*words.shape, 4))
    meanings += 5 * np.eye(4)[:, None]
    rotation, _ = np.linalg.qr(random.normal(size=(4, 4)))
    keyed = KeyedVectors(4)
    keyed.add_vectors(words.ravel().tolist(), meanings.reshape(-1, 4) @ rotation)
    return keyed


def test_mutual_learning_carries_words_into_the_channel_that_training_relied_on():
    channels = [channel(np.hstack([LABELLED, BRIDGE]), 3), channel(np.hstack([BRIDGE, UNSEEN]), 4)]
    with_it, without_it = (
        accuracy_on_unseen_words(
            quick_model("mvcnn", channels=channels, mutual_learning=mutual_learning, **SMALL)
        )
        for mutual_learning in (True, False)
    )
    assert with_it > 0.9
    assert without_it < 0.6
