"""The window language model on a made-up language, in which it must help."""

import dataclasses

import numpy as np
import pytest

import zoo
from mvcnn_tf import InputError

TOPICS, WORDS_A_TOPIC, LABELLED_WORDS = 4, 20, 5
SMALL = {"filter_sizes": (3,), "filters": (4,), "hidden_size": 32, "pretrain_batch_size": 64}


def sentences(count, seed, words=range(WORDS_A_TOPIC), prefix="t"):
    """Each takes its words from one topic, its label. All words are equally frequent."""
    random = np.random.default_rng(seed)
    topics = random.integers(TOPICS, size=count).tolist()
    texts = [" ".join(f"{prefix}{t}w{n}" for n in random.choice(words, 5)) for t in topics]
    return texts, topics


def table(model):
    return model.embedding.get_channel(0)[2:]


def size(vectors):
    return np.sqrt(np.square(vectors).mean())


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    model = zoo.build("dcnn_lm", weights=None, seed=0, **SMALL)
    corpus, held_out = sentences(6000, seed=0)[0], sentences(300, seed=1)[0]
    metrics = model.pretrain(corpus, validation=held_out, verbose=False)
    path = tmp_path_factory.mktemp("language_model") / "model.keras"
    model.save(path)
    return path, metrics


def test_it_tells_true_windows_by_their_context_in_text_that_it_never_saw(pretrained):
    # Frequency gives 50%. A quarter of the corrupting words fit their topic, so the best is 87.5%.
    assert pretrained[1]["val_accuracy"] > 0.7


def test_a_classifier_then_knows_words_that_no_labelled_text_had(pretrained):
    labelled = sentences(80, seed=2, words=range(LABELLED_WORDS))
    unseen = sentences(400, seed=3, words=range(LABELLED_WORDS, WORDS_A_TOPIC))
    accuracy = {}
    for start, weights in {"pretrained": pretrained[0], "random": None}.items():
        model = zoo.build("dcnn_lm", weights=weights, seed=0, **SMALL)
        model.fit(*labelled, epochs=10, batch_size=8, verbose=0)
        assert model.classify(labelled[0]) == labelled[1]
        accuracy[start] = np.mean(np.equal(model.classify(unseen[0]), unseen[1]))
    assert accuracy["pretrained"] > 0.8
    assert accuracy["random"] < 0.4


def test_more_pretraining_moves_trained_vectors_slowly_unless_the_words_are_new(pretrained):
    def movement(corpus, **options):
        model = zoo.build("dcnn_lm", weights=pretrained[0], seed=0, **options)
        before = table(model)
        model.pretrain(corpus, steps=1, verbose=False)
        return np.abs(table(model)[: len(before)] - before).max()

    # Adam's first step is as long as its rate.
    recipe = zoo.build("dcnn_lm", weights=None).recipe
    known, new = sentences(20, seed=4)[0], sentences(20, seed=4, prefix="x")[0]
    rate = recipe.pretrain_learning_rate
    assert movement(known) == pytest.approx(rate * recipe.pretrain_vector_share, rel=0.05)
    assert movement(known + new) == pytest.approx(rate / 2, rel=0.05)


@pytest.mark.parametrize("matches", [True, False])
def test_new_words_start_at_the_scale_of_the_old(pretrained, matches):
    model = zoo.build("dcnn_lm", weights=pretrained[0], match_vector_scale=matches, seed=0)
    old = table(model)
    model.fit(*sentences(100, seed=5, prefix="x"), epochs=0, verbose=0)
    usual = model.recipe.vector_range / np.sqrt(3)
    assert size(old) > 1.5 * usual
    assert size(table(model)[len(old) :]) == pytest.approx(size(old) if matches else usual, rel=0.1)


def test_the_papers_recipe_keeps_the_papers_objective():
    paper = zoo.build("dcnn_lm", weights=None, recipe="paper").recipe
    assert (paper.window_noise, paper.window_subsampling, paper.window_dropout) == ("even", 0, 0.5)
    with pytest.raises(InputError, match="Did you mean 'frequency'"):
        dataclasses.replace(paper, window_noise="frequent")
