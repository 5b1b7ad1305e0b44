"""What a model's files say about where it came from, and what they keep to themselves."""

import base64
import hashlib
import json
import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import mvcnn_runtime
import zoo
from mvcnn_cli.main import main
from mvcnn_runtime import InputError, model_file
from mvcnn_runtime.version import VERSION
from mvcnn_tf import load_model
from tests.cli.commands import COMMAND, EXAMPLE, FIXTURES, QUICK, contents
from tests.cli.servers import PREDICT, STATUS, serving_in_thread
from tests.runs.desk import tickets, train, write
from tests.toy import LABELS, TEXTS

SEEN = [text for text, _ in tickets(120)]
FIELDS = ("Subject line", "本文")


@pytest.fixture(scope="module")
def mails(tmp_path_factory):
    rows = [(*text.split(" ", 1), label) for text, label in tickets(60)]
    folder = tmp_path_factory.mktemp("mails")
    options = {"text_column": FIELDS, "validation": folder / "validation.csv"}
    write(options["validation"], rows[40:], (*FIELDS, "team"))
    return train(folder, rows[:40], header=(*FIELDS, "team"), **options)


def test_every_file_of_a_model_tells_the_same_origin(tuned, mvcnn):
    folder, data = tuned.folder, tuned.folder.with_suffix(".csv")
    facts = json.loads(mvcnn("inspect", folder, "--json"))
    for source in ("model.keras", "model.safetensors"):
        assert mvcnn_runtime.inspect(folder / source) == facts
    assert mvcnn_runtime.inspect(folder / "serving") == facts | {"version": 1}
    assert mvcnn_runtime.inspect(load_model(folder)) == facts

    digest, size = hashlib.sha256(data.read_bytes()).hexdigest(), data.stat().st_size
    given = {"role": "train", "name": "run.csv", "sha256": digest, "bytes": size}
    assert (facts["data"], facts["rows"], facts["package_version"]) == ([given], 120, VERSION)
    assert {"precision": 0.9, "seed": 0, "dim": 8}.items() <= facts["settings"].items()
    assert facts["scores"]["validation"].items() <= tuned.metrics["validation"].items()
    assert facts["id"] == tuned.metrics["id"] and facts["id"] in mvcnn("inspect", folder)
    assert str(folder.parent) not in json.dumps(facts)


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"mvcnn {VERSION}\n"


def test_a_changed_model_has_another_id_and_claims_no_old_scores(tuned, tmp_path):
    model, before = load_model(tuned.folder), mvcnn_runtime.inspect(tuned.folder)
    smaller = mvcnn_runtime.inspect(model.export(tmp_path, "runtime", quantize=True))
    assert smaller["settings"]["made_smaller_from"] == before["id"]
    model.abstain_below = 0.123
    retuned = mvcnn_runtime.inspect(model)
    assert retuned["data"] == before["data"] and "coverage" not in retuned["scores"]["validation"]
    model.set_weights([2 * array for array in model.get_weights()])
    model.save(tmp_path / "other.keras")
    other = mvcnn_runtime.inspect(tmp_path / "other.keras")
    assert (other["data"], other["scores"], other["usual"]) == ([], {}, None)
    assert len({facts["id"] for facts in (before, smaller, retuned, other)}) == 4


def test_training_again_in_this_process_gives_the_same_bytes(tuned, tmp_path):
    again = train(tmp_path, tickets(120), precision=0.9).folder
    for name in ("model.keras", "model.safetensors", "text_hashes.npz", "metrics.json"):
        assert (again / name).read_bytes() == (tuned.folder / name).read_bytes(), name


@pytest.mark.thorough
def test_the_same_command_gives_the_same_bytes_in_every_file(tmp_path):
    for name in "ab":
        flags = ["--out", tmp_path / name, "--epochs", "1", "--validation", EXAMPLE, *QUICK]
        subprocess.run([*COMMAND, "train", EXAMPLE, *flags], check=True, capture_output=True)
    first, second = (sorted(contents(tmp_path / name).items()) for name in "ab")
    assert [a for (a, x), (_, y) in zip(first, second, strict=True) if x != y] == []


@pytest.mark.parametrize(
    "damage", [{"id": "a\r\nb: c"}, {"data": [1]}, {"usual": {"labels": []}}, {"reading": 3}]
)
def test_a_damaged_record_is_refused(tuned, tmp_path, damage):
    stored, file = model_file.read(tuned.folder / "model.safetensors"), tmp_path / "a.safetensors"
    stored.description["provenance"] |= damage
    model_file.write(stored, file)
    for call in (mvcnn_runtime.load, mvcnn_runtime.inspect):
        with pytest.raises(InputError, match="damaged"):
            call(file)


def test_nothing_that_is_handed_on_holds_a_text_or_a_hash_of_one(tuned, tmp_path):
    zoo.promote(tuned.folder, tmp_path / "live")
    tuned.model.save_weights(tmp_path / "a.weights.h5")
    (tmp_path / "a.pickle").write_bytes(pickle.dumps(tuned.model))
    files = contents(tmp_path) | contents(tuned.folder)
    hashes = np.load(tuned.folder / "text_hashes.npz")["labelled"]
    secrets = [*map(str.encode, SEEN), hashes[:3].tobytes(), base64.b64encode(hashes[:3])]
    telling = {path.name for path, data in files.items() if any(x in data for x in secrets)}
    assert telling - {"report.html"} == {"text_hashes.npz"}

    alone = load_model(shutil.copy(tuned.folder / "model.keras", tmp_path))
    assert not alone.was_trained_on(SEEN).any()
    assert load_model(tuned.folder).was_trained_on(SEEN).all()


def test_a_model_without_its_hashes_says_so_however_long_it_is_trained_on(tuned, tmp_path, caplog):
    alone = shutil.copy(tuned.folder / "model.keras", tmp_path)
    later = train(tmp_path, rows := tickets(30, seed=4), weights=alone, epochs=1)
    assert "no telling" in caplog.text
    caplog.clear()
    assert mvcnn_runtime.evaluate(later.folder, zip(*rows, strict=True))["overlap"] == 30
    assert "--exclude" in caplog.text


def test_another_runs_hashes_are_not_taken_for_a_models_own(tuned, mails, tmp_path, caplog):
    folder = shutil.copytree(tuned.folder, tmp_path / "run")
    shutil.copy(mails.folder / "text_hashes.npz", folder)
    assert "overlap" not in mvcnn_runtime.evaluate(folder, tuned.folder.with_suffix(".csv"))
    assert "no telling" in caplog.text


def test_a_released_model_keeps_its_protection_and_hands_on_no_hashes(tmp_path, caplog):
    folder = shutil.copytree(FIXTURES / "40d1bf7" / "tuned", tmp_path / "run")
    model = load_model(folder)
    rows = ([*(f"{text} [Ticket #10000]" for text in TEXTS), "a new text"], [*LABELS, "pos"])
    seen = model.was_trained_on(rows[0]).sum()
    assert seen > 0
    model.export(folder, "runtime")
    stored = model_file.read(folder / "model.safetensors")
    del stored.description["provenance"]  # as that release wrote the file
    model_file.write(stored, folder / "model.safetensors")
    assert mvcnn_runtime.evaluate(folder, rows)["overlap"] == seen

    assert b"labelled_texts" in (folder / "model.keras").read_bytes()
    model.save(folder / "model.keras")
    assert b"labelled_texts" not in (folder / "model.keras").read_bytes()
    assert load_model(folder).was_trained_on(rows[0]).sum() == seen
    assert "no telling" not in caplog.text


def test_stored_hashes_and_a_stored_origin_still_open():
    folder = FIXTURES / "hashes-1"
    model, origin = load_model(folder), json.loads((folder / "origin.json").read_text())
    assert model.was_trained_on(SEEN[:24]).tolist() == [True] * 20 + [False] * 4
    assert origin.items() <= mvcnn_runtime.inspect(model).items() and origin["usual"]


# Named fields

PAIRS = [(f" {text[:6]}\xa0", text[7:]) for text, _ in tickets(6, seed=5)] + [("", SEEN[0])]
RECORDS = [dict(zip(FIELDS, pair, strict=True)) for pair in PAIRS]
COLUMNS = {name: [record[name] for record in RECORDS] for name in FIELDS}
JOINED = [" ".join(pair) for pair in PAIRS]


def test_a_model_joins_its_fields_from_records_and_tables(mails):
    gaps = [*RECORDS[:-1], {"id": 7, FIELDS[1]: SEEN[0], FIELDS[0]: None}]
    for model in (mvcnn_runtime.load(mails.folder / "model.safetensors"), mails.model):
        expected = model.predict(JOINED, verbose=0)
        for given in (RECORDS, gaps, COLUMNS, pd.DataFrame(gaps), pa.table(COLUMNS)):
            np.testing.assert_allclose(model.predict(given, verbose=0), expected, atol=1e-6)
        assert model.fields == FIELDS and model.classify(gaps) == model.classify(JOINED)
        for lacking in ([{FIELDS[0]: "a"}], pd.DataFrame({FIELDS[0]: ["a"]})):
            with pytest.raises(InputError, match=f"lacks '{FIELDS[1]}'"):
                model.classify(lacking)


def test_the_server_and_the_saved_model_take_the_same_fields(mails):
    model, export = mvcnn_runtime.load(mails.folder), mails.folder / "serving" / "1"
    graph = saved_model_pb2.SavedModel.FromString((export / "saved_model.pb").read_bytes())
    signature = graph.meta_graphs[0].signature_def["fields"]
    with tf.compat.v1.Session(graph=tf.Graph()) as session:  # as TF Serving loads it
        tf.compat.v1.saved_model.load(session, ["serve"], str(export))
        feed = {signature.inputs[name].name: column for name, column in COLUMNS.items()}
        found = session.run(signature.outputs["probabilities"].name, feed)
    np.testing.assert_allclose(found, model.predict(JOINED), atol=1e-5)
    saved = tf.saved_model.load(str(export))  # In Python, such names cannot be arguments.
    parts = {f"field_{at}": tf.constant(x) for at, x in enumerate(COLUMNS.values(), 1)}
    np.testing.assert_allclose(saved.signatures["fields"](**parts)["probabilities"], found, 1e-5)

    with serving_in_thread(model.answerer()) as (server, _):
        for named in ({}, {"signature_name": "fields"}):
            for key, given in (("instances", RECORDS), ("inputs", COLUMNS)):
                answer = server.ask(PREDICT, {key: given, **named})
                assert answer[0] == 200 and answer == server.ask(PREDICT, {key: JOINED})
        for body, cause in (
            ({"instances": [RECORDS[0], {FIELDS[0]: "a"}]}, "Item 1 of 'instances' lacks"),
            ({"instances": [RECORDS[0] | {"bdy": "a"}]}, "unknown key 'bdy'"),
            ({"instances": [RECORDS[0] | {FIELDS[0]: 1}]}, "is a number"),
            ({"inputs": COLUMNS | {FIELDS[0]: []}}, "differ in length"),
        ):
            status, answer = server.ask(PREDICT, body)
            assert status == 400 and cause in answer["error"]
        listed = server.ask(f"{STATUS}/metadata")[1]["metadata"]["signature_def"]["signature_def"]
        assert listed["fields"]["inputs"].keys() == set(signature.inputs)


def test_a_file_that_stands_alone_still_reads_its_columns(mails, mvcnn, tmp_path):
    file = shutil.copy(mails.folder / "model.safetensors", tmp_path)
    data = mails.folder.with_suffix(".csv")
    assert mvcnn("predict", file, data) == mvcnn("predict", mails.folder, data)
