"""The arithmetic behind the guessed labels."""

import itertools
import sys

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.training.teaching import labelling, progress, tfidf
from mvcnn_tf.training.teaching.regression import (
    INTERCEPT,
    PENALTY,
    LabelledRows,
    leave_one_out,
    ridge_scores,
    similarities,
    weight_factors,
)
from mvcnn_tf.training.teaching.views import View, dense_view, spelling_views

NO_VARIANTS = np.zeros(0, int)


def clusters(sizes, spread, labelled=8):
    """A view of noisy clusters, its labelled rows, its other rows, and the classes of those."""
    random = np.random.default_rng(0)
    first = np.repeat(np.arange(len(sizes)), labelled)
    classes = np.append(first, random.permutation(np.repeat(np.arange(len(sizes)), sizes)))
    vectors = np.eye(60)[classes] + spread * random.normal(size=(len(classes), 60))
    targets = np.eye(len(sizes), dtype=np.float32)[first]
    known = LabelledRows(np.arange(len(first)), targets, np.ones(len(first)), multi_label=False)
    return dense_view(vectors, 3), known, np.arange(len(first), len(classes)), classes[len(first) :]


def spread(view, known, rows, variants=NO_VARIANTS, progress=lambda texts: None):
    no_names = np.zeros((len(view.vectors), known.targets.shape[1]), np.float32)
    start = labelling.start_from_labels([view], known, no_names, rows)
    return labelling.spread([view], known, start, rows, variants, progress)


def test_ridge_on_views_is_ridge_on_their_joined_vectors():
    random = np.random.default_rng(0)
    dense, thin = random.normal(size=(20, 4)), sparse.random_array((20, 9), density=0.4, rng=0)
    rows, targets, weights = np.arange(3, 15), random.random((12, 3)), random.random(12) + 0.5
    joined = np.hstack([2 * dense, 0.5 * thin.toarray(), np.full((20, 1), INTERCEPT**0.5)])
    weighted = joined[rows].T * weights
    slopes = np.linalg.solve(
        weighted @ joined[rows] + PENALTY * np.eye(14), weighted @ (targets - targets.mean(0))
    )
    views = [View(dense, 4), View(thin.tocsr(), 0.25)]
    np.testing.assert_allclose(
        ridge_scores(views, rows, targets, weights), joined @ slopes, atol=5e-3
    )
    alike = similarities(views, rows) + INTERCEPT
    np.testing.assert_allclose(alike, joined[rows] @ joined[rows].T, atol=1e-4)


def test_leaving_each_out_is_a_regression_without_that_row():
    random = np.random.default_rng(0)
    vectors, targets = random.normal(size=(7, 3)), random.normal(size=7)
    scores = leave_one_out(vectors @ vectors.T, 2) @ targets
    vectors = np.hstack([vectors, np.full((7, 1), INTERCEPT**0.5)])
    for row, score in enumerate(scores):
        others, theirs = np.delete(vectors, row, 0), np.delete(targets, row)
        slopes = np.linalg.solve(others.T @ others + 2 * np.eye(4), others.T @ theirs)
        assert score == pytest.approx(vectors[row] @ slopes, abs=1e-5)


def test_the_rounds_correct_the_first_guesses_and_their_probabilities_are_honest():
    view, known, rows, classes = clusters([150] * 4, spread=0.4)
    first = ridge_scores([view], known.rows, known.targets, known.weights)[rows]
    guesses = spread(view, known, rows)
    accuracy = np.mean(guesses.logits.argmax(1) == classes)
    assert accuracy > np.mean(first.argmax(1) == classes) + 0.03
    sureness = special.softmax(guesses.logits / guesses.temperature, 1).max(1).mean()
    assert sureness == pytest.approx(accuracy, abs=0.15)


def test_classes_with_as_many_labels_are_not_taken_to_be_as_frequent():
    view, known, rows, classes = clusters([300, 40, 10, 10], spread=0.2)
    guessed = spread(view, known, rows).logits.argmax(1)
    assert np.mean(guessed == classes) > 0.9


def test_many_texts_are_compared_only_in_blocks_and_variants_not_at_all(monkeypatch):
    view, known, rows, classes = clusters([150] * 2, spread=0.2)
    sizes = []
    monkeypatch.setattr(labelling, "_BLOCK", 100)
    monkeypatch.setattr(
        labelling, "similarities", lambda v, rows: sizes.append(len(rows)) or similarities(v, rows)
    )
    done = []
    guessed = spread(view, known, rows[:200], rows[200:], done.append).logits.argmax(1)
    assert done == [100, 100, 100]
    assert sizes == [16, 116, 116]
    assert np.mean(guessed == classes) > 0.95


def test_a_view_that_misleads_loses_weight_and_one_that_helps_does_not():
    view, known, *_ = clusters([10] * 4, spread=0.3, labelled=16)
    noise = dense_view(np.random.default_rng(1).normal(size=(104, 20)), 3)
    of_view, of_noise = weight_factors([view, noise], known)
    assert of_noise < 0.3 < 1 < of_view


def tokenized(texts):
    sentences = [text.split() for text in texts]
    words, tokens = np.unique([word for words in sentences for word in words], return_inverse=True)
    lengths = np.array([len(words) for words in sentences])
    ones = np.ones(len(texts))
    return Tokenized(words.tolist(), tokens, lengths.cumsum() - lengths, lengths, ones, ones)


def test_rare_and_common_features_both_count_towards_a_similarity():
    rare = sparse.random_array((200, 300), density=0.01, rng=0)
    vectors = sparse.hstack([rare, sparse.random_array((200, 5), density=0.5, rng=1)], "csr")
    found = similarities([View(vectors, 2)], np.arange(200))
    np.testing.assert_allclose(found, 2 * (vectors @ vectors.T).toarray(), atol=1e-5)


def test_tfidf_made_in_parts_is_scikit_learns_on_the_features_that_real_texts_share(monkeypatch):
    monkeypatch.setattr(tfidf, "_ROWS_AT_ONCE", 3)
    real = ["late late parcel", "", "my late parcel", "parcels my", "late bill my", "late", "bill"]
    texts = [*real, "my bills", "my bills late parcel"]
    kinds = (
        {"analyzer": lambda text: [*text.split(), *map(str, itertools.pairwise(text.split()))]},
        {"analyzer": "char_wb", "ngram_range": (2, 5)},
    )
    fitted = (TfidfVectorizer(min_df=2, sublinear_tf=True, **kind).fit(real) for kind in kinds)
    wanted = normalize(sparse.hstack([vectorizer.transform(texts) for vectorizer in fitted]))
    matrix = tfidf.TfIdf(tokenized(texts), len(real))
    assert matrix.shape == wanted.shape
    cosines = matrix @ matrix[np.arange(len(texts))].T.toarray()
    np.testing.assert_allclose(cosines, (wanted @ wanted.T).toarray(), atol=1e-6)


@pytest.mark.parametrize("texts", [["", "", ""], ["a", "b", "c"], ["a b", "", "a b"]])
def test_texts_that_share_little_or_nothing_still_have_views(texts):
    views = spelling_views(tokenized(texts), len(texts))
    assert np.isfinite(similarities(views, np.arange(len(texts)))).all()


@pytest.mark.parametrize(("verbose", "in_terminal"), [(False, True), (True, False), (True, True)])
def test_the_bar_moves_often_only_in_a_terminal(monkeypatch, capsys, verbose, in_terminal):
    seconds = itertools.count()
    monkeypatch.setattr("tqdm.std.time", lambda: next(seconds))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: in_terminal)
    with progress.progress_bar("Labelling", 5, verbose) as bar:
        for _ in range(5):
            bar.update()
    shown = capsys.readouterr().err
    assert ("5/5" in shown, "3/5" in shown) == (verbose, verbose and in_terminal)
