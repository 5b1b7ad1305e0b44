"""`mvcnn serve`."""

from argparse import Namespace
from typing import TextIO
from urllib.parse import quote

from mvcnn_cli.server.hosts import LocalOnly, allowed_names
from mvcnn_cli.server.routes import make_app
from mvcnn_cli.server.running import is_loopback, listen, run_server
from mvcnn_cli.server.watching import WatchedModel


def run(arguments: Namespace, results: TextIO) -> None:
    allowed = allowed_names(arguments.allow_host)
    # The port comes first: one that is taken is reported at once, and an early client just waits.
    with listen(arguments.host, arguments.port) as listener:
        served = WatchedModel(arguments.model, arguments.threads)
        with served.watching():
            app = make_app(served, arguments.name)
            if is_loopback(listener):
                app = LocalOnly(app, allowed | {arguments.host.lower()})
            run_server(app, listener, f"/v1/models/{quote(arguments.name)}")
