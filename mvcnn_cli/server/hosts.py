"""Keeps web pages away from a server on loopback, by their `Host` and `Origin`, as Jupyter does.

A page can have its own name resolve to 127.0.0.1, which is called DNS rebinding. The browser then
lets it read the server's answers, but still sends the page's name in these two headers.
"""

import functools
import ipaddress
import re
from collections.abc import Iterable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from mvcnn_cli.server.bodies import Refusal
from mvcnn_runtime.errors import InputError

_ADDRESS = re.compile(r"(?:https?://)?(?:\[(?P<ipv6>[\da-f:.]+)\]|(?P<name>[\w.-]+))(?::\d*)?/?")


class LocalOnly:
    """Passes a request on to `app` unless it names a host that is neither local nor allowed."""

    def __init__(self, app: ASGIApp, allowed: frozenset[str]) -> None:
        self._app = app
        self._allowed = allowed | {"localhost"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for header, value in scope["headers"]:
            if header in (b"host", b"origin") and not _is_allowed(value, self._allowed):
                cause = (
                    f"The {header.decode().title()} {value.decode('latin-1')!r:.80} is not this "
                    "machine. If it is your proxy, start the server with --allow-host and its name."
                )
                refusal = Refusal(Request(scope, receive), HTTPException(403, cause))
                return await refusal(scope, receive, send)
        return await self._app(scope, receive, send)


def allowed_names(flags: Iterable[str]) -> frozenset[str]:
    """Reads the values of `--allow-host`, in which a scheme and a port make no difference."""
    names = set()
    for flag in flags:
        if not (name := _host_name(flag)):
            raise InputError(f"--allow-host takes one name, such as models.example.com: {flag!r}")
        names.add(name)
    return frozenset(names)


def _host_name(address: str) -> str:
    """Gives the name or the IP address in a `Host` or an `Origin`, or nothing if it has none."""
    found = _ADDRESS.fullmatch(address.lower())
    return (found["ipv6"] or found["name"].removesuffix(".")) if found else ""


@functools.lru_cache(maxsize=32)
def _is_allowed(value: bytes, allowed: frozenset[str]) -> bool:
    name = _host_name(value.decode("latin-1"))
    try:
        return name in allowed or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
