"""The kernel tells familiar texts as the plain Python does."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mvcnn_runtime import Model
from mvcnn_runtime.abstention import is_familiar
from mvcnn_runtime.model_file import Contents
from mvcnn_runtime.tokenizer import tokenize
from tests.runtime.kernel import networks

TEXTS = networks.texts([*range(30)] * 20)


@pytest.mark.parametrize(("build", "buckets"), [(networks.plus, 64), (networks.bag, 2)])
def test_it_adds_up_the_same_points_and_keeps_the_probabilities(build, buckets):
    plain = build().contents
    points = np.random.default_rng(0).integers(1, 2**15, (2, buckets // 2)).astype(np.int16)
    points = np.concatenate([points, -points], 1)
    description = plain.description | {"abstention": [{"kind": "abstain", "below": 0.1}]}
    model = Model(Contents(description, plain.arrays | {"abstention.0.familiarity": points}), 3)

    probabilities, familiar = model.assess(TEXTS)
    assert familiar.tolist() == [is_familiar(points, tokenize(x, model.max_tokens)) for x in TEXTS]
    assert 0 < familiar.sum() < len(TEXTS)
    assert_array_equal(probabilities, Model(plain, 3).predict(TEXTS))
    model.abstain_below = None
    assert None not in model.classify(TEXTS)
