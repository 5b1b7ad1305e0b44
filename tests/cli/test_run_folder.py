"""`train`, `distill`, `pretrain` and `export` change only what they wrote themselves."""

import json
import os
import shutil

import numpy as np
import pytest

from mvcnn_runtime import run_files
from mvcnn_tf import load_model
from mvcnn_tf.runs import folder as run_folder
from tests.cli.commands import EXAMPLE, QUICK, contents


@pytest.fixture
def train(mvcnn):
    def call(out, *flags, status=0):
        brief = ["--epochs", 1, "--validation", EXAMPLE]  # which spares the folds
        return mvcnn("train", EXAMPLE, "--out", out, *brief, *QUICK, *flags, status=status)

    return call


@pytest.fixture
def finish(run):
    """Only the end of `train`, which writes the folder, for a model that differs from the run's."""
    model = load_model(run)
    model.set_weights([2 * array for array in model.get_weights()])

    def call(out):
        record = {"model": model.name, "seed": 0, "data_fingerprint": ""}
        run_folder.write_run(out, model, record, "<title>Tags: training report</title>")

    return call


def weights(version):
    return (version / "variables" / "variables.index").read_bytes()


@pytest.mark.parametrize("by_first_release", [False, True])
def test_overwriting_replaces_version_1_and_adds_a_version(finish, copy_of_run, by_first_release):
    serving, metrics = copy_of_run / "serving", copy_of_run / "metrics.json"
    if by_first_release:
        record = json.loads(metrics.read_text())
        del record["export_fingerprint"]
        metrics.write_text(json.dumps(record))
    shutil.copytree(serving / "1", serving / "2")
    mine = [serving / "models.config", serving / "1" / "assets.extra" / "notes"]
    mine += [copy_of_run / ".lock", copy_of_run / ".staging-notes" / "todo"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    second = contents(serving / "2")
    finish(copy_of_run)
    assert [path.read_text() for path in mine] == ["mine"] * 4
    assert contents(serving / "2") == second
    assert weights(serving / "1") == weights(serving / "3") != weights(serving / "2")


@pytest.mark.thorough
def test_a_folder_of_exports_is_no_run_and_keeps_them(train, finish, run, tmp_path):
    shutil.copytree(run / "serving", tmp_path / "serving")
    before = contents(tmp_path)
    assert "--overwrite" in train(tmp_path, "--resume", status=2)
    assert contents(tmp_path) == before
    train(tmp_path, "--overwrite")
    finish(tmp_path)  # Now there is a run, but version 1 is still not its own.
    assert before.items() <= contents(tmp_path).items()
    assert all((tmp_path / "serving" / number / "saved_model.pb").is_file() for number in "23")


@pytest.mark.parametrize("resume", [[], ["--resume"]])
@pytest.mark.parametrize("name", run_files.FILES)
@pytest.mark.parametrize("command", ["train", "distill", "pretrain"])
def test_a_users_file_under_one_of_our_names_is_refused(
    mvcnn, run, tmp_path, command, name, resume
):
    if name == "checkpoint.npz":
        np.savez(tmp_path / name, weights=[1])
    elif name == "metrics.json":
        (tmp_path / name).write_text('{"model": "svm", "seed": 1}')
    else:  # as `model.save`, `model.export` and `write_report` write them
        shutil.copy(run / name, tmp_path)
    before = contents(tmp_path)
    teacher = ["--teacher", run] if command == "distill" else []
    # A missing DATA shows that the refusal comes first. `pretrain` writes no report and no export.
    message = mvcnn(command, "absent.txt", "--out", tmp_path, *teacher, *resume, status=2)
    is_spared = command == "pretrain" and name in ("report.html", "model.safetensors")
    assert (name in message) != is_spared
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["metrics.json", "checkpoint.npz"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "input"],
        ["train", "out"],
        ["train", EXAMPLE, "--validation", "input"],
        ["train", EXAMPLE, "--test", "out/../input"],
        ["train", EXAMPLE, "--channels", "frozen:input"],
        ["train", EXAMPLE, "--weights", "input"],
        ["train", EXAMPLE, "--unlabelled", "input"],
        ["distill", EXAMPLE, "--teacher", "input"],
        ["distill", EXAMPLE, "--teacher", "hf:a/b", "--labelled", "input"],
        ["pretrain", "input"],
    ],
)
def test_not_even_overwrite_replaces_an_input(mvcnn, tmp_path, monkeypatch, arguments, name):
    monkeypatch.chdir(tmp_path)
    os.mkdir("out")
    shutil.copy(EXAMPLE, f"out/{name}")
    os.symlink(f"out/{name}", "input")
    before = contents(tmp_path)
    assert "also an input" in mvcnn(*arguments, "--out", "out", "--overwrite", status=2)
    assert contents(tmp_path) == before


def test_a_student_does_not_replace_its_teacher(mvcnn, copy_of_run):
    distill = ["distill", EXAMPLE, "--teacher", copy_of_run, "--out", copy_of_run, "--overwrite"]
    assert "also an input" in mvcnn(*distill, status=2)


def test_a_run_is_trained_on_in_place_and_a_linked_file_stays(mvcnn, data, copy_of_run, tmp_path):
    stored = (copy_of_run / "model.keras").rename(tmp_path / "stored.keras")
    (copy_of_run / "model.keras").symlink_to(stored)
    before = stored.read_bytes()
    in_place = ["--weights", copy_of_run, "--out", copy_of_run, "--overwrite"]
    mvcnn("train", data, *in_place, "--epochs", 1)
    assert stored.read_bytes() == before != (copy_of_run / "model.keras").read_bytes()


def test_a_mistyped_overwrite_keeps_the_unfinished_run(mvcnn, train, run, tmp_path):
    np.savez(tmp_path / "checkpoint.npz", fingerprint="of the data", position="{}")
    shutil.copy(run / "model.keras", tmp_path)
    before = contents(tmp_path)
    assert "unfinished run" in train(tmp_path, status=2)
    mvcnn("train", "absent.csv", "--out", tmp_path, "--overwrite", status=2)
    assert contents(tmp_path) == before


def test_a_folder_under_a_files_name_is_refused_before_training(train, tmp_path):
    (tmp_path / "report.html").mkdir()
    assert "cannot replace" in train(tmp_path, "--overwrite", status=2)


@pytest.mark.parametrize(
    ("runtime", "name"),
    [
        ("onnx", "model.onnx"),
        ("litert", "model.tflite.json"),
        ("onnx", "mvcnn_loader.py"),
        ("runtime", "model.safetensors"),
    ],
)
def test_an_export_replaces_no_file_of_the_users(mvcnn, run, tmp_path, runtime, name):
    (tmp_path / name).write_text("{}")
    assert name in mvcnn("export", run, tmp_path, "--format", runtime, status=2)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_an_export_replaces_an_earlier_one_but_never_its_model(mvcnn, copy_of_run, tmp_path):
    for _ in range(2):
        mvcnn("export", copy_of_run, tmp_path / "exported", "--format", "onnx")
    (tmp_path / "link.onnx").symlink_to(copy_of_run / "model.keras")
    export = ["export", copy_of_run, tmp_path / "link.onnx", "--format", "onnx"]
    assert "also an input" in mvcnn(*export, status=2)
