"""A server's life: new models, damaged ones, its log and its end."""

import shutil
import signal
import sys
import time

import pytest

from mvcnn_cli.answering import open_answerer
from mvcnn_cli.server import watching
from mvcnn_cli.server.watching import WatchedModel
from mvcnn_tf.runs import folder as run_folder
from tests.cli.commands import FIXTURES
from tests.cli.servers import (
    BODY,
    PREDICT,
    read,
    serving,
    serving_in_thread,
    steady_clients,
    wait_until,
)


def version(server):
    return server.ask("/v1/models/model")[1]["model_version_status"][0]["version"]


def assert_predict_agrees(server, folder):
    (served,) = server.ask(PREDICT, BODY)[1]["predictions"]
    (expected,) = open_answerer(str(folder)).assess(["a good film"]).probabilities
    assert served["probabilities"] == pytest.approx(expected, abs=1e-4)


def test_a_damaged_model_is_left_and_a_new_one_taken_up(copy_of_run, tagger, tmp_path):
    file = copy_of_run / "model.safetensors"
    with serving(copy_of_run, tmp_path / "log") as server, steady_clients(server) as answers:
        file.write_bytes(file.read_bytes()[:-100])  # in place, as an interrupted `cp` leaves it
        server.wait_for("Still serving version 1. .*model.safetensors")
        assert version(server) == "1"

        run_folder.write_run(copy_of_run, tagger, {}, "a report")
        server.wait_for("Now serving version 2")
        assert version(server) == "2" and (copy_of_run / "serving" / "2").is_dir()
        assert server.ask("/v1/models/model/versions/1:predict", BODY)[0] == 404

        shutil.rmtree(copy_of_run)
        server.wait_for("Still serving version 2")
    assert set(answers) == {(200, ("neg", "pos")), (200, tuple(tagger.labels))}
    assert answers[-1][1] == tuple(tagger.labels)


def test_a_runtime_file_from_another_run_is_said_not_to_be_served(copy_of_run, tmp_path):
    other = FIXTURES / "format-4" / "tuned"
    with serving(copy_of_run, tmp_path / "log") as server:
        before = server.ask(PREDICT, BODY)
        shutil.copy(other / "model.safetensors", copy_of_run)
        server.wait_for("Still serving version 1. .*model.safetensors is not used.*copy its own")
        assert (version(server), server.ask(PREDICT, BODY)) == ("1", before)
        assert_predict_agrees(server, copy_of_run)

        shutil.copy(other / "model.keras", copy_of_run)
        server.wait_for("Now serving version 2")
        assert server.ask(PREDICT, BODY) != before
        assert_predict_agrees(server, other)
    assert "through TensorFlow" not in server.log.read_text()


def test_only_another_model_takes_a_new_version_number(copy_of_run, caplog, monkeypatch):
    monkeypatch.setattr(watching, "_SECONDS_BETWEEN_LOOKS", 0.02)
    caplog.set_level("INFO", watching.__name__)
    served = WatchedModel(str(copy_of_run), threads=None)

    def after(change, *arguments):
        caplog.clear()
        change(*arguments)
        wait_until(lambda: "serving version" in caplog.text)
        number, model = served.current.number, served.current.model
        assert f"serving version {number}" in caplog.text
        assert model.classes.names == open_answerer(str(copy_of_run)).classes.names
        return number, model.classes.multi

    with served.watching():
        assert after((copy_of_run / "model.safetensors").touch) == (1, False)
        assert after((copy_of_run / "model.keras").unlink) == (1, False)
        other = FIXTURES / "format-3" / "multi_label.keras"
        assert after(shutil.copyfile, other, copy_of_run / "model.keras") == (2, True)
        assert after((copy_of_run / "model.keras").touch) == (2, True)
        assert after((copy_of_run / "model.keras").unlink) == (3, False)


def test_a_run_that_needs_tensorflow_is_served_too(copy_of_run, tagger):
    (copy_of_run / "serving" / "7").mkdir()
    tagger.save(copy_of_run / "model.keras")
    version = WatchedModel(str(copy_of_run), threads=None).current
    assert (version.number, version.model.uses_tensorflow) == (7, True)
    with serving_in_thread(version.model) as (server, _):
        outputs = server.ask(PREDICT, b'{"inputs": ["a good film", "a \xff film"]}')[1]["outputs"]
        assert outputs["classes"][1] == tagger.labels
        assert server.ask(PREDICT, {"inputs": []})[1]["outputs"]["label"] == []


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_after_the_open_request(run, tmp_path, stop):
    with serving(run, tmp_path / "log") as server, server.connect() as slow:
        slow.putrequest("POST", PREDICT)
        slow.putheader("Content-Length", len(BODY))
        slow.endheaders(BODY[:5])
        with server.connect() as idle:
            idle.request("GET", "/v1/models/model")  # By its answer, the slow one has been seen.
            read(idle)
            server.process.send_signal(stop)
            assert idle.sock.recv(1) == b""
        time.sleep(0.3)
        slow.send(BODY[5:])
        status, answer = read(slow)
        assert (status, answer["predictions"][0]["label"]) == (200, "pos")
        assert server.process.wait(60) == 0


_FAILS_ON_ONE_TEXT = """
import sys
sys.modules["tensorflow"] = sys.modules["mvcnn_tf"] = None
from mvcnn_cli.main import main
from mvcnn_cli.server import signature

answer = signature.answer
signature.answer = lambda *x: int(x[3].values[0]) if "fails" in x[3].values[0] else answer(*x)
sys.exit(main())
"""


def test_no_text_reaches_the_log_and_no_tensorflow_is_needed(run, tmp_path):
    command = [sys.executable, "-c", _FAILS_ON_ONE_TEXT]
    with serving(run, tmp_path / "log", command=command) as server:
        with server.connect() as connection:  # a client that leaves in the middle
            connection.request("POST", PREDICT, b'{"instances": ["secret', {"Content-Length": 99})
        requests = [
            (f"{PREDICT}?secret", {"instances": ["secret"]}),
            (PREDICT, {"instances": [["secret"]]}),
            (PREDICT, b"secret"),
            ("/v1/models/secret", None),
            (PREDICT, {"instances": ["secret that fails"]}),
        ]
        assert [server.ask(*request)[0] for request in requests] == [200, 400, 400, 404, 500]
        server.process.terminate()
        assert server.process.wait(60) == 0
    log = server.log.read_text()
    assert "ValueError" in log and "secret" not in log and "ClientDisconnect" not in log
