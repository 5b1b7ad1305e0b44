"""The bytes of a request, up to a limit, and of an answer."""

import asyncio
import contextlib
import gzip
import io
import zlib
from typing import Any

import orjson
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

MAX_BODY_BYTES = 8 << 20

_SECONDS_TO_DISCARD = 5


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


class Refusal(Json):
    """An error, which is sent at once. The rest of the request is then read and discarded.

    Many clients read nothing until they have sent everything. If the connection were closed before
    that, they would see a broken pipe, and not the cause.
    """

    def __init__(self, request: Request, error: HTTPException) -> None:
        super().__init__({"error": error.detail}, error.status_code, error.headers)
        self._request = request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **start})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        # RuntimeError is Starlette's way to say that the body has been read to its end.
        with contextlib.suppress(RuntimeError, ClientDisconnect, TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_DISCARD):
                async for _ in self._request.stream():
                    pass
        await send({"type": "http.response.body"})


async def read_body(request: Request) -> bytes:
    """Starlette's own limit answers in plain text, where a client of this API expects JSON."""
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            _check_size(len(body))
    except ClientDisconnect:
        raise HTTPException(400, "The request ended before its body did.") from None
    return bytes(body)


def unpacked(body: bytes) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise HTTPException(400, "The body is not gzip, as Content-Encoding says.") from None
    _check_size(len(content))
    return content


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(
            413, f"The body is over the limit of {MAX_BODY_BYTES:,} bytes. Send it in parts."
        )
