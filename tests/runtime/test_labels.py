import numpy as np
import pytest

from mvcnn_runtime import InputError
from mvcnn_runtime.labels import Labels

PROBABILITIES = np.array([[0.2, 0.7, 0.4], [0.5, 0.1, 0.6]], np.float32)


@pytest.mark.parametrize(("threshold", "expected"), [(None, [2, 3]), (0.65, [2, None])])
def test_one_label_is_the_most_probable_or_none(threshold, expected):
    assert Labels([1, 2, 3]).decide(PROBABILITIES, threshold) == expected


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [
        (None, [[2], [3, 1]]),
        (np.float32(0.4), [[2, 3], [3, 1]]),
        ({1: 0.1, "3": 0.9}, [[2, 1], [1]]),
        ({}, [[2], [3, 1]]),
    ],
)
def test_several_labels_are_those_that_reach_their_threshold(threshold, expected):
    assert Labels([1, 2, 3], multi=True).decide(PROBABILITIES, threshold) == expected


@pytest.mark.parametrize("threshold", ["0.5", float("nan"), [0.1, 0.2, 0.3], {1: None}])
def test_a_threshold_that_is_no_number_is_refused(threshold):
    with pytest.raises(InputError, match="is a number"):
        Labels([1, 2, 3], multi=True).decide(PROBABILITIES, threshold)
