"""An export that holds shipped weights carries their notice."""

import json
from pathlib import Path

import pytest

import mvcnn_runtime
import zoo
from mvcnn_cli.main import main
from mvcnn_tf import load_model
from tests.toy import fitted

NOTICE = (Path(__file__).parents[2] / "NOTICE").read_text("utf-8")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    file = tmp_path_factory.mktemp("models") / "model.keras"
    fitted(channels=["shipped:reviews"], dim=4, extra_words=10).save(file)
    return file


@pytest.mark.parametrize(
    ("format", "read"),
    [
        ("runtime", lambda out: mvcnn_runtime.load(out).notice),
        ("savedmodel", lambda out: (out / "1" / "assets.extra" / "NOTICE").read_text("utf-8")),
        ("word2vec", lambda out: (out / "vectors.NOTICE").read_text("utf-8")),
        ("litert", lambda out: json.loads((out / "model.tflite.json").read_bytes())["notice"]),
    ],
)
def test_each_format_carries_it(saved, tmp_path, format, read):
    assert main(["export", str(saved), str(tmp_path), "--format", format]) == 0
    assert read(tmp_path) == NOTICE


def test_it_follows_the_weights(saved, tmp_path):
    fitted(dim=4).save(own := tmp_path / "own.keras")
    assert zoo.build("nbow", weights=saved).folded().holds_shipped_weights
    assert not zoo.build("nbow", weights=own).folded().holds_shipped_weights
    model = load_model(own)
    assert not model.folded().holds_shipped_weights
    model.load_weights(saved)
    assert model.folded().holds_shipped_weights
