import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from mvcnn_tf import InputError
from mvcnn_tf.training.pretraining import matching
from tests.toy import LABELS, TEXTS, TINY_PLUS, quick_model

# For each text, the lengths of its sentences.
SHAPES = st.lists(st.lists(st.integers(0, 4) | st.integers(0, 150), max_size=6), max_size=5)


@given(SHAPES)
def test_the_parts_cover_each_text_and_a_context_is_the_words_around_its_part(shape):
    lengths = np.array([length for text in shape for length in text], np.int64)
    texts = np.repeat(np.arange(len(shape)), [len(text) for text in shape]).astype(np.int64)
    text_of = np.repeat(texts, lengths)
    parts = matching.cut_into_parts(lengths, texts, np.random.default_rng(0))
    spans = [range(start, end) for start, end in zip(parts.starts, parts.ends, strict=True)]
    usable = [place for place, text in enumerate(text_of) if sum(shape[text]) > 1]
    assert [place for span in spans for place in span] == usable
    if not spans:
        return

    rows = np.arange(len(text_of)) * (np.arange(len(text_of)) % 3 > 0)  # a third is left out
    contexts = matching.Contexts(parts, rows).of(np.arange(len(spans)))
    for span, context in zip(spans, contexts, strict=True):
        (text,) = set(text_of[span])
        assert len(span) < sum(shape[text]) and len(span) <= 61
        near = range(span.start - 200, span.stop + 200)
        around = [n for n in np.flatnonzero(text_of == text) if n in near and n not in span]
        assert context[context > 0].tolist() == [rows[n] for n in around if rows[n]]


def test_the_parts_of_one_text_are_not_told_apart():
    model = quick_model(objective="matching")
    assert model.pretrain([" . ".join(TEXTS[:20])], verbose=False)["loss"] == 0


def test_a_corpus_of_single_words_is_refused():
    with pytest.raises(InputError, match="no text that is long enough"):
        quick_model(objective="matching").pretrain(["good", "bad", "film"], verbose=False)


def test_a_fit_pretrains_on_its_own_texts_whatever_their_labels():
    def vectors(labels):
        model = quick_model("mvcnn_plus", pretrain_epochs=1, **TINY_PLUS)
        model.fit(TEXTS, labels, epochs=0, verbose=0)
        return model.encode(TEXTS[:4])

    np.testing.assert_allclose(vectors(LABELS), vectors(sorted(LABELS)), atol=1e-6)


@pytest.mark.thorough
def test_mvcnn_plus_pretrains_the_word_pieces_of_a_language_that_its_table_lacks():
    greek = ["καλή ταινία για όλους", "βαρετό έργο χωρίς πλοκή"] * 10
    model = zoo.build("mvcnn_plus", seed=0, filters=4, projection=8)
    model.pretrain(greek, steps=1, verbose=False)
    before = model.network.input_stage.pieces.kernel.numpy()
    model.pretrain(greek, steps=1, verbose=False)
    assert not np.allclose(model.network.input_stage.pieces.kernel.numpy(), before)


def test_the_shipped_encoder_of_mvcnn_plus_moves_only_a_little_at_any_rate():
    def weights():
        return np.concatenate([x.ravel() for x in model.network.encoder_weights().values()])

    model = zoo.build("mvcnn_plus", seed=0, pretrain_learning_rate=0.1)
    before = weights()
    model.pretrain(TEXTS, verbose=False)
    change = np.linalg.norm(weights() - before) / np.linalg.norm(before)
    assert change == pytest.approx(model.recipe.pretrain_max_change, rel=0.01)
