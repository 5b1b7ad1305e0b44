"""A new model reads a long text whole, and says so when a text is past its limit."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import mvcnn_runtime
import zoo
from mvcnn_tf.datasets.batches import MOST_PADDED_TOKENS, Batches
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.text import Tokenizer
from mvcnn_tf.text.vocabulary import Vocabulary
from mvcnn_tf.text.word_list import WordList
from tests.toy import TINY_PLUS, quick_model

FILLER = ["the", "order", "came", "on", "a", "day", "with", "some", "rain", "."]
VERDICTS = {"pos": "it was superb", "neg": "it was dreadful"}


def reviews(count, before, after=0, seed=0):
    """Returns texts in which only one sentence, after `before` tokens, tells the label."""
    random = np.random.default_rng(seed)
    labels = list(VERDICTS) * (count // 2)
    texts = [
        " ".join([*random.choice(FILLER, before), VERDICTS[label], *random.choice(FILLER, after)])
        for label in labels
    ]
    return texts, labels


@pytest.fixture(scope="module")
def model():
    model = quick_model("mvcnn_plus", **TINY_PLUS)
    model.fit(*reviews(32, before=600, after=100), epochs=8, verbose=0)
    return model


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    return model.export(tmp_path_factory.mktemp("export"), "runtime")


@pytest.mark.parametrize(("before", "after"), [(600, 100), (4090, 4090), (20_000, 50)])
def test_a_late_sentence_decides_in_every_way_of_answering(model, exported, before, after):
    texts, labels = reviews(4, before, after, seed=1)
    texts, labels = ["it was superb", *texts], ["pos", *labels]
    assert model.classify(texts) == labels
    expected = model.predict(texts, verbose=0)
    assert_allclose(mvcnn_runtime.load(exported).predict(texts), expected, atol=1e-4)
    assert_allclose(model(tf.constant(texts)), expected, atol=1e-4)


def test_an_explanation_finds_a_late_word_and_no_phrase_spans_the_cut(model):
    text = "the day . " * 4000 + "dreadful" + " the day ." * 1365
    why = model.explain(text)
    assert len(why.words) == 8192
    assert (why.words[0].text, why.words[0].start) == ("dreadful", 40_000)
    assert why.phrases and all(len(phrase.text) < 30 for phrase in why.phrases)


def test_the_first_text_past_the_limit_brings_one_notice(tmp_path, caplog):
    def notices():
        found = [record.message for record in caplog.records if "limit of 6" in record.message]
        caplog.clear()
        return found

    model = quick_model(max_tokens=6)
    model.fit(*reviews(4, before=5), epochs=1, verbose=0)
    (notice,) = notices()
    assert "4 texts" in notice and "start and end" in notice
    for answerer in (model, mvcnn_runtime.load(model.export(tmp_path, "runtime"))):
        answerer.classify(["a b c d e f", ""])
        assert notices() == []
        for _ in range(2):
            answerer.classify(["a", "a b c d e f g", "a b c d e f g h"])
        (notice,) = notices()
        assert "start and end" in notice


def test_only_the_general_weights_give_the_new_limit():
    assert zoo.build("mvcnn_plus").tokenizer.max_tokens == 8192
    assert zoo.build("mvcnn_plus", weights="trec").tokenizer.max_tokens == 512


def test_a_few_long_texts_do_not_pad_a_whole_batch():
    lengths = np.array([5, 9, 8192, 7, 3000, 600] + [20] * 90 + [8192] * 5)
    examples = tokenize(as_examples(["w " * length for length in lengths]), Tokenizer())
    word_list = functools.partial(WordList, vocabulary=Vocabulary(["w"]), spelled=False)
    batches = Batches(examples, word_list, np.arange(len(lengths)), batch_size=50)
    assert batches.steps == 4
    for epoch in (batches.first_epoch(0), batches.by_length(), batches.in_order()):
        drawn = list(epoch)
        assert max(tf.size(words.places) for words, _, _ in drawn) <= MOST_PADDED_TOKENS
        assert sorted(np.concatenate([rows for _, rows, _ in drawn])) == list(range(len(lengths)))
