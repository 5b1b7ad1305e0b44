"""`mvcnn serve` under load from wrk, beside a server that runs no model.

    python -m benchmarks.http_load [MODEL] [--metrics]

Each request holds one SST-2 test sentence, or 100 of them. The peer is a Starlette route on
the same uvicorn that returns a fixed answer, so it shows what HTTP alone costs on this machine.

With --metrics, one server takes turns at answering as usual, and with its counting and its test of
familiarity taken out. MODEL should then be a run folder, since only such a model measures drift.
"""

import argparse
import contextlib
import dataclasses
import itertools
import json
import logging
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from prometheus_client import generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from benchmarks.records import record
from mvcnn_cli.server.metrics import Metrics
from mvcnn_cli.server.routes import make_app
from mvcnn_cli.server.running import listen, run_server
from mvcnn_cli.server.watching import Version, WatchedModel

LOADS = ((1, 1), (32, 1), (32, 100))  # clients, and texts in a request
_LOADS_FOR_METRICS = ((1, 1), (32, 1), (1, 100))  # Long requests at once would overlap the turns.
_REQUESTS_IN_A_TURN, _TURNS_BETWEEN_SCRAPES = 100, 200
_PATH = "/v1/models/model"

# wrk sends the file's lines in turn. It counts a status over 399 as an error.
_SCRIPT = """
local requests, sent = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    table.insert(requests, wrk.format("POST", nil, nil, body))
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local e = summary.errors
  print(string.format("%d %d %d %d %d", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99),
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="mvcnn_plus:sst2")
    parser.add_argument("--seconds", type=int, default=5, help="of each load")
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--metrics", action="store_true", help="measure what /metrics costs")
    arguments = parser.parse_args()
    if arguments.peer:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("mvcnn_cli").setLevel(logging.INFO)  # for the line with the address
        return _serve_in_turns(arguments.model) if arguments.metrics else _serve_fixed_answer()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        texts = _prepare(arguments.model, folder)
        for clients, batch in _LOADS_FOR_METRICS if arguments.metrics else LOADS:
            starts = range(0, len(texts) - batch + 1, batch)
            bodies = [json.dumps({"instances": texts[at : at + batch]}) for at in starts]
            (folder / "bodies").write_text("\n".join(bodies))
            name = Path(arguments.model).name
            load = {"model": name, "clients": clients, "texts_per_request": batch}
            if arguments.metrics:
                record("http_metrics", load | _cost_of_metrics(folder, clients, arguments.seconds))
            else:
                record("http_load", load | _beside_the_peer(folder, clients, arguments.seconds))


def _beside_the_peer(folder: Path, clients: int, seconds: int) -> dict[str, float]:
    with _server("mvcnn_cli", "serve", str(folder), "--port", "0") as ours:
        row = _load(ours, folder, clients, seconds)
    with _server("benchmarks.http_load", "--peer") as peer:
        empty = _load(peer, folder, clients, max(seconds // 2, 1))
    share = round(row["requests_per_second"] / empty["requests_per_second"], 2)
    return {**row, "share_of_empty_server": share}


def _cost_of_metrics(folder: Path, clients: int, seconds: int) -> dict[str, float]:
    """The server is bound by its CPU, so its throughput is the inverse of its time a request."""
    with _server("benchmarks.http_load", str(folder), "--peer", "--metrics") as url:
        row = _load(url, folder, clients, seconds)
        with urllib.request.urlopen(urllib.parse.urljoin(url, "/turns")) as answer:
            turns = json.load(answer)
    turns = turns[2 * (len(turns) // 20) :]  # The first ones fill the cache of words.
    counted, uncounted = (statistics.mean(turns[side::2]) for side in (0, 1))
    microseconds = round(1e6 * counted / _REQUESTS_IN_A_TURN, 1)
    share = round(uncounted / counted, 3)
    return {"requests": row["requests"], "cpu_us": microseconds, "share_of_throughput": share}


def _prepare(model: str, folder: Path) -> list[str]:
    """Writes the model and wrk's script, and returns the sentences."""
    from mvcnn_cli.answering import open_model
    from mvcnn_tf import datasets
    from mvcnn_tf.evaluation.scores import read_rows

    open_model(model).export(folder, "runtime")
    (folder / "load.lua").write_text(_SCRIPT)
    return read_rows(datasets.load("sst2", sentences_only=True).test)[0]


@contextlib.contextmanager
def _server(module: str, *arguments: str) -> Iterator[str]:
    command = [sys.executable, "-m", module, *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline() if process.stderr else ""
            if not (url := re.search(r"http://\S+", line)):
                raise SystemExit(f"The server did not start: {line}")
            yield f"{url[0]}:predict"
        finally:
            process.terminate()


def _load(url: str, folder: Path, clients: int, seconds: int) -> dict[str, float]:
    flags = [f"-c{clients}", "-t1", f"-d{seconds}s", "-s", str(folder / "load.lua")]
    output = subprocess.check_output(["wrk", *flags, url, "--", str(folder / "bodies")], text=True)
    requests, microseconds, median, worst, failures = map(int, output.splitlines()[-1].split())
    return {
        "requests": requests,
        "requests_per_second": round(1e6 * requests / microseconds),
        "median_ms": median / 1000,
        "p99_ms": worst / 1000,
        "failures": failures,
    }


def _serve_in_turns(folder: str) -> None:
    """Turns of a few milliseconds in one process meet the same noise, as two servers would not."""
    served = WatchedModel(folder, threads=1)
    metrics = Metrics(served)
    plain = Version(1, dataclasses.replace(served.current.model, watch=None))
    stand_in: Any = SimpleNamespace(
        current=plain, count_request=lambda *_: None, count_texts=lambda *_: None
    )
    apps = [
        make_app(served, "model", metrics, frozenset()),
        make_app(stand_in, "model", stand_in, frozenset()),
    ]
    requests = itertools.count()
    clock: list[float] = []

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == "/turns":
            turns = [end - start for start, end in itertools.pairwise(clock)]
            return await JSONResponse(turns)(scope, receive, send)
        turn, position = divmod(next(requests), _REQUESTS_IN_A_TURN)
        if not position:
            clock.append(time.process_time())
            if not turn % _TURNS_BETWEEN_SCRAPES:
                generate_latest(metrics.registry)
        await apps[turn % 2](scope, receive, send)

    run_server(app, listen("127.0.0.1", 0), _PATH, metrics.count_request)


def _serve_fixed_answer() -> None:
    async def answer(request: Request) -> Response:
        await request.body()
        return Response(b'{"predictions": []}', media_type="application/json")

    app = Starlette(routes=[Route(f"{_PATH}:predict", answer, methods=["POST"])])
    run_server(app, listen("127.0.0.1", 0), _PATH, print)


if __name__ == "__main__":
    main()
