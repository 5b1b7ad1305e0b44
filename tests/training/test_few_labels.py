"""The default model with few labels, and with only the names of its classes."""

import csv
import json
from pathlib import Path

import keras
import numpy as np
import pytest

import zoo
from mvcnn_cli.main import main
from mvcnn_runtime import InputError, load

TICKETS = Path(__file__).parents[2] / "examples" / "tickets.csv"
with TICKETS.open(encoding="utf-8", newline="") as file:
    TEXTS, LABELS = zip(*((row["text"], row["label"]) for row in csv.DictReader(file)), strict=True)


def share_right(answers, truth=LABELS):
    return np.mean([a == b for a, b in zip(answers, truth, strict=True)])


def test_names_alone_make_a_run_that_claims_no_score(tmp_path, capsys):
    inbox, out = tmp_path / "my inbox.txt", tmp_path / "run"
    inbox.write_text("\n".join(TEXTS[:120]), "utf-8")
    classes = ["billing", "delivery", "T17=login, password"]
    assert not main(["train", "--classes", *classes, "--unlabelled", str(inbox), "--out", str(out)])
    printed = capsys.readouterr()
    assert "accuracy" not in printed.out + printed.err
    assert f"mvcnn suggest {out} '{inbox}'" in printed.out + printed.err
    assert json.loads((out / "metrics.json").read_text("utf-8"))["validation"] is None
    truth = [label.replace("login", "T17") for label in LABELS[120:]]
    assert share_right(load(out).classify(list(TEXTS[120:])), truth) > 0.85


@pytest.mark.parametrize(
    ("labels", "unlabelled", "message"),
    [
        (None, TEXTS, "name the classes"),
        (["billing", "T17"], TEXTS, "'T17' does not say"),
        (["late_parcel", "LateParcel"], TEXTS, "'LateParcel' does not say"),
        (["billing", "delivery"], [], "have to be unlabelled texts"),
    ],
)
def test_names_that_are_not_enough_are_refused(labels, unlabelled, message):
    with pytest.raises(InputError, match=message):
        zoo.build("nbow", labels=labels).fit(unlabelled=list(unlabelled))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "DATA, or --classes"),
        ({"classes": ["a b", "c d"]}, "--unlabelled FILE"),
        ({"classes": ["a b", "a b=c"]}, "one twice"),
        ({"classes": ["a b", "c d"], "unlabelled": TICKETS, "precision": 0.9}, "--precision needs"),
    ],
)
def test_a_run_without_labels_refuses_what_needs_them(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        zoo.train(out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.thorough
def test_a_class_that_has_a_name_and_no_example_is_learned_from_unlabelled_texts():
    known = [row for row, label in enumerate(LABELS) if label != "login"][:16]
    model = zoo.build("mvcnn_plus", labels=dict.fromkeys(LABELS) | {"login": "password"}, seed=0)
    examples = ([TEXTS[row] for row in known], [LABELS[row] for row in known])
    model.fit(*examples, unlabelled=list(TEXTS), verbose=0)
    assert model.classify(["I forgot my password"]) == ["login"]


@pytest.mark.thorough
def test_few_labels_are_all_trained_on_unless_a_callback_may_need_validation_scores():
    texts, labels = list(TEXTS[:60]), list(LABELS[:60])
    model = zoo.build("mvcnn_plus", seed=0, min_steps=10)
    history = model.fit(texts, labels, verbose=0)
    assert model.was_trained_on(texts).all()
    assert history.history["val_accuracy"][-1] > 0.85
    assert share_right(model.classify(list(TEXTS[60:])), LABELS[60:]) > 0.9

    seen = []
    watcher = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: seen.extend(logs))
    zoo.build("mvcnn_plus", min_steps=10).fit(texts, labels, verbose=0, callbacks=[watcher])
    assert "val_loss" in seen


def test_two_examples_a_class_and_a_known_tone_are_enough():
    texts = ["the staff were kind", "it works well", "it broke at once", "the staff were rude"]
    model = zoo.build("mvcnn_plus", seed=0)
    model.fit(texts, ["T1", "T1", "T2", "T2"], verbose=0)
    questions = [
        "an absolute delight",
        "what a waste of money",
        "not worth it",
        "thank you so much",
    ]
    assert model.classify(questions) == ["T1", "T2", "T2", "T1"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("classes", "optimizer", "rate_share", "dropout_share"),
    [(3, None, 1, 1), (30, None, 2, 0.25), (30, "adam", 1, 1)],
)
def test_many_rows_of_many_classes_get_a_higher_rate_unless_the_optimizer_is_the_users(
    classes, optimizer, rate_share, dropout_share
):
    rows = range(6000)
    texts, labels = [f"{row % 70} {row // 70}" for row in rows], [row % classes for row in rows]
    model = zoo.build("mvcnn_plus", seed=0)
    if optimizer:
        model.compile(optimizer)
    model.fit(texts, labels, epochs=1, steps_per_epoch=1, verbose=0)
    settings = model.trainer.settings
    assert settings.full_rate == rate_share * model.trainer.recipe.learning_rate
    assert settings.dropout_share == dropout_share
