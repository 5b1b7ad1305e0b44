import io
import re

import numpy as np
import pytest
import rich.console

import zoo
from mvcnn_tf import InputError
from tests.toy import TEXTS, fitted

REVIEWS = [
    "The plot was thin, but the acting is superb and I left the cinema smiling.",
    "What a tedious way to spend two hours on a Sunday afternoon with the family.",
    "My sister and I went on Friday and thought that it was a delightful comedy.",
    "The director has made a clumsy, lifeless picture about a town in the north.",
]


@pytest.fixture(scope="module")
def model():
    return zoo.build("mvcnn_plus", weights="sst2")


def test_spans_are_of_the_original_text(model):
    text = "İ  CANNOT say 🙂 &amp; it’s SOOOO dreadful, see https://example.org/x"
    why = model.explain(text)
    assert (why.label, why.words[0].text) == ("negative", "dreadful")
    assert why.probability == pytest.approx(model.predict_on_batch([text]).max(), abs=1e-5)
    assert all(text[span.start : span.end] == span.text for span in why.words + why.phrases)
    assert {"CANNOT", "&amp;", "SOOOO", "https://example.org/x"} <= {w.text for w in why.words}
    assert "dreadful" in why.phrases[0].text
    assert model.explain(text, "positive").words[-1].text == "dreadful"


def test_deleting_the_top_words_matters_far_more_than_deleting_others(model):
    def fall(why, words):
        kept = [c for at, c in enumerate(why.text) if not any(w.start <= at < w.end for w in words)]
        return (
            why.probability
            - model.predict_on_batch(["".join(kept)])[0, model.labels.index(why.label)]
        )

    random, explained = np.random.default_rng(0), model.explain(REVIEWS)
    top = np.mean([fall(why, why.words[:2]) for why in explained])
    others = [fall(why, random.choice(why.words, 2, replace=False)) for why in explained * 10]
    assert top > max(3 * np.mean(others), 0.1)


def test_empty_and_long_texts_are_explained(model):
    assert model.explain("").words == []
    why = model.explain("the man went to the shop . " * 30 + "dreadful " + "he came home . " * 9000)
    assert len(why.words) == 512
    assert model.explain(why.text, "negative").words[0].text == "dreadful"


def test_the_text_stays_text_in_a_notebook_and_a_terminal(model):
    why = model.explain("<script>alert(1)</script> [bold]superb\x1b[2J")
    assert set(re.findall(r"</?(\w+)", why._repr_html_())) == {"p", "b", "span"}
    screen = io.StringIO()
    rich.console.Console(file=screen, force_terminal=True, color_system="truecolor").print(why)
    assert "48;2;" in screen.getvalue()
    assert re.sub(r"\x1b\[[\d;]*m", "", screen.getvalue()) == why.text.replace("\x1b", " ") + "\n"


def test_a_filters_best_ngram_is_the_one_that_its_kernel_matches():
    model = fitted("max_tdnn", filter_size=2, filters=3, dim=64)
    vectors = model.word_vectors()
    unit = np.array([vectors.get_vector(word, norm=True) for word in ("warm", "plot")])
    model.embedding.set_channel(0, np.vstack([np.zeros((2, 64)), vectors.get_normed_vectors()]))
    model.encoder.layers[1].set_weights([np.repeat(unit[..., None], 3, 2), np.zeros(3)])
    found = model.top_ngrams([*TEXTS, ""], count=2)
    assert [(one.size, len(one.ngrams), next(iter(one.ngrams))) for one in found] == [
        (2, 2, "warm plot")
    ] * 3
    with pytest.raises(InputError, match="no convolution"):
        fitted().top_ngrams(TEXTS)
