"""All around the transformer, which is stood in for: the tests do not install PyTorch."""

import importlib.util
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest

from mvcnn_runtime import InputError
from mvcnn_tf.training.teaching import choosing
from mvcnn_tf.training.teaching.encoder_files import encoder_folder, read_settings
from mvcnn_tf.training.teaching.sentence_encoder import SentenceEncoder, pooled

TICKETS = (Path(__file__).parents[2] / "examples" / "tickets.csv").read_text("utf-8").splitlines()
GERMAN = ["Ich habe mein Passwort vergessen", "Die Rechnung für März ist zu hoch"] * 40


@pytest.fixture
def read(monkeypatch, tmp_path):
    """The texts that the transformer reads. A vector is a text's length, and 1."""
    texts = []
    monkeypatch.setenv("MVCNN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: True)
    monkeypatch.setattr(
        SentenceEncoder, "_run", lambda _, x: texts.extend(x) or np.array([[len(t), 1] for t in x])
    )
    return texts


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "encoder" / "pooling").mkdir(parents=True)
    return tmp_path / "encoder"


def with_modules(folder, *kinds):
    paths = {"Pooling": "pooling"}
    modules = [{"type": kind, "path": paths.get(kind.rpartition(".")[2], "")} for kind in kinds]
    (folder / "modules.json").write_text(json.dumps(modules))
    return folder


def test_a_text_is_read_once_until_the_encoder_changes(read, folder):
    first = SentenceEncoder(str(folder), False).encode(["ccc", "a", "ccc"])
    np.testing.assert_allclose(first[:, 0] / first[:, 1], [3, 1, 3], rtol=1e-2)
    again = SentenceEncoder(str(folder), False).encode(["bb", "ccc"])
    assert read == ["a", "ccc", "bb"]
    assert (again[1] == first[0]).all()
    (folder / "model.safetensors").touch()
    SentenceEncoder(str(folder), False).encode(["a"])
    assert read[3:] == ["a"]


def test_a_damaged_cache_costs_only_time(read, folder, tmp_path, caplog):
    first = SentenceEncoder(str(folder), False).encode(["a"])
    next((tmp_path / "cache").rglob("*.sqlite")).write_bytes(b"not a database" * 20)
    assert (SentenceEncoder(str(folder), False).encode(["a"]) == first).all()
    assert caplog.text.count("Cannot keep the teacher's vectors") == 1


def test_without_pytorch_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"\.\[teacher\]"):
        SentenceEncoder("some/encoder")


def test_the_files_say_how_to_pool_and_may_name_no_code(folder):
    assert read_settings(folder).poolings == ["mean"]
    (folder / "pooling" / "config.json").write_text('{"pooling_mode_cls_token": true}')
    kinds = (f"sentence_transformers.models.{x}" for x in ("Transformer", "Pooling", "Normalize"))
    settings = read_settings(with_modules(folder, *kinds))
    assert (settings.poolings, settings.after_pooling) == (["cls"], [None])
    with pytest.raises(ValueError, match="own code"):
        read_settings(with_modules(folder, "custom_st.Transformer"))


@pytest.mark.parametrize(
    ("pooling", "wanted"),
    {"mean": 2, "max": 3, "cls": 3, "lasttoken": 1, "weightedmean": 5 / 3}.items(),
)
def test_pooling_passes_over_padding_on_either_side(pooling, wanted):
    tokens = np.array([[3.0, 1, 9], [9, 3, 1]])[..., None]
    np.testing.assert_allclose(pooled(tokens, tokens[..., 0] != 9, pooling), wanted, rtol=1e-6)


def test_a_download_is_announced_and_a_failed_one_explained(monkeypatch, caplog, folder):
    files = [SimpleNamespace(filename="model.safetensors", file_size=9e7, will_download=True)]

    def download(repo_id, revision, local_files_only=False, dry_run=False, **_):
        if local_files_only or (repo_id, revision) != ("some/encoder", "v2"):
            raise OSError("not found")
        assert dry_run or "90 MB" in caplog.text
        return files if dry_run else folder

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert encoder_folder("some/encoder@v2") == folder
    with pytest.raises(InputError, match="Check the name and the network"):
        encoder_folder("some/other")


@pytest.mark.parametrize(
    ("texts", "wanted"),
    [
        (TICKETS, choosing.ENGLISH),
        (GERMAN, choosing.MULTILINGUAL),
        (TICKETS + GERMAN, choosing.MULTILINGUAL),
        (TICKETS + ["我的包裹在哪里"] * 30, choosing.MULTILINGUAL),
        (["saya lupa kata sandi"], choosing.MULTILINGUAL),
        (["123", "🙂"], choosing.MULTILINGUAL),
    ],
)
def test_auto_goes_by_the_language_and_says_which(texts, wanted):
    name, sentence = choosing.chosen_encoder("auto", texts)
    assert name == wanted
    assert f"hf:{wanted}" in sentence
