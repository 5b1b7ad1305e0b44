"""Keeps web pages away from a server on loopback, by their `Host` and `Origin`, as Jupyter does.

A page can have its own name resolve to 127.0.0.1, which is called DNS rebinding. The browser then
lets it read the server's answers, but still sends the page's name in these two headers.
"""

import functools
import ipaddress
import re
from collections.abc import Iterable

from starlette.exceptions import HTTPException
from starlette.types import Scope

from mvcnn_runtime.errors import InputError

_ADDRESS = re.compile(r"(?:https?://)?(?:\[(?P<ipv6>[\da-f:.]+)\]|(?P<name>[\w.-]+))(?::\d*)?/?")


def check_host(scope: Scope, allowed: frozenset[str]) -> None:
    """Refuses a request that names a host which is neither local nor allowed."""
    for header, value in scope["headers"]:
        if header in (b"host", b"origin") and not _is_allowed(value, allowed):
            raise HTTPException(
                403,
                f"The {header.decode().title()} {value.decode('latin-1')!r:.80} is not this "
                "machine. If it is your proxy, start the server with --allow-host and its name.",
            )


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
        return name in (*allowed, "localhost") or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
