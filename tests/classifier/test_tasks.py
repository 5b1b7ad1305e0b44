"""Multi-label data, weights, training on, resuming and cross-validation."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from mvcnn_runtime.scoring.reliability import calibration_error
from mvcnn_tf import InputError, load_model
from mvcnn_tf.evaluation import cross_validate, score_model
from mvcnn_tf.training import calibration, schedule
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.schedule import for_size
from tests.toy import LABELS, TEXTS, quick_model

TAGS = {"pay": "card", "ship": "parcel", "login": "password", "bug": "crash"}
SETS = [list(c) for n in (0, 1, 2) for c in itertools.combinations(TAGS, n)] * 20
TAGGED = [f"ticket {n} about {' and '.join(map(TAGS.get, tags))}" for n, tags in enumerate(SETS)]
SMALL = {"filters": 4, "projection": 8, "dim": 8, "ngram_buckets": 512, "linear_buckets": 4096}


@pytest.fixture(scope="module")
def tagger():
    model = quick_model("mvcnn_plus", **SMALL, min_steps=80)
    model.fit(TAGGED, SETS, verbose=0)
    return model


def test_lists_of_labels_give_a_multi_label_model(tagger, tmp_path):
    texts = ["about card and crash", "ticket about"]
    assert tagger.labels == sorted(TAGS)
    assert [sorted(tags) for tags in tagger.classify(texts)] == [["bug", "pay"], []]
    assert tagger.classify(texts, threshold=1.1) == [[], []]
    assert tagger.evaluate(TAGGED, SETS, verbose=0, return_dict=True)["accuracy"] == 1

    tagger.save(tmp_path / "tags.keras")
    loaded = load_model(tmp_path / "tags.keras")
    assert (loaded.threshold, loaded.classify(texts)) == (tagger.threshold, tagger.classify(texts))
    loaded.export(tmp_path / "1")
    served = tf.saved_model.load(tmp_path / "1").signatures["serving_default"](tf.constant(texts))
    assert served["selected"].numpy().tolist() == [[True, False, True, False], [False] * 4]


def test_precision_and_recall_at_k(tagger):
    scores = score_model(tagger, (["card and crash", "parcel"], [["pay", "bug"], ["ship", "new"]]))
    assert scores["precision_at_k"]["1"] == 1
    assert scores["precision_at_k"]["3"] == pytest.approx(3 / 6)
    assert scores["recall_at_k"]["3"] == pytest.approx(3 / 4)
    assert (scores["accuracy"], scores["micro_f1"]) == (0.5, pytest.approx(6 / 7))


def test_integer_lists_and_matrices_of_marks_are_multi_label_too():
    numbers = [[10 + list(TAGS).index(tag) for tag in tags] for tags in SETS]
    marks = np.array([[tag in tags for tag in TAGS] for tags in SETS], int)
    for labels, expected in ((numbers, [10]), (marks, [0])):
        model = quick_model(learning_rate=0.1)
        model.fit(TAGGED, labels, epochs=8, verbose=0)
        assert model.classify(["ticket 1 about card"]) == [expected]


def test_the_threshold_has_the_best_micro_f1():
    probabilities, targets = np.array([[0.3, 0.1], [0.25, 0.2]]), np.array([[1, 0], [1, 0]])
    assert calibration.fit_threshold(probabilities, targets) == 0.25


def test_calibration_trusts_the_better_path_and_makes_probabilities_honest():
    random = np.random.default_rng(0)
    truth = random.normal(size=(4000, 3)) * 2
    targets = (truth + random.gumbel(size=truth.shape)).argmax(1)
    paths, ones = np.stack([random.normal(size=truth.shape), 3 * truth], 2), np.ones(4000)
    mixture = calibration.fit_mixture(paths, np.ones(2), targets, ones)
    assert mixture[1] > 3 * mixture[0]

    def error(logits):
        chances = tf.nn.softmax(logits).numpy()
        return calibration_error(chances.max(1), chances.argmax(1) == targets)

    logits = paths @ mixture
    assert error(logits / calibration.fit_temperature(logits, targets, ones)) < 0.03
    assert error(logits) > 0.1


@pytest.mark.thorough
def test_training_on_adds_labels_and_a_class_that_is_absent_survives():
    def month(**words):
        rows = [(f"{word} number {n}", label) for label, word in words.items() for n in range(60)]
        return zip(*rows, strict=True)

    model = quick_model("mvcnn_plus", **SMALL, learning_rate=0.005, min_steps=60)
    model.fit(*month(pay="card", ship="parcel", bug="crash"), verbose=0)
    model.fit(*month(pay="card", login="password"), verbose=0)
    assert model.labels == ["bug", "pay", "ship", "login"]
    assert model.classify([f"{word} number 7" for word in TAGS.values()]) == list(TAGS)


def test_balanced_weights_lift_the_rare_class():
    model = quick_model()
    model.fit(["same"] * 100, ["a"] * 90 + ["b"] * 10, epochs=8, class_weight="balanced", verbose=0)
    assert_allclose(model.predict(["same"], verbose=0), [[0.5, 0.5]], atol=0.12)


@pytest.mark.thorough
def test_an_interrupted_fit_resumes_to_the_same_weights(tmp_path):
    def interrupt(epoch, logs):
        if epoch == 1:
            raise KeyboardInterrupt

    def fit(texts=TEXTS, **options):
        model = quick_model("mvcnn_plus", **SMALL)
        return model, model.fit(texts, LABELS, verbose=0, **options).history

    whole, history = fit()
    stop = keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path / "progress.npz", callbacks=[stop])
    with pytest.raises(InputError, match="data or the settings changed"):
        fit(["another film", *TEXTS[1:]], checkpoint=tmp_path / "progress.npz")
    seen = []
    watch = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, logs: seen.append(epoch))
    resumed, joined = fit(checkpoint=tmp_path / "progress.npz", callbacks=[watch])
    assert seen[0] == 1
    assert joined["loss"] == pytest.approx(history["loss"], rel=1e-3)
    assert_allclose(resumed.predict_on_batch(TEXTS), whole.predict_on_batch(TEXTS), atol=1e-4)


def test_odd_labels_get_a_notice_or_a_cause(caplog):
    with pytest.raises(InputError, match="look like ids"):
        quick_model().fit(TEXTS, range(len(TEXTS)))
    validation = (["a good film", "strange"], ["pos", "unseen"])
    texts, labels = [*TEXTS, "odd " * 9], [*LABELS, "lone"]
    quick_model(max_tokens=9).fit(texts, labels, validation_data=validation, epochs=1, verbose=0)
    for notice in ("only one example", "['unseen']", "limit of 9 tokens"):
        assert notice in caplog.text


def test_cross_validation_scores_each_text_once_and_keeps_repeats_together():
    trained = []

    def build():
        model = quick_model()
        fit = model.fit
        model.fit = lambda texts, *rest, **more: (trained.append(texts), fit(texts, *rest, **more))
        return model

    result = cross_validate(build, (TEXTS * 2, LABELS * 2), folds=2, epochs=3)
    assert sum(fold["examples"] for fold in result["folds"]) == 2 * len(TEXTS)
    assert set(trained[0]).isdisjoint(trained[1])
    assert result["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("examples", "size", "epochs"),
    [(200, 4, 25), (9000, 32, 6), (90_000, 60, 4), (1_440_000, 256, 1)],
)
def test_the_schedule_follows_the_datas_size(examples, size, epochs):
    recipe = Recipe(batch_size=32, max_epochs=4, min_steps=1500, max_steps=6000)
    assert schedule.automatic_batch_size(recipe, examples) == size
    assert schedule.automatic_epochs(recipe, -(-examples // size)) == epochs


def test_small_data_gets_fewer_updates_unless_it_has_many_classes():
    recipe = Recipe(min_steps=1500, steps_per_root_row=15)
    sizes = [(400, 2), (400, 5), (400, 20), (40_000, 2)]
    assert [for_size(recipe, *size).min_steps for size in sizes] == [300, 300, 600, 1500]
    assert for_size(Recipe(min_steps=1500), 400, 2).min_steps == 1500
