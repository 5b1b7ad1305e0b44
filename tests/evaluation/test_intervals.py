import numpy as np
import pytest
from scipy import stats

from mvcnn_runtime.scoring.answers import Answers
from mvcnn_runtime.scoring.intervals import wilson
from mvcnn_runtime.scoring.scores import score
from mvcnn_runtime.spool import TextSpool


@pytest.mark.parametrize(("right", "rows"), [(0, 5), (12, 12), (41, 64), (900, 1000)])
def test_wilsons_interval_is_scipys(right, rows):
    expected = stats.binomtest(right, rows).proportion_ci(method="wilson")
    assert wilson(right / rows, rows) == pytest.approx(list(expected), abs=1e-4)


def test_the_intervals_hold_the_true_scores_when_a_class_is_rare():
    random = np.random.default_rng(0)

    def sample(rows):
        truth = random.choice(3, rows, p=[0.8, 0.15, 0.05])
        guesses = np.where(random.random(rows) < 0.8, truth, random.choice(3, rows))
        return score(*([(str(x),) for x in column] for column in (truth, guesses)))

    true, samples = sample(20_000), [sample(200) for _ in range(100)]
    for name in ("accuracy", "macro_f1"):
        lows, highs = np.array([scores[f"{name}_interval"] for scores in samples]).T
        assert ((lows <= true[name]) & (true[name] <= highs)).mean() >= 0.9
        assert (highs - lows).mean() < 5 * np.std([scores[name] for scores in samples])


def test_out_of_fold_a_class_of_one_row_does_not_cap_the_interval():
    """No fold can answer such a row rightly, but the model that is kept has seen it."""
    common = [(name,) for name in "abcdefghijkl" for _ in range(20)]
    truth, predicted = [*common, ("x",), ("y",), ("z",)], [*common, *[("a",)] * 3]
    texts = TextSpool()
    texts.extend(f"text {row}" for row in range(len(truth)))
    folds = np.arange(len(truth)) % 5
    answers = Answers(texts, truth, predicted, np.zeros((len(truth), 0)), (), False, folds)

    scores = answers.scores_of(predicted)
    assert scores["macro_f1"] < 0.8
    assert scores["macro_f1_interval"][1] > 0.95
    assert score(truth, predicted)["macro_f1_interval"][1] < 0.9
