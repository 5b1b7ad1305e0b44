"""Listens on a port, and runs uvicorn there until a signal stops it."""

import contextlib
import functools
import ipaddress
import logging
import signal
import socket
import threading
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from mvcnn_cli.server.connections import Connection, Connections
from mvcnn_cli.shell import STOP_SIGNALS
from mvcnn_runtime.errors import InputError

logger = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 20  # after a signal; Kubernetes, for one, kills the process after 30
_SECONDS_IN_A_YEAR = 365 * 24 * 3600
_SEND_BUFFER_BYTES = 256 << 10


def listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port} ({error}). Choose another --host or --port."
        ) from None
    # Connections inherit it. Without it, an answer's body waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # The system's own buffer grows to megabytes, and would hide whether a slow client is reading.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def make_server(app: ASGIApp, on_refusal: Callable[[int], object]) -> uvicorn.Server:
    protocol: Any = functools.partial(Connection, Connections(on_refusal))  # in place of a class
    config = uvicorn.Config(
        app,
        http=protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # A client may have put a text in the URL.
        proxy_headers=False,
        timeout_keep_alive=_SECONDS_IN_A_YEAR,  # `Connection` keeps the time itself.
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    return uvicorn.Server(config)


def run_server(
    app: ASGIApp, listener: socket.socket, path: str, on_refusal: Callable[[int], object]
) -> None:
    """On SIGTERM or Ctrl-C it finishes the open requests, and returns."""
    server = make_server(app, on_refusal)
    host, port, *_ = listener.getsockname()
    with contextlib.ExitStack() as handlers:
        # uvicorn ends by raising the signal again, for the handler that it found in place.
        can_listen = threading.current_thread() is threading.main_thread()
        for number in STOP_SIGNALS if can_listen else ():
            handlers.callback(signal.signal, number, signal.signal(number, server.handle_exit))
        if not is_loopback(listener):
            logger.warning("There is no authentication: whoever can reach this port may use it.")
        logger.info("Serving at http://%s:%d%s", f"[{host}]" if ":" in host else host, port, path)
        server.run([listener])
