"""A tuned model abstains on the same texts, whichever way it answers."""

import csv
import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import mvcnn_runtime
import zoo
from mvcnn_cli.answering import open_answerer
from mvcnn_cli.main import main
from mvcnn_runtime import InputError, model_file
from mvcnn_runtime.portable import Classifier
from mvcnn_tf import load_model
from tests.cli.commands import FIXTURES, QUICK
from tests.cli.servers import PREDICT, serving_in_thread
from tests.toy import AWKWARD, LABELS, TAGS, TEXTS

OFF_TOPIC = ["good morning , is the train to Leeds late again", "great news for the steel industry"]
QUESTIONS = [*OFF_TOPIC, *TEXTS[::3], "a good bad film", *AWKWARD]


@pytest.fixture(scope="module")
def tuned_run(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "tuned"
    flags = ["--text-column", "words", "--label-column", "verdict", "--precision", "0.95", *QUICK]
    assert main(["train", str(data), "--test", str(data), "--out", str(out), *flags]) == 0
    return out


@pytest.fixture(scope="module")
def tuned(tuned_run):
    return load_model(tuned_run)


@pytest.fixture(scope="module")
def tuned_tagger():
    """Its weights are random, so its own answers serve as the truth."""
    model = load_model(FIXTURES / "format-3" / "multi_label.keras")
    model.tune_threshold(TEXTS, model.classify(TEXTS), precision=0.9, verbose=False)
    return model


def splitting_threshold(model):
    """One that turns some familiar texts away, and is as far from them all as it can be."""
    sure = model.assess(QUESTIONS).confidence(model.network.labels, model.threshold)
    ranked = np.sort(sure[sure > 0])
    gap = np.diff(ranked).argmax()
    return float(ranked[gap : gap + 2].mean())


def test_it_answers_its_own_texts_and_not_others_that_it_is_sure_of(tuned):
    assert (tuned.predict(OFF_TOPIC, verbose=0).max(1) > 0.9).all()
    assert tuned.classify(OFF_TOPIC) == tuned.classify(OFF_TOPIC, threshold=0.01) == [None, None]
    assert tuned.classify(iter(OFF_TOPIC), threshold=0) == ["pos", "pos"]
    pairs = [pair for pair in zip(tuned.classify(TEXTS), LABELS, strict=True) if pair[0]]
    assert len(pairs) > 0.8 * len(TEXTS)
    assert all(answer == label for answer, label in pairs)
    assert tuned.classify([]) == []


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["tuned", "tuned_tagger"])
def test_every_way_of_answering_abstains_alike(name, request, tmp_path, mvcnn, monkeypatch):
    model = request.getfixturevalue(name)
    monkeypatch.setattr(model, "abstain_below", splitting_threshold(model))
    expected = model.classify(QUESTIONS)
    answered = [decision is not None for decision in expected]
    familiar = model.assess(QUESTIONS).familiar
    assert 0 < sum(answered) < familiar.sum() < len(QUESTIONS)

    file = model.export(tmp_path / "light", "runtime")
    light = pickle.loads(pickle.dumps(mvcnn_runtime.load(file, threads=2)))
    assert light.abstain_below == model.abstain_below
    assert light.classify(QUESTIONS * 200) == expected * 200
    assert None not in light.classify(QUESTIONS, threshold=0)

    model.save(tmp_path / "model.keras")
    for source in (file, tmp_path / "model.keras"):
        with serving_in_thread(open_answerer(str(source))) as (server, _):
            outputs = server.ask(PREDICT, {"inputs": QUESTIONS})[1]["outputs"]
        assert outputs["answered"] == answered
    saved = tf.saved_model.load(str(model.export(tmp_path / "saved")))
    served = saved.signatures["serving_default"](text=tf.constant(QUESTIONS))
    assert served["answered"].numpy().tolist() == answered
    assert [label.decode() for label in served["label"].numpy()] == outputs["label"]

    (tmp_path / "texts.txt").write_text("\n".join(QUESTIONS) + "\n", "utf-8")
    rows = list(map(json.loads, mvcnn("predict", file, tmp_path / "texts.txt").splitlines()))
    assert [row.get("labels", row["label"]) for row in rows] == expected
    assert [row["label"] is not None for row in rows] == answered
    assert [row["best_label"] for row in rows] == outputs["label"]
    table = csv.DictReader(io.StringIO(mvcnn("predict", file, tmp_path / "texts.txt", "--csv")))
    assert [bool(row["predicted_label"]) for row in table] == answered


def test_so_does_the_loader(tuned, tmp_path):
    file = tuned.export(tmp_path, "onnx")
    assert Classifier(file).classify(QUESTIONS) == tuned.classify(QUESTIONS)
    assert None not in Classifier(file).classify(QUESTIONS, threshold=0)
    script = [sys.executable, tmp_path / "mvcnn_loader.py", file]
    done = subprocess.run(script, input="\n".join(QUESTIONS[:9]), capture_output=True, text=True)
    labels = [json.loads(line)["label"] for line in done.stdout.splitlines()]
    assert labels == tuned.classify(QUESTIONS[:9]), done.stderr


def test_the_run_and_evaluate_give_coverage_and_precision(tuned_run, tuned, data, mvcnn):
    share = np.mean([label is not None for label in tuned.classify(TEXTS)])
    record = json.loads((tuned_run / "metrics.json").read_text())
    assert (record["abstain_below"], record["assured_precision"]) == (tuned.abstain_below, 0.95)
    assert "This model abstains below" in (tuned_run / "report.html").read_text()

    def scores(model, *flags):
        found = json.loads(mvcnn("evaluate", model, data, "--json", *flags))
        return [found.get(key) for key in ("accuracy", "coverage", "precision")]

    assert scores(tuned_run) == [1, share, 1] == [1, record["test"]["coverage"], 1]
    assert scores(tuned_run, "--threshold", 0) == [1, 1, 1]
    middle = tuned.predict(TEXTS, verbose=0).max(1).mean()
    fewer = np.mean([label is not None for label in tuned.classify(TEXTS, middle)])
    assert scores(tuned_run, "--threshold", middle)[1] == fewer < share


def test_tuning_keeps_the_probabilities(tuned_run):
    model = zoo.build("nbow", weights=tuned_run)
    assert model.classify(OFF_TOPIC) == [None, None]
    before = model.predict(QUESTIONS, verbose=0)
    new = [f"really {text}" for text in TEXTS]
    below = model.tune_threshold(new, LABELS, precision=0.9, answer_unfamiliar=True)
    assert (model.predict(QUESTIONS, verbose=0) == before).all()
    assert [x is not None for x in model.classify(QUESTIONS)] == list(before.max(1) >= below)


@pytest.mark.parametrize("folder", ["format-4/tuned", "format-5/tuned-in-python"])
def test_a_stored_threshold_still_opens(folder):
    folder = FIXTURES / folder
    stored = json.loads((folder / "answers.json").read_text("utf-8"))
    assert mvcnn_runtime.load(folder).classify(stored["texts"]) == stored["labels"]
    assert load_model(folder).classify(stored["texts"]) == stored["labels"]


def test_mistakes_are_named(tuned, tuned_run, data, mvcnn):
    columns = ["--text-column", "words", "--label-column", "verdict"]
    again = ["train", data, "--out", tuned_run, *columns, *QUICK, "--resume", "--precision", 0.8]
    assert "not tuned for this --precision" in mvcnn(*again, status=2)
    for precision in (0, 1, 95, "high", float("nan")):
        with pytest.raises(InputError, match="above 0 and below 1"):
            tuned.tune_threshold(TEXTS, LABELS, precision=precision)
    with pytest.raises(InputError, match="one label"):
        tuned.tune_threshold(TEXTS, TAGS)
    with pytest.raises(InputError, match="from 0 to 1"):
        tuned.abstain_below = 95
    contents = model_file.read(tuned_run / "model.safetensors")
    contents.arrays["abstention.0.familiarity"] = np.zeros((2, 3), np.int16)
    with pytest.raises(InputError, match="power of two"):
        mvcnn_runtime.Model(contents)
