"""Training on keeps the threshold's promise, and asks what became of the old classes."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mvcnn_runtime
import zoo
from mvcnn_runtime.label_map import LabelMap
from mvcnn_tf import InputError, load_model
from tests.runs.desk import TINY, TOPICS, tickets, train, write

OFF_TOPIC = ["what a lovely morning it is"]
NEW_TEXTS = [text for text, _ in tickets(40, seed=99)]
RENAMED = {"billing": "money", "refund": "money", "login": "account", "delivery": "delivery"}
FLAGS = ["--model", "nbow", "--epochs", 3]
FLAGS += [f"--set={name}={TINY[name]}" for name in ("dim", "min_steps", "learning_rate")]


def renamed(rows):
    return [(text, RENAMED[label]) for text, label in rows]


def test_the_wanted_precision_is_inherited_and_tuned_for_again(tuned, tmp_path):
    run = train(tmp_path, tickets(120, seed=1), weights=tuned.folder)
    assert (run.metrics["wanted_precision"], run.metrics["assured_precision"]) == (0.9, 0.9)
    assert run.model.abstain_below != tuned.model.abstain_below
    assert mvcnn_runtime.load(run.folder).classify(OFF_TOPIC) == [None]


@pytest.mark.thorough
def test_with_too_few_new_rows_the_old_threshold_stays(tuned, tmp_path, caplog):
    run = train(tmp_path, [*tickets(120), *tickets(12, seed=1)], weights=tuned.folder)
    assert run.model.abstain_below == tuned.model.abstain_below
    assert not run.fell_short and "keeps its threshold" in caplog.text
    assert run.model.classify(OFF_TOPIC) == [None] and any(run.model.classify(NEW_TEXTS))


def test_so_it_is_with_a_later_fit(tuned):
    model = load_model(tuned.folder)
    calibration = model.network.head.calibration.get_weights()
    model.fit(*zip(*tickets(40, seed=1), strict=True), epochs=1, verbose=0)
    assert model.abstain_below == tuned.model.abstain_below
    assert model.network.head.calibration.get_weights() == calibration
    history = model.fit(*zip(*tickets(600, seed=2), strict=True), verbose=0)
    assert history.tuning.status == "tuned"
    assert model.abstain_below != tuned.model.abstain_below
    assert model.classify(OFF_TOPIC) == [None]


def test_a_run_of_the_last_release_hands_on_its_precision():
    assert load_model(Path(__file__).parents[1] / "fixtures/40d1bf7/tuned").goal.precision == 0.8


@pytest.mark.thorough
@pytest.mark.parametrize("count", [60, 1200])
def test_a_precision_that_the_data_cannot_support_is_never_lowered(tmp_path, mvcnn, count):
    data, out = write(tmp_path / "data.csv", tickets(count, noise=0.1)), tmp_path / "run"
    command = ["train", data, "--out", out, *FLAGS]
    said = mvcnn(*command, "--precision", 0.995, status=3)
    metrics = json.loads((out / "metrics.json").read_text())
    supported = metrics["supported_precision"]
    assert f"--resume --precision {supported}" in said and 0.5 < supported < 0.995
    assert metrics["assured_precision"] is None
    for model in (mvcnn_runtime.load(out), before := load_model(out)):
        assert model.classify(NEW_TEXTS) == [None] * 40

    mvcnn(*command, "--resume", "--precision", supported)
    after = json.loads((out / "metrics.json").read_text())
    assert after["assured_precision"] == supported
    assert after["validation"]["accuracy"] == metrics["validation"]["accuracy"]
    light = mvcnn_runtime.load(out)
    assert sum(map(bool, light.classify(NEW_TEXTS))) > 5
    np.testing.assert_allclose(light.predict(NEW_TEXTS), before.predict(NEW_TEXTS), atol=1e-4)


def test_nor_is_it_lowered_in_python(tuned, caplog):
    model = load_model(tuned.folder)
    model.tune_threshold(*zip(*tickets(20, seed=4), strict=True), precision=0.99)
    assert model.classify(NEW_TEXTS) == [None] * 40
    assert "cannot support a precision of 0.99" in caplog.text


@pytest.mark.thorough
def test_renamed_classes_have_to_be_mapped(tuned, tmp_path, mvcnn):
    rows, test = renamed(tickets(120, seed=1)), write(tmp_path / "test.csv", tickets(40, seed=2))
    with pytest.raises(InputError, match="--label-map=billing= --label-map=login="):
        train(tmp_path, rows, weights=tuned.folder)
    run = train(tmp_path, rows, weights=tuned.folder, label_map=RENAMED, test=test)
    assert run.model.labels == ["money", "delivery", "account"]
    assert run.metrics["test"]["accuracy"] == run.metrics["previous"]["test"]["accuracy"] == 1

    flags = ["--label-map=billing=money", "--label-map=refund=money", "--label-map=login="]
    scores = json.loads(mvcnn("evaluate", tuned.folder, test, "--json", *flags))
    assert (scores["accuracy"], scores["examples"] + scores.get("overlap", 0)) == (1, 30)
    assert list(scores["classes"]) == ["delivery", "money"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("label_map", "labels"),
    [
        (["login=login"], [*TOPICS, "new"]),
        (["login="], ["billing", "delivery", "refund", "new"]),
        ([f"{topic}=" for topic in TOPICS[1:]], ["billing", "new"]),
    ],
)
def test_a_class_is_kept_or_dropped_as_asked(tuned, tmp_path, label_map, labels):
    rows = [(text, label.replace("login", "new")) for text, label in tickets(8, seed=1)]
    run = train(tmp_path, rows, weights=tuned.folder, label_map=label_map, epochs=1)
    assert run.model.labels == labels


def test_merged_classes_keep_their_answers_before_any_training(tuned):
    model = load_model(tuned.folder)
    old = model.classify(NEW_TEXTS, threshold=0)
    model.trainer.merge_classes(*LabelMap(RENAMED, TOPICS).columns(model.network.labels))
    assert model.classify(NEW_TEXTS, threshold=0) == [RENAMED[label] for label in old]


def test_a_map_is_checked_and_may_name_a_label_with_an_equals_sign():
    assert LabelMap(["<=50K=low"], ["<=50K", ">50K"]).of("<=50K") == "low"
    for changes, message in (
        (["biling=refund"], "billing"),
        (["billing"], "OLD=NEW"),
        (["login=a", "login=b"], "two new names"),
    ):
        with pytest.raises(InputError, match=message):
            LabelMap(changes, TOPICS)


def test_the_command_trains_on_in_place_with_the_goal_of_the_run(tuned, tmp_path):
    folder = shutil.copytree(tuned.folder, tmp_path / "run")
    run = train(tmp_path, tickets(8, seed=1), weights=folder, overwrite=True)
    assert (run.metrics["tuning"], zoo.build("nbow", weights=folder).goal.precision) == (
        "kept",
        0.9,
    )


def test_a_class_that_is_kept_without_rows_does_not_decay(real_data):
    rows = list(csv.reader((real_data / "practice/topics_en/train.csv").read_text().splitlines()))
    kept = max({label for _, label in rows}, key=[label for _, label in rows].count)
    own_texts = [text for text, label in rows[2500:] if label == kept]
    model, recalls = zoo.build("nbow", seed=0, min_steps=300), []
    for part in (rows[1:1300], [row for row in rows[1300:2500] if row[1] != kept]):
        model.fit(*zip(*part, strict=True), verbose=0)
        recalls.append(np.mean(np.array(model.classify(own_texts)) == kept))
    assert recalls[1] > recalls[0] - 0.05 > 0.75
