"""`mvcnn serve`: TF Serving's REST API, on uvicorn and Starlette.

`running` listens, `connections` holds clients to the limits, `hosts` turns web pages away, and
`routes` answers. `bodies` receives a request, `lanes` gives it its turn, and `requests` finds its
texts. They go to the model that `watching` keeps current, and `signature` shapes the answer as the
SavedModel's. `metrics` counts it all for Prometheus, and `drift` holds it against validation.
"""

import os
from collections.abc import Iterable
from urllib.parse import quote

from mvcnn_cli.server.hosts import allowed_names
from mvcnn_cli.server.metrics import Metrics
from mvcnn_cli.server.routes import make_app
from mvcnn_cli.server.running import is_loopback, listen, run_server
from mvcnn_cli.server.watching import WatchedModel

__all__ = ["serve"]


def serve(
    model: str | os.PathLike[str],
    *,
    name: str = "model",
    host: str = "127.0.0.1",
    port: int = 8501,
    allow_host: Iterable[str] = (),
    threads: int | None = None,
) -> None:
    """Answers over HTTP until Ctrl-C or SIGTERM. The arguments are the flags of `mvcnn serve`."""
    allowed = allowed_names([allow_host] if isinstance(allow_host, str) else allow_host)
    # The port comes first: one that is taken is reported at once, and an early client just waits.
    with listen(host, port) as listener:
        served = WatchedModel(os.fspath(model), threads)
        metrics = Metrics(served)
        hosts = allowed | {host.lower()} if is_loopback(listener) else None
        with served.watching():
            app = make_app(served, name, metrics, hosts)
            run_server(app, listener, f"/v1/models/{quote(name)}", metrics.count_request)
