"""ONNX and LiteRT, and the loader that goes with them."""

import contextlib
import functools
import importlib.metadata
import io
import json
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from packaging.requirements import Requirement

import zoo
from mvcnn_cli.main import main
from mvcnn_runtime.portable import Classifier
from mvcnn_tf import InputError, datasets
from mvcnn_tf.evaluation.scores import read_rows
from mvcnn_tf.text import Tokenizer
from tests.text.test_tokenizer import PIECES
from tests.toy import AWKWARD, LABELS, TEXTS, scrambled

RUNTIMES = {"onnx": "onnxruntime", "litert": "ai-edge-litert"}

ANSWER = """
import importlib.util, json, sys
assert not any(map(importlib.util.find_spec, ["tensorflow", "keras", "mvcnn_tf"]))
from mvcnn_loader import Classifier
json.dump(Classifier(sys.argv[1]).predict(json.load(sys.stdin)).tolist(), sys.stdout)
"""


def python_with_only(folder, packages):
    """A new environment that has links to these installed packages and what they require."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    while packages:
        installed = importlib.metadata.distribution(packages.pop())
        needs = map(Requirement, installed.requires or ())
        packages += [r.name for r in needs if not r.marker or r.marker.evaluate({"extra": ""})]
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(installed.locate_file(top))
    return folder / "bin" / "python"


@pytest.fixture(scope="module")
def ready():
    return zoo.build("mvcnn_plus", weights="sst2")


@pytest.fixture(scope="module")
def export_quantised(tmp_path_factory):
    """The command's output for each format, made once."""

    @functools.cache
    def export(format):
        folder = tmp_path_factory.mktemp(format)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            command = ["export", "mvcnn_plus:sst2", str(folder), "--format", format, "--quantize"]
            assert main(command) == 0
        path = Path(printed.getvalue().strip())
        assert path.parent == folder
        return path

    return export


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("quantize", [False, True])
@pytest.mark.thorough
def test_agrees_with_keras_on_sst_without_tensorflow(
    real_data, ready, export_quantised, runtime, quantize, tmp_path
):
    texts, _ = read_rows(datasets.load("sst2").test)
    file = export_quantised(runtime) if quantize else ready.export(tmp_path / "export", runtime)
    python = python_with_only(tmp_path / "env", ["numpy", "google-re2", RUNTIMES[runtime]])
    done = subprocess.run(
        [python, "-E", "-c", ANSWER, file.name],
        input=json.dumps(texts),
        cwd=file.parent,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    answers, expected = np.array(json.loads(done.stdout)), ready.predict(texts, verbose=0)
    assert_allclose(answers, expected, atol=0.03 if quantize else 1e-5)
    assert (answers.argmax(1) == expected.argmax(1)).mean() > 0.997


@pytest.mark.parametrize("format", ["savedmodel", *RUNTIMES])
@pytest.mark.thorough
def test_a_quantised_ready_classifier_is_under_ten_megabytes(export_quantised, format):
    files = [file for file in export_quantised(format).parent.rglob("*") if file.is_file()]
    assert 1e6 < sum(file.stat().st_size for file in files) < 10e6


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    tags = [[label, "long"][: 1 + ("what" in x)] for x, label in zip(TEXTS, LABELS, strict=True)]
    model = scrambled(tags, max_tokens=6)
    return model, model.export(tmp_path_factory.mktemp("tags") / "tagger.onnx", "onnx")


@pytest.fixture(scope="module")
def loader(tagger):
    return Classifier(tagger[1])


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*PIECES, "\ud800", "é" * 95, "很好"]), max_size=12).map("".join))
def test_the_loader_gives_the_same_tokens_and_answers(tagger, loader, text):
    assert [loader.tokenize(text)] == Tokenizer(6).tokenize([text])
    assert_allclose(loader.predict([text]), tagger[0].predict_on_batch([text]), atol=1e-5)


def test_the_loader_chooses_tags_as_the_model_does_and_runs_as_a_script(tagger, loader):
    model, file = tagger
    assert loader.classify(AWKWARD + TEXTS) == model.classify(AWKWARD + TEXTS)
    assert loader.predict([]).shape == (0, 3)
    script = [sys.executable, file.with_name("mvcnn_loader.py"), file]
    lines = subprocess.run(script, input=b"a good film\n\n\xff", capture_output=True).stdout
    tags = [json.loads(line)["labels"] for line in lines.splitlines()]
    assert tags == model.classify(["a good film", "", ""])


def test_an_export_leaves_other_files_alone_and_names_a_missing_extra(
    tagger, tmp_path, monkeypatch
):
    (tmp_path / "app.py").write_text("mine")
    tagger[0].export(tmp_path, "litert")
    names = {"app.py", "model.tflite", "model.tflite.json", "mvcnn_loader.py"}
    assert {file.name for file in tmp_path.iterdir()} == names
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    with pytest.raises(InputError, match=r"\[onnx\]"):
        tagger[0].export(tmp_path, "onnx")
