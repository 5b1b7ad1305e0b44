import os
import sys
from types import SimpleNamespace

import pytest

from mvcnn_runtime import InputError
from mvcnn_tf.training.teaching.hub_teacher import HubClassifier

NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


@pytest.fixture
def requests(monkeypatch):
    """What a stand-in for transformers is asked for. Its repositories have only `.bin` weights."""
    asked = []

    def tokenizer(repo, revision, **_):
        asked.append((repo, revision))

    def model(repo, revision, **_):
        asked.append((repo, revision))
        if os.environ.get(NO_CONVERSION) != "1":
            asked.append("a conversion")
        raise OSError("no file named model.safetensors")

    library = SimpleNamespace(
        AutoTokenizer=SimpleNamespace(from_pretrained=tokenizer),
        AutoModelForSequenceClassification=SimpleNamespace(from_pretrained=model),
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "transformers", library)
    return asked


@pytest.mark.parametrize("users_value", [None, "0"])
def test_no_conversion_is_requested_and_the_environment_stays(requests, monkeypatch, users_value):
    monkeypatch.delenv(NO_CONVERSION, raising=False)
    if users_value:
        monkeypatch.setenv(NO_CONVERSION, users_value)
    with pytest.raises(InputError, match="needs safetensors"):
        HubClassifier("some/model", verbose=False)
    assert requests == [("some/model", "main")] * 2
    assert os.environ.get(NO_CONVERSION) == users_value


def test_a_revision_is_passed_on_but_a_folders_name_stays_whole(requests, tmp_path):
    folder = tmp_path / "model@2"
    folder.mkdir()
    for name in ("some/model@v2", str(folder)):
        with pytest.raises(InputError):
            HubClassifier(name, verbose=False)
    assert requests == [("some/model", "v2")] * 2 + [(str(folder), "main")] * 2
