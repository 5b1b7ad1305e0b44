"""TF Serving's REST API, as its documentation and its source describe it."""

import base64
import codecs
import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, model_pb2

from mvcnn_cli.server.bodies import MAX_BODY_BYTES
from mvcnn_cli.server.routes import MAX_TEXTS
from tests.cli.servers import PREDICT, STATUS, read, serving

TEXTS = ["a good film", "", "a dull 词 🙂 plot\0", "bad , good " * 500]


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


@pytest.fixture(scope="module")
def server(run, tmp_path_factory):
    proxies = ["--allow-host", "Proxy.example", "--allow-host", "https://second.example:8443"]
    with serving(run, tmp_path_factory.mktemp("server") / "log", *proxies) as started:
        yield started


@pytest.fixture(scope="module")
def saved_model(run):
    return tf.saved_model.load(str(run / "serving" / "1"))


def assert_speaks_as(export, server, name):
    """The outputs and the metadata are the SavedModel's."""
    texts = [*(text.encode() for text in TEXTS), b"not \xff UTF-8 , but good"]
    saved = tf.saved_model.load(str(export))
    expected = saved.signatures["serving_default"](text=tf.constant(texts))
    _, columns = server.ask(f"/v1/models/{name}:predict", {"inputs": list(map(b64, texts))})
    _, rows = server.ask(f"/v1/models/{name}:predict", {"instances": list(map(b64, texts))})
    assert columns["outputs"].keys() == rows["predictions"][0].keys() == expected.keys()
    for key, values in columns["outputs"].items():
        assert [row[key] for row in rows["predictions"]] == values
        if key == "probabilities":
            np.testing.assert_allclose(values, expected[key], atol=1e-4)
        else:
            assert values == expected[key].numpy().astype(np.array(values).dtype).tolist()

    _, metadata = server.ask(f"/v1/models/{name}/metadata")
    spec = json_format.ParseDict(metadata["model_spec"], model_pb2.ModelSpec())
    assert (spec.name, spec.version.value) == (name, 1)
    signatures = get_model_metadata_pb2.SignatureDefMap()
    json_format.ParseDict(metadata["metadata"]["signature_def"], signatures)
    signature = signatures.signature_def["serving_default"]
    assert (list(signature.inputs), set(signature.outputs)) == (["text"], set(expected))
    for key, info in signature.outputs.items():
        assert info.dtype == expected[key].dtype
        assert [dim.size for dim in info.tensor_shape.dim] == [-1, *expected[key].shape[1:]]


def test_it_has_the_saved_models_signature(server, run):
    assert_speaks_as(run / "serving" / "1", server, "model")


def test_so_does_a_multi_label_model_under_its_own_name(tagger, tmp_path):
    export, file = tagger.export(tmp_path / "saved"), tagger.export(tmp_path / "light", "runtime")
    with serving(file, tmp_path / "log", "--name", "tags") as server:
        assert_speaks_as(export, server, "tags")
        assert server.ask("/v1/models/model")[0] == 404

        path, body = "/v1/models/tags:predict", {"instances": TEXTS}
        every, best = (server.ask(path, body | x)[1]["predictions"] for x in ({}, {"top_k": 2}))
        for whole, few in zip(every, best, strict=True):
            columns = ("probabilities", "classes", "selected")
            ranked = sorted(zip(*map(whole.get, columns), strict=True), key=lambda x: -x[0])
            assert list(zip(*map(few.get, columns), strict=True)) == ranked[:2] != ranked
        columns = server.ask(path, {"inputs": TEXTS, "top_k": 2})[1]["outputs"]
        assert columns == {key: [row[key] for row in best] for key in columns}
        assert server.ask(path, {"inputs": [], "top_k": 10**18})[1]["outputs"]["classes"] == []


def test_the_runs_text_column_names_an_input_of_both(server, saved_model):
    expected = saved_model.signatures["fields"](words=tf.constant(TEXTS))["probabilities"]
    answer = server.ask(PREDICT, {"inputs": {"words": TEXTS}, "signature_name": "fields"})[1]
    np.testing.assert_allclose(answer["outputs"]["probabilities"], expected, atol=1e-4)


def test_every_form_of_a_request_gives_one_answer(server):
    encoded = [b64(text.encode()) for text in TEXTS]
    unpadded = [{"b64": value["b64"].rstrip("=")} for value in encoded]
    wrapped = [{"b64": base64.encodebytes(text.encode()).decode()} for text in TEXTS]
    rows, columns = (server.ask(PREDICT, {key: TEXTS}) for key in ("instances", "inputs"))
    assert (rows[0], columns[0], columns[1]["outputs"]["label"][0]) == (200, 200, "pos")
    for texts in (TEXTS, encoded, unpadded, wrapped, [*TEXTS[:2], *encoded[2:]]):
        for named in ({}, {"signature_name": ""}, {"signature_name": "serving_default"}):
            assert server.ask(PREDICT, {"instances": texts, **named}) == rows
        assert server.ask(PREDICT, {"instances": [{"text": text} for text in texts]}) == rows
        assert server.ask(PREDICT, {"inputs": texts}) == columns
        assert server.ask(PREDICT, {"inputs": {"text": texts}}) == columns
    body = json.dumps({"instances": TEXTS}).encode()
    assert server.ask("/v1/models/model/versions/1:predict", body) == rows
    assert server.ask(PREDICT, codecs.BOM_UTF8 + body) == rows
    assert server.ask(PREDICT, iter([body[:9], body[9:]])) == rows  # in chunks
    assert server.ask(PREDICT, gzip.compress(body), {"Content-Encoding": "gzip"}) == rows
    empty = {"label": [], "answered": [], "classes": [], "probabilities": []}
    assert server.ask(PREDICT, {"inputs": []}) == (200, {"outputs": empty})


@pytest.mark.parametrize("path", ["/v1/models/model", "/v1/models/model/versions/1"])
def test_status(server, path):
    code, answer = server.ask(path)
    parsed = json_format.ParseDict(answer, get_model_status_pb2.GetModelStatusResponse())
    (version,) = parsed.model_version_status
    assert (code, version.version, version.state) == (200, 1, version.AVAILABLE)
    assert server.ask(f"{path}/metadata")[0] == 200


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"instances": ["a"', "not valid JSON"),
        (b'{"instances": [\xff]}', "not valid JSON"),
        (b'{"instances": ["a"], "signature_name": "\\ud800"}', "no signature"),
        (b'{"instances": [{"b64": "\\ud800"}]}', "not valid base64"),
        (b'{"instances": [NaN]}', "is a number"),
        pytest.param(b'{"instances": [%s]}' % (b"1" * 9999), "not valid JSON", id="long number"),
        pytest.param('{"instances": ["a"]}'.encode("utf-16"), "not valid JSON", id="UTF-16"),
        pytest.param(b"[" * 100_000, "not valid JSON", id="nested"),
        (["a"], "is a list"),
        ({}, "exactly one"),
        ({"instances": ["a"], "inputs": ["a"]}, "exactly one"),
        ({"instances": "a"}, "must be a list"),
        ({"instances": []}, "is empty"),
        ({"instances": ["a", 1]}, "Item 1 of 'instances' is a number"),
        ({"instances": [None]}, "is null"),
        ({"instances": [["a"]]}, "is a list"),
        ({"instances": ["a", {"text": "a"}]}, "Item 1 of 'instances' is an object"),
        ({"instances": [{"text": "a"}, "a"]}, "Item 1 of 'instances' must be an object"),
        ({"instances": [{"word": "a"}]}, "'text'"),
        ({"instances": [{"text": "a", "id": 1}]}, "the one key"),
        ({"instances": [{"b64": "no base64!"}]}, "not valid base64"),
        ({"instances": [{"b64": "é"}]}, "not valid base64"),
        ({"instances": ["a"], "signature_name": "other"}, "no signature 'other'"),
        ({"instances": ["a"], "signature_name": []}, "'signature_name' is a list"),
        ({"inputs": {"word": ["a"]}}, "'text'"),
        ({"inputs": {"text": [True]}}, "Item 0 of 'inputs.text' is true or false"),
        ({"inputs": "a"}, "must be a list"),
        ({"instances": ["a"], "topk": 1}, "unknown key 'topk'"),
        ({"inputs": {"text": ["a"], "id": ["1"]}}, "unknown key"),
        *(({"instances": ["a"], "top_k": k}, "whole number") for k in (0, 1.5, True, "1")),
    ],
)
def test_a_bad_body_gets_its_cause(server, body, cause):
    status, answer = server.ask(PREDICT, body)
    assert (status, list(answer)) == (400, ["error"])
    assert cause in answer["error"]


@pytest.mark.parametrize("depth", [500, 1000, 1020, 5000])
@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"text":', b"}")])
def test_deep_nesting_is_a_bad_request_wherever_it_is(server, depth, opening, closing):
    nested = opening * depth + b"0" + closing * depth
    for body in (
        b"%s",
        b'{"instances": ["a"], "signature_name": %s}',
        b'{"instances": ["\xff"], "signature_name": %s}',
        b'{"instances": [%s]}',
        b'{"instances": [{"b64": %s}]}',
        b'{"inputs": %s}',
    ):
        assert server.ask(PREDICT, body % nested)[0] == 400


@pytest.mark.parametrize(
    "broken",
    [b"\xff", b"\xf0\x9f\x99", b"\xed\xa0\xbd", b"\xc0\xaf", rb"\ud83d", rb"\ude42\ud83d"],
)
def test_a_broken_character_gets_the_saved_models_answer(server, saved_model, broken):
    texts = [b"good%sfilm" % broken, b"a dull plot%s" % broken, "a good café 🙂".encode()]
    status, answer = server.ask(PREDICT, b'{"inputs": ["%s"]}' % b'", "'.join(texts))
    # Half a surrogate pair reaches the graph as the three bytes that would encode it.
    raw = [
        text.replace(rb"\ud83d", b"\xed\xa0\xbd").replace(rb"\ude42", b"\xed\xb9\x82")
        for text in texts
    ]
    expected = saved_model.signatures["serving_default"](text=tf.constant(raw))
    assert status == 200
    np.testing.assert_allclose(
        answer["outputs"]["probabilities"], expected["probabilities"], atol=1e-4
    )


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "localhost:8501", 200),
        ("Host", "LOCALHOST.", 200),
        ("Host", "[::1]:8501", 200),
        ("Host", "127.0.0.2", 200),
        ("Host", "proxy.example:443", 200),
        ("Host", "second.example", 200),
        ("Host", "other.example:8501", 403),
        ("Host", "localhost.other.example", 403),
        ("Host", "127.0.0.1.other.example", 403),
        ("Host", "localhost@other.example", 403),
        ("Host", "0.0.0.0:8501", 403),
        ("Host", "é", 403),
        ("Origin", "http://localhost:3000", 200),
        ("Origin", "https://proxy.example", 200),
        ("Origin", "http://other.example", 403),
        ("Origin", "https://sub.proxy.example", 403),
        ("Origin", "null", 403),
    ],
)
def test_only_local_and_allowed_names_are_answered(server, header, value, status):
    for path, body in [(PREDICT, {"instances": ["a"]}), (STATUS, None)]:
        actual, answer = server.ask(path, body, {header: value})
        assert actual == status
        assert status == 200 or "--allow-host" in answer["error"]


def test_allow_host_takes_one_name(mvcnn, run):
    assert "one name" in mvcnn("serve", run, "--allow-host", "a.example,b.example", status=2)


@pytest.mark.parametrize("page", ["docs/serving.md", "notebooks/4-serving.ipynb"])
def test_docker_is_told_to_publish_on_loopback_only(page):
    text = (Path(__file__).parents[2] / page).read_text("utf-8")
    assert set(re.findall(r"docker run .*?-p (\S+)", text)) == {"127.0.0.1:8501:8501"}


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("POST", "/v1/models/other:predict", 404, "no model 'other'"),
        ("GET", "/v1/models/other/metadata", 404, "no model 'other'"),
        ("POST", "/v1/models/model/versions/2:predict", 404, "no version 2"),
        ("GET", "/v1/models/model/versions/0", 404, "no version 0"),
        ("POST", "/v1/models/model/labels/stable:predict", 400, "no labels"),
        ("POST", "/v1/models/model:classify", 400, "Use :predict"),
        ("POST", "/v1/models/model", 400, "Malformed"),
        ("GET", PREDICT, 400, "Malformed"),
        ("PUT", PREDICT, 405, "Not Allowed"),
        ("GET", "/", 404, "Not Found"),
    ],
)
def test_a_wrong_path_gets_its_cause(server, method, path, status, cause):
    answer = server.ask(path, {"instances": ["a"]}, method=method)
    assert answer[0] == status and cause in answer[1]["error"]


def test_a_batch_is_answered_up_to_the_limit(server):
    status, answer = server.ask(PREDICT, {"inputs": ["good"] * MAX_TEXTS})
    assert (status, answer["outputs"]["label"]) == (200, ["pos"] * MAX_TEXTS)
    status, answer = server.ask(PREDICT, {"inputs": ["good"] * (MAX_TEXTS + 1)})
    assert status == 413 and f"{MAX_TEXTS:,}" in answer["error"]


def test_a_body_is_answered_up_to_the_limit_however_it_is_sent(server):
    largest = b'{"instances": ["good"]}'.ljust(MAX_BODY_BYTES)
    assert server.ask(PREDICT, largest)[0] == 200
    assert server.ask(PREDICT, iter([largest, b" "]))[0] == 413
    packed = {"Content-Encoding": "gzip"}
    assert server.ask(PREDICT, gzip.compress(largest + b" "), packed)[0] == 413
    assert "not gzip" in server.ask(PREDICT, b"plain", packed)[1]["error"]
    with server.connect() as connection:  # The refusal comes before any of the body is sent.
        connection.putrequest("POST", PREDICT)
        connection.putheader("Content-Length", MAX_BODY_BYTES + 1)
        connection.endheaders()
        status, answer = read(connection)
    assert status == 413 and f"{MAX_BODY_BYTES:,}" in answer["error"]


@pytest.mark.parametrize(("path", "status"), [(PREDICT, 413), ("/v1/models/other:predict", 404)])
def test_a_client_that_sends_everything_before_it_reads_gets_its_refusal(server, path, status):
    as_urllib_does = {"Connection": "close"}
    assert server.ask(path, bytes(3 * MAX_BODY_BYTES), as_urllib_does)[0] == status


def test_a_port_that_is_taken_is_one_line(mvcnn, server, run):
    (line,) = mvcnn("serve", run, "--port", server.port, status=2).splitlines()
    assert "--port" in line
