"""Listens on a port, and runs uvicorn there until a signal stops it."""

import contextlib
import ipaddress
import logging
import signal
import socket

import uvicorn
from starlette.types import ASGIApp

from mvcnn_runtime.errors import InputError

logger = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 20  # after a signal; Kubernetes, for one, kills the process after 30
_SECONDS_IDLE = 75  # more than the 60 after which common proxies drop a connection themselves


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
    return listener


def run_server(app: ASGIApp, listener: socket.socket, path: str) -> None:
    """On SIGTERM or Ctrl-C it finishes the open requests, and returns."""
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # A client may have put a text in the URL.
        proxy_headers=False,
        timeout_keep_alive=_SECONDS_IDLE,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    server = uvicorn.Server(config)
    host, port, *_ = listener.getsockname()
    with contextlib.ExitStack() as handlers:
        # uvicorn ends by raising the signal again, for the handler that it found in place.
        for number in (signal.SIGINT, signal.SIGTERM):
            handlers.callback(signal.signal, number, signal.signal(number, server.handle_exit))
        if not ipaddress.ip_address(host).is_loopback:
            logger.warning("There is no authentication: whoever can reach this port may use it.")
        logger.info("Serving at http://%s:%d%s", f"[{host}]" if ":" in host else host, port, path)
        server.run([listener])
