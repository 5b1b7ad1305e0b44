"""`mvcnn serve` on a free port of loopback, as a process of its own or in a thread."""

import contextlib
import http.client
import json
import re
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from prometheus_client.parser import text_string_to_metric_families

from mvcnn_cli.server.metrics import Metrics
from mvcnn_cli.server.routes import make_app
from mvcnn_cli.server.running import listen, make_server
from mvcnn_cli.server.watching import Version
from tests.cli.commands import COMMAND

STATUS = "/v1/models/model"
PREDICT = f"{STATUS}:predict"
BODY = json.dumps({"instances": ["a good film"]}).encode()


@dataclass
class Server:
    process: subprocess.Popen | None = None
    log: Path | None = None
    port: int = 0

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def send(self, data=b""):
        """Returns a socket that has sent `data`, and has too small a buffer for a large answer."""
        client = socket.socket()
        client.settimeout(60)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        client.connect(("127.0.0.1", self.port))
        client.sendall(data)
        return client

    def ask(self, path, body=None, headers=None, method=None):
        """The status and the JSON. A dictionary or a list is sent as JSON."""
        data = json.dumps(body) if isinstance(body, dict | list) else body
        with self.connect() as connection:
            method = method or ("GET" if body is None else "POST")
            connection.request(method, path, data, headers or {})
            return read(connection)

    def wait_for(self, pattern):
        deadline = time.monotonic() + 60
        while not (found := re.search(pattern, self.log.read_text())):
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.02)
        return found


def read(connection):
    response = connection.getresponse()
    assert response.headers["Content-Type"] == "application/json"
    return response.status, json.loads(response.read())


def scraped(server):
    """The page of metrics, and its samples by their name without `mvcnn_` and their labels."""
    with server.connect() as connection:
        connection.request("GET", "/metrics")
        page = connection.getresponse().read().decode()
    samples = [x for family in text_string_to_metric_families(page) for x in family.samples]
    return page, {(x.name.removeprefix("mvcnn_"), *x.labels.values()): x.value for x in samples}


@contextlib.contextmanager
def steady_clients(server, path=PREDICT):
    """Yields a list, which fills with the status and the classes of each answer."""
    answers, stop = [], threading.Event()

    def ask_again_and_again(body):
        with server.connect() as connection:
            while not stop.wait(0.005):
                connection.request("POST", path, body)
                status, answer = read(connection)
                answers.append((status, tuple(answer["predictions"][0]["classes"])))

    with ThreadPoolExecutor() as clients:
        # The longer one is answered on a thread.
        asking = [clients.submit(ask_again_and_again, body) for body in (BODY, BODY.ljust(5000))]
        try:
            yield answers
        finally:
            stop.set()
    for client in asking:
        client.result()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextlib.contextmanager
def serving_in_thread(model):
    """Yields the server, and the `Connections` that it keeps."""
    served = SimpleNamespace(current=Version(1, model), failures=0)
    metrics = Metrics(served)
    server = make_server(make_app(served, "model", metrics), metrics.count_request)
    with listen("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Server(port=port), server.config.http.args[0]
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def serving(model, log, *flags, command=COMMAND):
    arguments = [*command, "serve", model, "--port", "0", *flags]
    with log.open("wb") as file, subprocess.Popen(arguments, stdout=file, stderr=file) as process:
        try:
            server = Server(process, log)
            server.port = int(server.wait_for(r"http://127\.0\.0\.1:(\d+)")[1])
            yield server
        finally:
            process.kill()
