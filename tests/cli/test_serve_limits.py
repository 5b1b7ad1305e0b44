"""Slow clients, too many clients, and large requests beside small ones."""

import contextlib
import dataclasses
import gzip
import http.client
import json
import select
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from mvcnn_cli.answering import open_answerer
from mvcnn_cli.server import connections
from tests.cli.commands import FIXTURES
from tests.cli.servers import PREDICT, STATUS, serving, serving_in_thread, wait_until

MODEL = FIXTURES / "runtime-1"
MEGABYTE = 1 << 20
SMALL = {"instances": ["good"]}
HEALTH_CHECK = f"GET {STATUS} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def post(texts, size=0, packed=False):
    body = json.dumps({"instances": texts}).encode().ljust(size)
    body = gzip.compress(body) if packed else body
    encoding = "Content-Encoding: gzip\r\n" if packed else ""
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    return f"{head}{encoding}\r\n".encode() + body


LARGE_ANSWER = post([""] * 10_000)  # of more than a megabyte


def answer_on(client):
    with http.client.HTTPResponse(client) as response:
        response.begin()
        assert (response.status == 503) == ("Retry-After" in response.headers)
        return response.status, json.loads(response.read())


def has_news(client, seconds=0):
    return bool(select.select([client], [], [], seconds)[0])


class Gate:
    """Holds each batch that starts with the text "hold" inside the model, until it is opened."""

    def __init__(self, model):
        self.model, self.opened, self.entered = model, threading.Event(), []

    def assess(self, texts):
        if texts[0] == "hold":
            self.entered.append(texts)
            assert self.opened.wait(60)
        return self.model.assess(texts)


@pytest.fixture
def gate():
    return Gate(open_answerer(str(MODEL)))


@pytest.fixture
def start(gate, monkeypatch, caplog):
    """Starts a server with other limits. The sockets from its `send` are closed at the end."""
    with contextlib.ExitStack() as stack:

        def call(**limits):
            for name, value in {"SECONDS_BETWEEN_SWEEPS": 0.02, **limits}.items():
                monkeypatch.setattr(connections, name, value)
            model = dataclasses.replace(gate.model, assess=gate.assess)
            server, everyone = stack.enter_context(serving_in_thread(model))
            stack.callback(gate.opened.set)
            send = server.send
            server.send = lambda data=b"": stack.enter_context(send(data))
            return server, everyone

        yield call
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]


def test_a_request_that_stops_anywhere_is_timed_out(start):
    server, everyone = start(SECONDS_BEHIND=0.2)
    chunked = f"POST {PREDICT} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{{\r\n".encode()
    starts = [b"", b"\r\n", HEALTH_CHECK[:-2], post(["a"])[:-1], post([], MEGABYTE)[:-1], chunked]
    clients = [server.send(data) for data in starts]
    clients.append(reused := server.send(HEALTH_CHECK))
    answer_on(reused)
    reused.sendall(HEALTH_CHECK[:5])
    for client in clients:
        assert answer_on(client)[0] == 408
        assert client.recv(1) == b""
    wait_until(lambda: not everyone.open)


@pytest.mark.parametrize("beginning", [HEALTH_CHECK[:-2] + b"Note: ", post([], 9000)[:200]])
def test_a_drip_does_not_keep_a_request_alive(start, beginning):
    server, _ = start(SECONDS_BEHIND=0.2)
    client = server.send(beginning)
    with contextlib.suppress(ConnectionError):
        wait_until(lambda: has_news(client, 0.01) or not client.send(b" "))
    assert answer_on(client)[0] == 408


@pytest.mark.parametrize("requests", [1, 3])
def test_a_client_that_does_not_read_is_dropped(start, requests):
    server, everyone = start(SECONDS_BEHIND=0.2)
    client = server.send(LARGE_ANSWER * requests)
    assert has_news(client, 60)
    wait_until(lambda: not everyone.open)
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        answer_on(client)


def test_slow_but_steady_clients_and_a_slow_model_are_waited_for(start, gate, monkeypatch):
    """Thirty seconds pass on the server's clock, one for each piece that is sent and read."""
    seconds = 0
    monkeypatch.setattr(connections, "time", SimpleNamespace(monotonic=lambda: seconds))
    server, _ = start(SECONDS_BETWEEN_SWEEPS=0.005)
    idle, waiting = server.send(HEALTH_CHECK), server.send(post(["hold"], MEGABYTE))
    wait_until(lambda: gate.entered)
    answer_on(idle)
    reader = http.client.HTTPResponse(server.send(LARGE_ANSWER))
    reader.begin()
    upload, sender, received = post(["a"], 600_000), server.send(), b""
    for at in range(0, len(upload), 20_000):
        sender.sendall(upload[at : at + 20_000])
        received += reader.read(40_000)
        seconds += 1
        time.sleep(0.01)
    assert len(json.loads(received + reader.read())["predictions"]) == 10_000
    gate.opened.set()
    idle.sendall(HEALTH_CHECK)
    assert [answer_on(client)[0] for client in (sender, waiting, idle)] == [200] * 3


def test_an_idle_connection_is_closed_without_an_error(start):
    server, _ = start(SECONDS_IDLE=0.1)
    client = server.send(HEALTH_CHECK)
    assert (answer_on(client)[0], client.recv(1)) == (200, b"")


@pytest.mark.parametrize("headers", [b"Note: " + b"a" * MEGABYTE, b"a: b\r\n" * 200], ids=len)
def test_endless_headers_are_refused(start, headers):
    server, _ = start()
    assert answer_on(server.send(HEALTH_CHECK[:-2] + headers))[0] == 431


def test_requests_may_be_sent_ahead_of_their_answers_up_to_a_limit(start):
    server, _ = start(MAX_PIPELINED=4)
    last = HEALTH_CHECK[:-2] + b"Connection: close\r\n\r\n"
    with server.send(post(["a"], 5000) * 3 + last).makefile("rb") as answers:
        assert answers.read().count(b"200 OK") == 4
    assert answer_on(server.send(HEALTH_CHECK * 50))[0] == 429


@pytest.mark.parametrize("held_back", [0, len(json.dumps(SMALL))])
def test_an_offer_of_http_2_is_ignored(start, held_back):
    server, _ = start()
    offer = b"\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"
    request = post(["good"]).replace(b"\r\n", offer, 1)
    client = server.send(request[: len(request) - held_back])
    expected = server.ask(PREDICT, SMALL)
    client.sendall(request[len(request) - held_back :] + HEALTH_CHECK[:5])
    assert answer_on(client) == expected
    client.sendall(HEALTH_CHECK[5:])
    assert answer_on(client)[0] == 200


@pytest.mark.parametrize(
    "start_line", [b"not HTTP", b"CONNECT a:80 HTTP/1.1", b"GET /\xff HTTP/1.1"]
)
def test_what_is_not_a_request_gets_its_error_in_json(start, start_line):
    server, _ = start()
    assert answer_on(server.send(start_line + b"\r\n\r\n"))[0] == 400


def test_the_longest_stalled_connection_makes_way_for_a_new_one(start, gate):
    server, everyone = start(MAX_CONNECTIONS=4)
    working = server.send(post(["hold"], MEGABYTE))
    wait_until(lambda: gate.entered)
    stalled = [server.send() for _ in range(10)]
    assert server.ask(PREDICT, SMALL)[0] == 200
    assert [answer_on(client)[0] for client in stalled[:8]] == [503] * 8
    assert len(everyone.open) <= 4 and not has_news(stalled[-1])
    gate.opened.set()
    assert answer_on(working)[0] == 200


def test_waiting_batches_leave_connections_for_the_health_check(start, gate):
    server, everyone = start(MAX_CONNECTIONS=8)
    batch = post(["hold"], MEGABYTE)
    batches = [server.send(batch) for _ in range(7)]
    wait_until(lambda: gate.entered and everyone.queued == 6)
    assert [answer_on(server.send(batch))[0] for _ in range(3)] == [503] * 3
    assert server.ask(STATUS)[0] == server.ask(PREDICT, SMALL)[0] == 200
    gate.opened.set()
    assert [answer_on(client)[0] for client in batches] == [200] * 7


_WITH_FEW_FILES = """
import resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
from mvcnn_cli.main import main
sys.exit(main())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_stalled_clients_cannot_use_up_the_open_files(tmp_path):
    command = [sys.executable, "-c", _WITH_FEW_FILES]
    with (
        serving(MODEL, tmp_path / "log", command=command) as server,
        contextlib.ExitStack() as stalled,
    ):
        for _ in range(150):
            stalled.enter_context(server.send(post(["a"])[:-1]))
        assert server.ask(PREDICT, SMALL)[0] == server.ask(STATUS)[0] == 200


def test_stalled_uploads_give_up_their_memory_to_a_good_one(start):
    server, everyone = start(MAX_BYTES_IN_FLIGHT=3 * MEGABYTE)
    upload = post(["a"], MEGABYTE)
    stalled = [server.send(upload[:-1]) for _ in range(8)]
    wait_until(lambda: sum(map(has_news, stalled)) == 6)
    assert [answer_on(client)[0] for client in filter(has_news, stalled)] == [503] * 6
    assert answer_on(server.send(upload))[0] == 200
    assert sum(each.held_bytes for each in list(everyone.open)) <= 3 * MEGABYTE


def test_unread_answers_count_as_bytes_in_flight(start, monkeypatch):
    server, _ = start(MAX_BYTES_IN_FLIGHT=MEGABYTE // 4, SECONDS_BEHIND_WHEN_FULL=60)
    unread = server.send(LARGE_ANSWER)
    assert has_news(unread, 60)
    assert answer_on(server.send(LARGE_ANSWER))[0] == 503
    assert server.ask(PREDICT, SMALL)[0] == 200
    monkeypatch.setattr(connections, "SECONDS_BEHIND_WHEN_FULL", 0)
    assert answer_on(server.send(LARGE_ANSWER))[0] == 200
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        answer_on(unread)


def test_past_the_limit_a_batch_gets_503_while_the_others_still_wait(start, gate):
    server, everyone = start(MAX_BYTES_IN_FLIGHT=5 * MEGABYTE // 2)
    batch = post(["hold"], MEGABYTE)
    admitted = [server.send(batch), server.send(batch)]
    wait_until(lambda: gate.entered and everyone.queued)
    assert answer_on(server.send(batch))[0] == 503
    assert server.ask(PREDICT, SMALL)[0] == 200
    gate.opened.set()
    assert [answer_on(client)[0] for client in admitted] == [200, 200]
    assert answer_on(server.send(batch))[0] == 200


@pytest.mark.parametrize("packed", [False, True])
def test_smaller_requests_finish_before_the_large_batches_that_came_first(start, gate, packed):
    server, everyone = start()
    batches = [server.send(post(["hold"], MEGABYTE, packed)) for _ in range(16)]
    wait_until(lambda: gate.entered and everyone.queued == 15)
    for request in (HEALTH_CHECK, post(["a"]), post(["a"], 5000, packed), post(["a"] * 5000)):
        assert answer_on(server.send(request))[0] == 200
    assert len(gate.entered) == 1 and not any(map(has_news, batches))
    gate.opened.set()
    assert [answer_on(client)[0] for client in batches] == [200] * 16


def test_no_work_is_done_for_a_client_that_has_left(start, gate):
    server, everyone = start()
    first = server.send(post(["hold"], MEGABYTE))
    wait_until(lambda: gate.entered)
    with server.send(post(["hold"], MEGABYTE)):
        wait_until(lambda: everyone.queued)
    wait_until(lambda: not everyone.queued)
    gate.opened.set()
    assert (answer_on(first)[0], len(gate.entered)) == (200, 1)
