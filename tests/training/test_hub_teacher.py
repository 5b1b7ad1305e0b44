"""Downloads from a hub on loopback, and a real, tiny classifier as a teacher."""

import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants
from scipy import special

from mvcnn_runtime import InputError
from mvcnn_tf.training.teaching.hub import model_folder
from mvcnn_tf.training.teaching.teachers import open_teacher
from tests.training import tiny_transformers
from tests.training.tiny_transformers import LONG_TEXT, POSITIONS, TEXTS

REPO = "some/model"
COMMIT = "c0" * 20
NEEDED = {"config.json", "modules.json", "tokenizer.json", "model.safetensors", "1/config.json"}
UNWANTED = {"pytorch_model.bin", "mine.py", "onnx/config.json", "checkpoint-9/model.safetensors"}
CLASSIFIER = "BertForSequenceClassification"


class Hub(BaseHTTPRequestHandler):
    """Has one repository, whose files are `server.files`."""

    def do_GET(self):
        path, files = self.path.partition("?")[0], self.server.files
        self.server.requests.append(path)
        name = path.partition("/resolve/")[2].partition("/")[2]
        if REPO not in path or name in self.server.failing:
            return self.send_error(404)
        if name:
            body = files[name]
        elif "/tree/" in path:
            listed = [
                {"type": "file", "path": name, "size": len(body), "oid": digest(body)}
                for name, body in files.items()
            ]
            body = json.dumps(listed).encode()
        else:
            body = json.dumps({"id": REPO, "sha": COMMIT}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{digest(body)}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def digest(body):
    return hashlib.sha1(body).hexdigest()


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {name: name.encode() for name in NEEDED | UNWANTED}
        server.requests, server.failing = [], set()
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def files_in(folder):
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}


def half_fill_the_cache():
    """As `from_pretrained` does, which gets one file at a time."""
    for name in ("config.json", "model.safetensors"):
        huggingface_hub.hf_hub_download(REPO, name)


def teacher(name):
    return open_teacher(f"hf:{name}", False, load_model=None)


def test_a_download_is_announced_holds_no_code_and_is_not_repeated(hub, caplog):
    hub.files["model.safetensors"] = bytes(2_000_000)
    folder = model_folder(f"{REPO}@v2")
    assert files_in(folder) == NEEDED
    assert "once: 2 MB" in caplog.text
    assert f"/api/models/{REPO}/revision/v2" in hub.requests
    hub.requests.clear()
    assert model_folder(f"{REPO}@v2") == folder
    assert not hub.requests


def test_a_folders_name_stays_whole(tmp_path):
    (tmp_path / "model@2").mkdir()
    assert model_folder(str(tmp_path / "model@2")) == tmp_path.resolve() / "model@2"


def test_a_wrong_name_is_explained():
    with pytest.raises(InputError, match="Check the name and the network"):
        model_folder("some/other")


def test_without_safetensors_nothing_is_downloaded(hub, tmp_path):
    del hub.files["model.safetensors"]
    with pytest.raises(InputError, match="no safetensors weights"):
        model_folder(REPO)
    assert not list(tmp_path.glob("hub/*/blobs/*"))


def test_a_half_filled_cache_is_completed():
    half_fill_the_cache()
    assert files_in(model_folder(REPO)) == NEEDED
    (model_folder(REPO) / "tokenizer.json").unlink()
    assert files_in(model_folder(REPO)) == NEEDED


def test_a_half_filled_cache_is_refused_offline(monkeypatch):
    half_fill_the_cache()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="Cannot get the teacher"):
        model_folder(REPO)


def test_a_download_that_broke_off_is_refused_until_it_is_completed(hub):
    hub.failing.add("tokenizer.json")
    for _ in range(2):
        with pytest.raises(InputError, match="Cannot get the teacher"):
            model_folder(REPO)
    hub.failing.clear()
    assert files_in(model_folder(REPO)) == NEEDED


def test_without_transformers_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match="'teacher' extra"):
        teacher(REPO)


@pytest.mark.teacher
@pytest.mark.parametrize("problem", [None, "multi_label_classification"])
def test_a_classifier_answers_in_the_texts_order_from_a_half_filled_cache(hub, tmp_path, problem):
    import transformers

    options = {"id2label": {0: "bad", 1: "good"}, "problem_type": problem}
    folder = tiny_transformers.save_bert(tmp_path / "model", CLASSIFIER, **options)
    hub.files = {file.name: file.read_bytes() for file in folder.iterdir()}
    half_fill_the_cache()
    texts = [LONG_TEXT, *TEXTS]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, model_max_length=POSITIONS)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    alone = (tokenizer(text, truncation=True, return_tensors="pt") for text in texts)
    logits = np.concatenate([model(**tokens).logits.detach().numpy() for tokens in alone])

    opened = teacher(REPO)
    assert (opened.labels, opened.multi_label) == (["bad", "good"], bool(problem))
    wanted = special.expit(logits) if problem else special.softmax(logits, 1)
    np.testing.assert_allclose(opened.predict(texts), wanted, atol=1e-5)


@pytest.mark.teacher
def test_a_classifier_needs_a_head_a_tokenizer_and_safetensors(tmp_path):
    with pytest.raises(InputError, match="no trained classification head"):
        teacher(tiny_transformers.save_bert(tmp_path / "encoder"))
    folder = tiny_transformers.save_bert(tmp_path / "model", CLASSIFIER)
    tiny_transformers.pickle_weights(folder)
    with pytest.raises(InputError, match=r"no file named model\.safetensors"):
        teacher(folder)
    (tiny_transformers.save_bert(folder, CLASSIFIER) / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="tokenizer's files are missing"):
        teacher(folder)


@pytest.mark.teacher
def test_no_code_that_a_classifiers_config_names_is_run(tmp_path):
    folder = tiny_transformers.save_bert(tmp_path / "model", CLASSIFIER)
    wanted = teacher(folder).predict(TEXTS)
    mark = tiny_transformers.add_own_code(folder)
    np.testing.assert_array_equal(teacher(folder).predict(TEXTS), wanted)
    tiny_transformers.change_json(folder / "config.json", model_type="mine")
    with pytest.raises(InputError, match="custom code"):
        teacher(folder)
    assert not mark.exists()
