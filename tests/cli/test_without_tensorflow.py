"""`predict` in the runtime, and what happens when a model cannot run there."""

import json
import shutil
import subprocess
import sys
import zipfile

import keras
import pandas as pd
import pytest

import mvcnn_runtime
import tests.own_model  # noqa: F401  (registers its layer with Keras)
from mvcnn_cli.main import main
from mvcnn_runtime.kernel_errors import NoKernel
from mvcnn_tf import load_model
from mvcnn_tf.runs import folder as run_folder
from tests.cli.commands import COMMAND, FIXTURES, contents

TEXTS = ["a good café", "a dull plot"]
NOT_IN_THE_LIGHT_INSTALL = {
    "tensorflow",
    "keras",
    "mvcnn_tf",
    "zoo",
    "rich",
    "scipy",
    "h5py",
    "pyarrow",
}


@pytest.fixture
def texts(tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS), "utf-8")
    return tmp_path / "texts.txt"


@pytest.fixture
def predict(capsys, texts):
    """Gives the answers, and what went to standard error."""

    def call(model):
        assert main(["predict", str(model), str(texts)]) == 0
        output = capsys.readouterr()
        return list(map(json.loads, output.out.splitlines())), output.err

    return call


@pytest.fixture
def no_tensorflow(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)


def run_and_list_imports(*arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *map(str, arguments)]
    done = subprocess.run(command, input="a good film", capture_output=True, text=True, check=False)
    lines = [line for line in done.stderr.splitlines() if line.startswith("import time:")]
    return done, {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def assert_alike(answers, expected):
    assert answers == [pytest.approx(answer, abs=1e-4) for answer in expected]


@pytest.mark.parametrize(
    ("arguments", "status", "shown"),
    [(["train", "--help"], 0, "--channels"), (["predict", "run", "--topk=2"], 2, "unrecognized")],
)
def test_help_and_a_mistyped_flag_import_nothing_heavy(arguments, status, shown):
    done, imported = run_and_list_imports(*arguments)
    assert done.returncode == status and shown in done.stdout + done.stderr
    assert "argparse" in imported
    assert imported.isdisjoint({"numpy", *NOT_IN_THE_LIGHT_INSTALL})


@pytest.mark.parametrize("name", ["-", "texts.txt", "a.csv", "a.jsonl", "a.xlsx"])
def test_predict_reads_each_format_with_what_the_light_install_has(run, texts, tmp_path, name):
    frame = pd.DataFrame({"words": TEXTS, "note": "a longer text, but not in the run's column"})
    frame.to_csv(tmp_path / "a.csv", encoding="utf-16")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_excel(tmp_path / "a.xlsx")
    done, imported = run_and_list_imports("predict", run, name if name == "-" else tmp_path / name)
    answers = [json.loads(line)["label"] for line in done.stdout.splitlines()]
    assert answers == (["pos"] if name == "-" else ["pos", "neg"])
    assert "numpy" in imported and imported.isdisjoint(NOT_IN_THE_LIGHT_INSTALL)


def test_a_model_is_checked_and_rolled_back_with_what_the_light_install_has(run, tmp_path):
    for number, source in enumerate((run, FIXTURES / "runtime-1"), 1):
        version = shutil.copytree(run / "serving" / "1", tmp_path / "live" / str(number))
        shutil.copy(source / "model.safetensors", version)
    (data := tmp_path / "new.csv").write_text("words,verdict\nso good,pos\nso very dull,neg\n")
    for arguments, shown in (
        (["rollback", tmp_path / "live"], "3"),
        (["inspect", tmp_path / "live"], "toy.csv"),
        (["evaluate", run, data], "macro-F1"),
        (["compare", tmp_path / "live", run, data], "unclear"),
    ):
        done, imported = run_and_list_imports(*arguments)
        assert shown in done.stdout and imported.isdisjoint(NOT_IN_THE_LIGHT_INSTALL), done.stderr


def test_parquet_without_its_library_says_what_to_install(mvcnn, run, tmp_path, monkeypatch):
    pd.DataFrame({"words": TEXTS}).to_parquet(tmp_path / "a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install pyarrow" in mvcnn("predict", run, tmp_path / "a.parquet", status=2)


def test_a_copied_run_is_current_and_needs_no_keras_file(predict, run, copy_of_run, no_tensorflow):
    expected, _ = predict(run)
    (copy_of_run / "model.keras").touch()
    assert predict(copy_of_run) == (expected, "")
    (copy_of_run / "model.keras").unlink()
    assert predict(copy_of_run) == (expected, "")


@pytest.mark.thorough
def test_an_older_run_answers_through_tensorflow_until_it_is_exported(
    mvcnn, predict, copy_of_run, texts, monkeypatch
):
    expected, _ = predict(copy_of_run)
    (copy_of_run / "model.safetensors").unlink()
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    command = [*COMMAND, "predict", copy_of_run, texts]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert_alike(list(map(json.loads, done.stdout.splitlines())), expected)
    (notice,) = done.stderr.splitlines()  # and none of TensorFlow's own lines
    mvcnn(*notice.partition("run: mvcnn ")[2].split())
    assert predict(copy_of_run) == (expected, "")


def test_a_changed_keras_file_answers_in_place_of_its_old_export(predict, copy_of_run, tagger):
    tagger.save(copy_of_run / "model.keras")
    answers, notice = predict(copy_of_run / "model.safetensors")
    assert [answer["labels"] for answer in answers] == tagger.classify(TEXTS)
    assert "has changed" in notice


def test_a_change_of_one_weight_is_refused_without_tensorflow(mvcnn, copy_of_run, no_tensorflow):
    keras_file = copy_of_run / "model.keras"
    with zipfile.ZipFile(keras_file) as archive:
        members = {name: bytearray(archive.read(name)) for name in archive.namelist()}
    size = keras_file.stat().st_size
    members["model.weights.h5"][-1] ^= 1
    with zipfile.ZipFile(keras_file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    assert keras_file.stat().st_size == size
    message = mvcnn("predict", copy_of_run, status=2)
    assert "has changed" in message and "pip install ." in message


@pytest.mark.parametrize(
    "arguments",
    [["train", "a.csv", "--out", "new"], ["list"], ["predict", "mvcnn_plus:sst2"]],
)
def test_what_needs_tensorflow_says_what_to_install(mvcnn, no_tensorflow, arguments):
    (line,) = mvcnn(*arguments, status=2).splitlines()
    assert "pip install ." in line


def test_without_the_kernel_a_run_answers_through_tensorflow(mvcnn, predict, run, monkeypatch):
    def load(*_):
        raise NoKernel("The kernel was not compiled.")

    expected, _ = predict(run)
    monkeypatch.setattr(mvcnn_runtime, "load", load)
    answers, notice = predict(run)
    assert_alike(answers, expected)
    assert "not compiled" in notice and "through TensorFlow" in notice


def test_a_named_model_answers_through_tensorflow(predict, run):
    answers, notice = predict(f"nbow:{run}")
    assert_alike(answers, predict(run)[0])
    assert "--format runtime" in notice


def test_a_damaged_file_is_refused_unless_the_run_can_do_without(mvcnn, predict, copy_of_run):
    expected, _ = predict(copy_of_run)
    file = copy_of_run / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    assert str(file) in mvcnn("predict", file, status=2)
    answers, notice = predict(copy_of_run)
    assert_alike(answers, expected)
    assert str(file) in notice


def test_a_run_with_own_layers_keeps_no_earlier_runtime_file(predict, copy_of_run):
    model = load_model(FIXTURES / "format-3" / "highway.keras")
    run_folder.write_run(copy_of_run, model, {}, "a report")
    assert not [*copy_of_run.glob("*.safetensors"), *copy_of_run.glob(".*")]
    answers, notice = predict(copy_of_run)
    assert [answer["label"] for answer in answers] == model.classify(TEXTS)
    assert "through TensorFlow" in notice and "mvcnn export" not in notice


def test_a_layer_that_was_not_imported_is_named(mvcnn, texts, monkeypatch):
    monkeypatch.delitem(keras.saving.get_custom_objects(), "tests>Highway")
    message = mvcnn("predict", FIXTURES / "format-3" / "highway.keras", texts, status=2)
    assert "class 'Highway'" in message and "damaged" not in message


def test_an_export_stands_alone_and_stays_out_of_another_run(mvcnn, predict, run, tmp_path):
    file = mvcnn("export", run, tmp_path / "light", "--format", "runtime", "--quantize").strip()
    assert file == str(tmp_path / "light" / "model.safetensors")
    answers, notice = predict(file)
    assert ([answer["label"] for answer in answers], notice) == (["pos", "neg"], "")
    assert "run folder" in mvcnn("explain", file, "a text", status=2)

    shutil.copy(FIXTURES / "format-3" / "dcnn.keras", tmp_path / "model.keras")
    before = contents(tmp_path)
    for target in (tmp_path, tmp_path / "model.safetensors"):
        assert "another model" in mvcnn("export", run, target, "--format", "runtime", status=2)
    assert contents(tmp_path) == before


def test_an_export_may_be_copied_into_its_own_run(mvcnn, predict, copy_of_run, tmp_path):
    file = mvcnn("export", copy_of_run, tmp_path / "small", "--format", "runtime", "--quantize")
    shutil.copy(file.strip(), copy_of_run)
    assert predict(copy_of_run) == (predict(tmp_path / "small")[0], "")
