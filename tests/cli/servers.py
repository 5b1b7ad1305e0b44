"""`mvcnn serve` as a process of its own, on a free port of loopback."""

import contextlib
import http.client
import json
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from tests.cli.commands import COMMAND

PREDICT = "/v1/models/model:predict"


@dataclass
class Server:
    process: subprocess.Popen
    log: Path
    port: int = 0

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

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
