"""No score comes from a row that the model was trained on, or from a copy of one."""

import csv
import json
import random

import numpy as np
import pytest
from scipy import special

import zoo
from mvcnn_runtime.scoring.reliability import calibration_error
from mvcnn_tf import InputError, datasets
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.split import texts_and_labels
from mvcnn_tf.evaluation import audit, cross_validate, score_model
from mvcnn_tf.training import calibration
from mvcnn_tf.training.data import Rules, plan_validation
from tests.runs.desk import TINY, tickets, train, write
from tests.toy import quick_model


def only_rememberable(count, copies):
    """Each text has words of its own and a label at random, and recurs under other numbers."""
    chance = random.Random(0)
    texts = [" ".join(["".join(chance.sample("bdfgklmnprst", 7))] * 2) for _ in range(count)]
    rows = [(text, chance.choice("ab")) for text in texts] * copies
    return [(f"{text} [Ticket #{10000 + n}]", label) for n, (text, label) in enumerate(rows)]


def planned(rows, if_few="folds", **columns):
    return plan_validation(
        *texts_and_labels(as_examples(*zip(*rows, strict=False))), Rules(), if_few, **columns
    )


@pytest.mark.thorough
@pytest.mark.parametrize("count", [60, 400])
def test_near_duplicates_do_not_flatter_a_run(tmp_path, count):
    run = train(tmp_path, only_rememberable(count, 3))
    assert run.metrics["history"]["accuracy"][-1] > 0.9
    assert run.metrics["validation"]["accuracy"] < 0.7


def test_nor_do_they_flatter_fit_or_cross_validation():
    rows = tuple(zip(*only_rememberable(200, 3), strict=True))
    history = quick_model(learning_rate=0.1).fit(*rows, epochs=3, keep_best=True, verbose=0).history
    assert history["accuracy"][-1] > 0.9 and max(history["val_accuracy"]) < 0.75
    scores = cross_validate(lambda: quick_model(learning_rate=0.1), rows, folds=2, epochs=3)
    assert scores["accuracy"] < 0.65


@pytest.mark.parametrize(("count", "customers"), [(120, 30), (120, 3), (1200, 6), (1200, 300)])
def test_a_group_stays_on_one_side(count, customers):
    groups = np.random.default_rng(0).integers(customers, size=count)
    plan = planned(tickets(count), groups=groups)
    sides = plan.held_out if plan.folds is None else plan.folds
    assert all(len(set(sides[groups == group])) == 1 for group in set(groups))
    assert (0.05 < sides.mean() < 0.25) if plan.folds is None else len(set(sides)) >= 3


@pytest.mark.parametrize(("count", "held"), [(100, 20), (1200, 120)])
def test_the_latest_rows_validate(count, held):
    times = np.random.default_rng(0).permutation(count).astype(float)
    assert (planned(tickets(count), times=times).held_out == (times >= count - held)).all()
    with pytest.raises(InputError, match="--time-column"):
        planned(tickets(count), times=np.zeros(count))


@pytest.mark.thorough
def test_a_run_takes_both_columns_and_scores_a_file_that_lacks_them(tmp_path):
    rows = [(*row, n // 2, f"2025-01-{n // 4 + 1:02}") for n, row in enumerate(tickets(100))]
    test = write(tmp_path / "test.csv", tickets(20, seed=1))
    columns = {"group_column": "who", "time_column": "day", "test": test}
    run = train(tmp_path, rows, header=("text", "label", "who", "day"), **columns)
    assert run.model.was_trained_on([row[0] for row in rows]).tolist() == [True] * 80 + [False] * 20

    later = [(*row, n, f"2025-02-{n // 4 + 1:02}") for n, row in enumerate(tickets(20, seed=8))]
    again = train(tmp_path, later, "again", ("text", "label", "who", "day"), weights=run.folder)
    assert again.model.was_trained_on([row[0] for row in later]).sum() == 12


def test_rows_that_were_trained_on_are_left_out_and_counted(tmp_path, mvcnn):
    rows, wrong = tickets(120), [(text, "login") for text, _ in tickets(30, 5, ("billing",))]
    copies = [(f"{text} [Ticket #12345]", label) for text, label in rows[50:60]]
    mixed = write(tmp_path / "mixed.csv", [*rows[:40], *copies, *wrong])
    validation = write(tmp_path / "validation.csv", [*rows[:50], *copies, *tickets(20, seed=7)])
    run = train(tmp_path, rows, test=mixed, validation=validation)
    metrics = run.metrics
    assert (metrics["validation_overlap"], metrics["validation"]["examples"]) == (60, 20)
    assert metrics["test_overlap"] == 50
    assert metrics["baseline"]["test"]["examples"] == 30

    models = (run.folder, run.folder / "model.keras", run.folder / "model.safetensors")
    evaluated = [json.loads(mvcnn("evaluate", model, mixed, "--json")) for model in models]
    in_python = score_model(run.model, datasets.load(mixed).train)
    for scores in (metrics["test"], in_python, *evaluated):
        assert (scores["accuracy"], scores["examples"], scores["overlap"]) == (0, 30, 50)
    everything = json.loads(mvcnn("evaluate", run.folder, tmp_path / "run.csv", "--json"))
    assert everything["is_training_data"]


def test_a_threshold_is_not_tuned_on_rows_that_were_trained_on(tuned):
    with pytest.raises(InputError, match="trained on all of these texts"):
        zoo.build("nbow", weights=tuned.folder).tune_threshold(*zip(*tickets(120), strict=True))


def test_a_benchmarks_split_is_scored_whole(real_data):
    data, model = datasets.load("trec"), quick_model()
    model.fit(data.test.take(100), epochs=1, verbose=0)
    assert score_model(model, data.test)["examples"] == 500
    assert score_model(model, data.test.take(500))["examples"] == 400


@pytest.mark.thorough
def test_training_on_scores_only_the_rows_that_the_old_model_did_not_see(tuned, tmp_path):
    rows = [*tickets(120), *tickets(40, seed=3)]
    metrics = train(tmp_path, rows, weights=tuned.folder).metrics
    for scores in (metrics, metrics["previous"], metrics["baseline"]):
        assert scores["validation"]["examples"] == 40
    assert train(tmp_path, rows[:120], "same", weights=tuned.folder).metrics["validation"] is None
    with pytest.raises(InputError, match="trained on"):
        audit(lambda: zoo.build("nbow", weights=tuned.folder), tuple(zip(*rows, strict=True)))


def test_a_large_file_holds_out_no_row_that_was_seen():
    rows, seen = tickets(2000), np.arange(2000) < 900
    held_out = planned(rows, seen=seen).held_out
    assert held_out.sum() > 50 and not held_out[seen].any()
    assert planned(rows[:1000], seen=seen[:1000]).folds is not None


def test_a_multi_label_run_leads_with_micro_f1_and_precision_at_1(tmp_path, mvcnn):
    rows = [
        (f"{a} {b}", f"{x}|{y}")
        for (a, x), (b, y) in zip(tickets(90), tickets(91, 1)[1:], strict=False)
    ]
    data, test = write(tmp_path / "a.csv", rows[:60]), write(tmp_path / "b.csv", rows[60:])
    flags = ["--label-separator", "|", "--validation", test, "--model", "nbow", "--epochs", 1]
    trained = mvcnn("train", data, "--out", tmp_path / "run", *flags)
    assert trained.split()[:3] == ["split", "micro-F1", "P@1"]
    assert mvcnn("evaluate", tmp_path / "run", test).split()[:2] == ["micro-F1", "P@1"]


def test_logits_that_are_right_but_close_together_are_calibrated():
    """One epoch on 1,000 classes leaves the right logit only a little above the others."""
    chance, targets = np.random.default_rng(0), np.arange(1000)
    logits = 0.3 * np.eye(1000) + chance.normal(0, 0.02, (1000, 1000))
    temperature = calibration.fit_temperature(logits, targets, np.ones(1000))
    confidence = special.softmax(logits / temperature, 1).max(1)
    assert calibration_error(confidence, logits.argmax(1) == targets) < 0.02


def test_the_last_screen_names_the_classes_that_are_not_found(tmp_path, mvcnn):
    hopeless = [(text, "other") for text, _ in tickets(4, seed=9)]
    data = write(tmp_path / "data.csv", [*tickets(120), *hopeless])
    options = [f"--set={name}={TINY[name]}" for name in ("dim", "min_steps", "learning_rate")]
    printed = mvcnn("train", data, "--out", tmp_path / "run", "--model", "nbow", *options)
    assert printed.splitlines()[-1].endswith(": other (0 of 4 found).")


@pytest.mark.thorough
def test_a_class_with_one_row_in_seventy_is_found(real_data):
    rows = list(csv.reader((real_data / "practice/emotion_en/train.csv").read_text().splitlines()))
    rare = [row for row in rows[1:] if row[1] == "sadness"]
    common = [row for row in rows[1:] if row[1] != "sadness"]
    model = zoo.build("mvcnn_plus", seed=0)
    model.fit(*zip(*common[:690], *rare[:10], strict=True), verbose=0)
    recalls = [
        np.mean(
            [a == y for a, (_, y) in zip(model.classify([x for x, _ in part]), part, strict=False)]
        )
        for part in (rare[10:], common[690:])
    ]
    assert recalls[0] > 0.15 and recalls[1] > 0.7


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a b c", "x"), ("d e f", "y")], "none of the training"),
        ([("a b c", '["login", "refund"]')], "lists of labels"),
    ],
)
def test_a_test_file_that_cannot_be_scored_is_refused_before_training(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path, tickets(20), test=write(tmp_path / "test.csv", rows))
    assert not (tmp_path / "run").exists()


def test_fit_does_not_validate_on_rows_that_it_trains_on():
    rows, wrong = tickets(120), [(text, "login") for text, _ in tickets(10, 5, ("billing",))]
    validation = tuple(zip(*rows, *wrong, strict=True))
    model = quick_model(learning_rate=0.1)
    history = model.fit(*zip(*rows, strict=True), validation_data=validation, verbose=0)
    assert history.history["val_accuracy"][-1] == 0
