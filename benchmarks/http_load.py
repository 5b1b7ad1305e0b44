"""`mvcnn serve` under load from wrk, beside a server that runs no model.

    python -m benchmarks.http_load [MODEL] [--metrics]

Each request holds one SST-2 test sentence, or 100 of them. The peer is a Starlette route on
the same uvicorn that returns a fixed answer, so it shows what HTTP alone costs on this machine.

With --metrics, the peer is our own server with its counting and its test of familiarity taken out,
and the two take turns. MODEL should then be a run folder, since only such a model measures drift.
"""

import argparse
import contextlib
import dataclasses
import json
import logging
import re
import statistics
import subprocess
import sys
import tempfile
import types
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from benchmarks.records import record
from mvcnn_cli.server.routes import make_app
from mvcnn_cli.server.running import listen, run_server
from mvcnn_cli.server.watching import Version, WatchedModel

LOADS = ((1, 1), (32, 1), (32, 100))  # clients, and texts in a request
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
        return _serve_uncounted(arguments.model) if arguments.metrics else _serve_fixed_answer()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        texts = _prepare(arguments.model, folder)
        with (
            _server("mvcnn_cli", "serve", scratch, "--port", "0") as ours,
            _server(
                "benchmarks.http_load", scratch, "--peer", *["--metrics"] * arguments.metrics
            ) as peer,
        ):
            for clients, batch in LOADS:
                starts = range(0, len(texts) - batch + 1, batch)
                bodies = [json.dumps({"instances": texts[at : at + batch]}) for at in starts]
                (folder / "bodies").write_text("\n".join(bodies))
                name = Path(arguments.model).name
                load = {"model": name, "clients": clients, "texts_per_request": batch}
                if arguments.metrics:
                    cost = _in_turns(ours, peer, folder, clients, arguments.seconds)
                    record("http_metrics", load | cost)
                    continue
                row = _load(ours, folder, clients, arguments.seconds)
                empty = _load(peer, folder, clients, max(arguments.seconds // 2, 1))
                share = round(row["requests_per_second"] / empty["requests_per_second"], 2)
                record("http_load", {**load, **row, "share_of_empty_server": share})


def _in_turns(ours: str, peer: str, folder: Path, clients: int, rounds: int) -> dict[str, float]:
    """Gives each server a second at a time, so that a busy machine slows both alike."""

    def rate(url: str) -> float:
        return _load(url, folder, clients, 1)["requests_per_second"]

    pairs = []
    for _ in range(rounds + 1):
        pairs.append((rate(ours), rate(peer)))
        urllib.request.urlopen(urllib.parse.urljoin(ours, "/metrics")).close()
    pairs = pairs[1:]  # The first round fills the caches of words.
    return {
        "requests_per_second": statistics.median(a for a, _ in pairs),
        "without_metrics": statistics.median(b for _, b in pairs),
        "share_of_throughput": round(statistics.median(a / b for a, b in pairs), 3),
    }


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


def _serve_uncounted(folder: str) -> None:
    def nothing(*_: object) -> None:
        return None

    served = WatchedModel(folder, threads=None)
    served.current = Version(1, dataclasses.replace(served.current.model, watch=None))
    metrics: Any = types.SimpleNamespace(count_request=nothing, count_texts=nothing)
    with served.watching():
        app = make_app(served, "model", metrics, frozenset())
        run_server(app, listen("127.0.0.1", 0), _PATH, nothing)


def _serve_fixed_answer() -> None:
    async def answer(request: Request) -> Response:
        await request.body()
        return Response(b'{"predictions": []}', media_type="application/json")

    app = Starlette(routes=[Route(f"{_PATH}:predict", answer, methods=["POST"])])
    run_server(app, listen("127.0.0.1", 0), _PATH, print)


if __name__ == "__main__":
    main()
