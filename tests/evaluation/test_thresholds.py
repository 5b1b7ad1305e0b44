"""The choice of a threshold and the familiarity of texts, on arrays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from mvcnn_runtime.abstention import Assessment, is_familiar
from mvcnn_runtime.labels import Labels
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.evaluation import coverage
from mvcnn_tf.evaluation.familiarity import Familiarity
from mvcnn_tf.evaluation.tuning import account, choose
from mvcnn_tf.text import Tokenizer
from tests.toy import TEXTS


def honest_model(random, count):
    """Each answer is right with the probability that it claims; 89% are."""
    confidence = 1 - 0.55 * random.random(count) ** 4
    return confidence.astype(np.float32), random.random(count) < confidence


def tokenized(texts):
    return tokenize(as_examples(texts), Tokenizer())


@pytest.mark.parametrize("count", [150, 1000])
def test_the_precision_holds_on_new_texts_in_nine_runs_of_ten(count):
    random = np.random.default_rng(0)
    new, _ = honest_model(random, 50_000)
    choices = [choose(*honest_model(random, count), 0.95) for _ in range(200)]
    held = [new[new >= x.point.threshold].mean() >= x.promised for x in choices]
    assert 0.88 <= np.mean(held) < 0.99
    assert np.mean([x.point.coverage for x in choices]) > 0.5


def test_the_curve_is_what_counting_at_each_threshold_gives():
    confidence, right = honest_model(np.random.default_rng(0), 300)
    confidence[:100], confidence[100:110] = confidence[:100].round(1), 0
    points = coverage.curve(confidence, right)
    assert len(points) == len(set(confidence)) - 1
    for point in points[::9]:
        answered = right[confidence >= np.float32(point.threshold)]
        test = stats.binomtest(answered.sum(), len(answered), alternative="greater")
        assert_allclose(
            point[1:], (len(answered) / 300, answered.mean(), test.proportion_ci(0.93).low)
        )
        assert_allclose(coverage.point_at(point.threshold, confidence, right), point)
    many = coverage.curve(*honest_model(np.random.default_rng(0), 9999))
    assert len(many) <= 1000
    assert many[-1].coverage == 1


def test_too_few_texts_are_told_the_precision_that_they_support():
    def all_right(count):
        return choose(np.ones(count, np.float32), np.ones(count, bool), 0.95)

    assert all_right(coverage.fewest_answers(0.95)).is_supported
    assert not all_right(coverage.fewest_answers(0.95) - 1).is_supported
    said = account(all_right(20), 20)
    assert "cannot support a precision of 0.95" in said and "they support is 0.87" in said
    hopeless = choose(np.ones(20, np.float32), np.zeros(20, bool), 0.95)
    assert (hopeless.promised, hopeless.point.coverage) == (0, 0)
    assert "no precision at all" in account(hopeless, 20)


@pytest.mark.parametrize(("typical", "given_up"), [(3.0, 0.1), (0.0, 0.3)])
def test_a_broad_domain_gives_up_more_of_its_own_texts(typical, given_up):
    familiarity = np.random.default_rng(0).normal(typical, 0.2, 1000)
    choice = choose(np.ones(1000, np.float32), np.ones(1000, bool), 0.95, familiarity)
    assert choice.point.coverage == pytest.approx(1 - given_up, abs=0.002)


def test_a_counted_text_scores_as_if_it_were_new():
    texts = [*TEXTS, "a plot of rare merit , a rare plot"]
    counted = Familiarity([tokenized(texts), tokenized(texts * 2)]).scores(tokenized(texts[-1:]))
    assert_allclose(
        counted, Familiarity([tokenized(TEXTS)]).scores(tokenized(texts[-1:])), atol=0.02
    )


def test_the_stored_points_decide_as_the_scores_do():
    texts = ["", "a warm warm story", "a cold winter", "where is my parcel", "what a film it was"]
    familiarity = Familiarity([tokenized(TEXTS)])
    scores = familiarity.scores(tokenized(texts))
    assert scores[[1, 4]].min() > scores[2] > scores[[0, 3]].max()
    for tokens, score in zip(Tokenizer().tokenize(texts), scores, strict=True):
        assert is_familiar(familiarity.points(score), tokens)
        assert not is_familiar(familiarity.points(score + 0.01), tokens)


def test_a_set_of_labels_is_as_sure_as_all_its_choices_together():
    assessment = Assessment(np.array([[0.9, 0.2], [0.6, 0.99], [0.01, 0.02]], np.float32))
    tags = Labels(["a", "b"], multi=True)
    assert_allclose(assessment.confidence(tags, 0.5), [0.72, 0.594, 0.9702], 1e-6)
    assert assessment.decisions(tags, 0.5, 0.7) == [["a"], None, []]
    assert assessment.decisions(tags, 0.5, 0.7, threshold=0.8) == [["a"], ["b"], []]
