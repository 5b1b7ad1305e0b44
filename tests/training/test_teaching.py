"""Unlabelled text and a teacher, on a made-up language in which they have to help."""

import contextlib
import logging
import random

import numpy as np
import pytest
import tensorflow as tf

import zoo
from mvcnn_runtime import InputError
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.split import held_out
from mvcnn_tf.training import fit
from mvcnn_tf.training.data import Rules
from mvcnn_tf.training.teaching import self_training
from tests.spying import Stopped, watch_training_data
from tests.toy import TINY_PLUS, quick_model

TOPICS = ("food", "sport", "trade")
_chance = random.Random(0)
WORDS = {t: ["".join(_chance.sample("bdfgklmnprst", 7)) for _ in range(60)] for t in TOPICS}


def topical(count, length, seed, words=60):
    """Texts of `length` words, each drawn from the first `words` of one topic."""
    chance = random.Random(seed)
    labels = [TOPICS[number % 3] for number in range(count)]
    return [" ".join(chance.sample(WORDS[topic][:words], length)) for topic in labels], labels


def unseen_words():
    """Questions that share no word with labelled texts of `words=10`."""
    return [w for t in TOPICS for w in WORDS[t][10:]], [t for t in TOPICS for _ in range(50)]


FEW = topical(18, 3, seed=1, words=10)


def accuracy(model):
    questions, answers = unseen_words()
    return np.mean([a == b for a, b in zip(model.classify(questions), answers, strict=True)])


@pytest.fixture
def tuned_on():
    """The texts of each fine-tuning of the `encoder`."""
    return []


@pytest.fixture
def encoder(monkeypatch, tuned_on):
    """Stands in for a transformer that knows each word's topic, or with "hf:noise" nothing."""
    asked = []

    class Encoder:
        def __init__(self, name, verbose):
            self.knows = name != "noise"

        def encode(self, texts):
            asked.extend(texts)
            counts = [[sum(w in WORDS[t] for w in text.split()) for t in TOPICS] for text in texts]
            noise = np.random.default_rng(0).normal(size=(len(texts), 8))
            return np.hstack([self.knows * np.array(counts), 0.1 * noise])

        def seconds_a_text(self, texts):
            return 0.1

        def tuned_logits(self, labelled, texts):
            """It takes each text for the topic after its true one."""
            tuned_on.append(list(labelled.texts))
            counts = [[sum(w in WORDS[t] for w in text.split()) for t in TOPICS] for text in texts]
            return np.roll(counts, 1, 1).astype(np.float32)

    monkeypatch.setattr(self_training, "SentenceEncoder", Encoder)
    return asked


@pytest.fixture
def lessons(monkeypatch):
    """The data that a student would be trained on. It is not trained."""
    return watch_training_data(monkeypatch, stop=True)


def teach(*data, model=None, **options):
    with contextlib.suppress(Stopped):
        (model or quick_model()).fit(*data, **{"epochs": 1, "verbose": 0} | options)


def test_a_model_teaches_itself_the_words_that_occur_beside_known_ones():
    alone, taught = quick_model(), quick_model()
    alone.fit(*FEW, verbose=0)
    taught.fit(*FEW, unlabelled=topical(300, 5, seed=2)[0], verbose=0)
    assert accuracy(alone) < 0.5
    assert accuracy(taught) > 0.7


def test_a_teacher_teaches_words_that_occur_beside_none(encoder):
    model = quick_model()
    model.fit(*FEW, unlabelled=unseen_words()[0], teacher="hf:topics", verbose=0)
    assert accuracy(model) > 0.9


def test_the_default_model_is_no_larger_for_being_taught(encoder, lessons):
    plain, taught = zoo.build("mvcnn_plus"), zoo.build("mvcnn_plus")
    teach(*FEW, model=plain)
    teach(*FEW, model=taught, unlabelled=unseen_words()[0], teacher="hf:topics")
    assert [w.shape for w in taught.weights] == [w.shape for w in plain.weights]


def test_several_labels_a_text_are_taught(encoder):
    def mixed(count, seed, words):
        chance = random.Random(seed)
        tags = [chance.sample(TOPICS, 1 + number % 2) for number in range(count)]
        texts = [[w for t in row for w in chance.sample(WORDS[t][words], 3)] for row in tags]
        return list(map(" ".join, texts)), tags

    model, unlabelled = quick_model(), mixed(300, 2, slice(10, None))[0]
    model.fit(*mixed(30, 1, slice(10)), unlabelled=unlabelled, teacher="hf:topics", verbose=0)
    questions, tags = mixed(100, 3, slice(10, None))
    answers = model.classify(questions)
    assert np.mean([set(a) == set(b) for a, b in zip(answers, tags, strict=True)]) > 0.8


@pytest.mark.parametrize(("teacher", "is_named"), [("hf:noise", True), ("hf:topics", False)])
def test_a_teacher_that_does_not_help_is_named_and_does_no_harm(
    encoder, lessons, caplog, teacher, is_named
):
    texts, labels = topical(150, 5, seed=2)
    with caplog.at_level(logging.WARNING):
        teach(*topical(45, 3, seed=1), unlabelled=texts, teacher=teacher)
    assert ("does not help" in caplog.text) == is_named
    guessed = lessons[0].targets[45:195].argmax(1)
    assert np.mean(np.array(TOPICS)[guessed] == labels) > 0.95


@pytest.mark.parametrize("how", ["given", "split", "automatic"])
def test_validation_and_excluded_texts_are_kept_out(encoder, lessons, monkeypatch, how):
    monkeypatch.setattr(fit, "Rules", lambda: Rules(enough_to_spare=90))
    texts, labels = topical(90, 3, seed=1)
    if how == "given":
        held = topical(9, 2, seed=3)
        options, held = {"validation_data": held}, held[0]
    elif how == "split":
        options, held = {"validation_split": 0.2}, texts[72:]
    else:
        options, held = {"keep_best": True}, np.array(texts)[held_out(as_examples(texts, labels))]
    test = WORDS["food"]  # Single words, which variants would be too.
    unlabelled = [
        *topical(30, 4, seed=2)[0],
        *(f" {text.upper()} [Ticket #12345]" for text in [*held, *test]),
    ]
    teach(texts, labels, unlabelled=unlabelled, teacher="hf:topics", exclude=test, **options)
    trained = list(map(" ".join, lessons[0].train.sentences()))
    assert len(lessons[0].validation) == len(held) > 0
    assert [*trained, *TOPICS] == encoder
    assert set(unlabelled[:30]) <= set(trained)
    assert not set(trained) & {*held, *test}


def test_few_labels_are_all_trained_on_in_step_with_their_texts_and_weights(encoder, lessons):
    weights = [1 + TOPICS.index(label) for label in FEW[1]]
    rows = tf.data.Dataset.from_tensor_slices((*FEW, weights)).shuffle(18, seed=0).batch(4)
    teach(rows, teacher="hf:topics")
    data, truth = lessons[0], dict(zip(*FEW, strict=True))
    columns = [TOPICS.index(truth[" ".join(words)]) for words in data.train[:18].sentences()]
    assert (data.targets[:18] == np.eye(3)[columns]).all()
    assert data.train.weights[:18].tolist() == [1 + column for column in columns]
    assert (data.validation, data.batch_size) == (None, 4)
    assert len(data.train) > 50  # with no unlabelled text, the teacher labels variants


def test_a_class_without_examples_or_a_name_is_not_guessed(lessons):
    model = quick_model(labels=["T17", *TOPICS])
    teach(*FEW, model=model, unlabelled=topical(30, 4, seed=2)[0])
    assert not lessons[0].targets[:, 0].any()
    np.testing.assert_allclose(lessons[0].targets.sum(1), 1, atol=1e-5)


@pytest.mark.parametrize("name", zoo.list_models())
def test_every_model_has_a_view_of_awkward_texts(lessons, name):
    model = quick_model(name, **TINY_PLUS if name == "mvcnn_plus" else {})
    teach(["", "a"], ["x", "y"], model=model, unlabelled=["词", "🙂", "a a", "?"])
    assert np.isfinite(lessons[0].targets).all()


def test_with_nothing_new_to_learn_from_it_says_so_and_fits(lessons, caplog):
    teach(*FEW, unlabelled=["", *FEW[0]])
    assert "no unlabelled texts" in caplog.text
    assert len(lessons[0].train) == 18


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"teacher": "all-MiniLM-L6-v2"}, "hf:REPO"),
        ({"unlabelled": "texts.txt"}, "list of texts"),
        ({"unlabelled": ["a", None]}, "not a string"),
        ({"unlabelled": ["a"], "class_weight": {"fod": 2}}, "food"),
    ],
)
def test_a_mistake_is_refused_before_the_model_changes(options, message):
    model = quick_model()
    with pytest.raises(InputError, match=message):
        teach(*FEW, model=model, **options)
    assert model.labels == []


def test_the_folds_take_only_a_part_of_a_large_pool(monkeypatch):
    monkeypatch.setattr(self_training, "_MOST_UNLABELLED_IN_A_FOLD", 50)
    seen, model = watch_training_data(monkeypatch), quick_model()
    model.fit(*FEW, unlabelled=topical(200, 5, seed=2)[0], folds=2, epochs=1, verbose=0)
    assert [len(data.train) for data in seen] == [218, 59, 59]


def test_enough_labels_tune_the_teacher_after_a_notice_and_never_on_a_folds_own(
    encoder, tuned_on, monkeypatch, capsys
):
    seen, (texts, labels) = watch_training_data(monkeypatch), topical(60, 4, seed=1)
    more, truth = topical(120, 5, seed=2)
    options = {"unlabelled": more, "teacher": "hf:topics", "epochs": 1}
    quick_model().fit(texts, labels, verbose=0, **options)
    assert not tuned_on

    monkeypatch.setattr(self_training, "_FEWEST_LABELS_TO_TUNE", 20)
    folds = np.arange(60) // 30
    quick_model().fit(texts, labels, folds=folds, verbose=2, **options)
    assert "fine-tune the teacher. That takes about " in capsys.readouterr().err
    assert list(map(set, tuned_on)) == [set(texts), set(texts[30:]), set(texts[:30])]
    columns = np.array([TOPICS.index(label) for label in truth])
    frozen, tuned = (np.mean(x.targets[60:180].argmax(1) == columns) for x in seen[:2])
    assert frozen > 0.95 and tuned < 0.8
