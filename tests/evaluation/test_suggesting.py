import numpy as np
import pytest

from mvcnn_tf import InputError
from mvcnn_tf.evaluation import suggesting
from mvcnn_tf.text import Tokenizer

ENDS = [a + b for a in "bcdfg" for b in "lmnpqrst"]
UNSURE = ("perhaps the parcel is late", "maybe my invoice was wrong", "possibly a login fault")


class Model:
    """It is unsure of the texts in `UNSURE`, and a little more so of the first."""

    tokenizer, threshold = Tokenizer(), 0.5

    def __init__(self, multi_label=False):
        self.multi_label = multi_label

    def predict(self, texts, verbose):
        first = [
            0.5 if x.startswith("per") else 0.6 if x.startswith(UNSURE) else 0.99 for x in texts
        ]
        return np.array([[p, 0 if self.multi_label else 1 - p] for p in first], np.float32)


def suggest(texts, count, excluded=(), model=None):
    rows = ((text, text) for text in texts)
    return suggesting.suggest(model or Model(), rows, count, lambda x: x == 1, excluded)


@pytest.mark.parametrize("multi_label", [False, True])
def test_the_picks_are_uncertain_and_unlike_each_other(multi_label):
    texts = [f"{start} {end}" for start in ("surely all is well", *UNSURE) for end in ENDS]
    assert {text[:-3] for text in suggest(texts, 3, model=Model(multi_label))} == set(UNSURE)


def test_no_text_is_picked_that_is_blank_or_excluded_and_none_twice():
    texts = ["", " ", "a b", "A  b", "b a", "held back", "a b"]
    assert sorted(suggest(texts, 10, ["Held back"])) == ["a b", "b a"]
    assert suggest([], 3) == []
    with pytest.raises(InputError, match="count"):
        suggest(texts, 0)


def test_a_long_stream_is_cut_to_a_shortlist_and_taken_in_parts(monkeypatch):
    monkeypatch.setattr(suggesting, "_TEXTS_AT_ONCE", 50)
    monkeypatch.setattr(suggesting, "_COMPARED_AT_ONCE", 20)
    texts = [f"{start} {end}" for end in ENDS for start in ("sure", "certain", *UNSURE[:2])] * 2
    picks = suggest(texts, 11)
    assert len(set(picks)) == 11 and all(pick.startswith(UNSURE) for pick in picks)
    assert suggest(texts[::-1], 11) == picks
