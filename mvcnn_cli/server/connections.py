"""Time-outs for slow clients, and the limits on connections and on the bytes that they hold.

uvicorn times only the pause between two requests, and its own limit on connections turns away the
newcomer, so that stalled clients could shut out a good one. Here the stalled ones make way.
"""

import asyncio
import collections
import contextlib
import math
import sys
import time
from collections.abc import AsyncIterator, Callable
from http import HTTPStatus
from typing import Any

import httptools
from starlette.exceptions import HTTPException
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from mvcnn_cli.server.bodies import Json

MAX_CONNECTIONS = 2048
MAX_BYTES_IN_FLIGHT = 128 << 20
MAX_HEADER_BYTES = 64 << 10
MAX_HEADERS = 100
MAX_PIPELINED = 128
SMALL_BYTES = 16 << 10  # A connection that holds no more is never refused for lack of memory.

LEAST_BYTES_PER_SECOND = 10_000
SECONDS_BEHIND = 20.0  # how far a client may fall behind that rate, in sending or in reading
SECONDS_BEHIND_WHEN_FULL = 2.0  # the same for a reader, when others need the memory
SECONDS_IDLE = 75  # more than the 60 after which common proxies drop a connection themselves
SECONDS_BETWEEN_SWEEPS = 0.5

_SPARE_FILES = 64  # for the listener, the event loop and the files of a new model
_BUSY = "The server is busy. Try again soon."
_RETRY = {"Retry-After": "1"}


class Connections:
    """Holds all of a server's connections to the limits. `on_refusal` hears each one's status."""

    def __init__(self, on_refusal: Callable[[int], object]) -> None:
        self.on_refusal = on_refusal
        self.open: set[Connection] = set()
        self.large: set[Connection] = set()  # those that may hold more than SMALL_BYTES
        self.queued = 0
        self.limit = _connection_limit()
        self._next_sweep: asyncio.TimerHandle | None = None

    def admit(self, newcomer: "Connection") -> None:
        """At the limit, closes the connection whose client has kept the server waiting longest."""
        if len(self.open) >= self.limit:
            waited_for = [other for other in self.open if other.awaits_client]
            evicted = min(waited_for, key=lambda other: other.kept_up_until, default=newcomer)
            evicted.drop(503, _BUSY)
            if evicted is newcomer:
                return
        self.open.add(newcomer)
        if self._next_sweep is None:
            self._sweep()

    def forget(self, connection: "Connection") -> None:
        self.open.discard(connection)
        self.large.discard(connection)

    def make_room(self) -> bool:
        """Refuses the slowest clients until the bytes in flight fit, and says whether they do."""
        self.large = {each for each in self.large if each.held_bytes > SMALL_BYTES}
        excess = sum(each.held_bytes for each in self.large) - MAX_BYTES_IN_FLIGHT
        if excess <= 0:
            return True
        stalled_first = sorted(
            (each for each in self.large if each.may_make_way()),
            key=lambda each: each.kept_up_until,
        )
        for connection in stalled_first:
            excess -= connection.held_bytes
            connection.refuse(503, _BUSY)
            if excess <= 0:
                return True
        return False

    def _sweep(self) -> None:
        """One timer serves every connection, since one for each request would slow it down."""
        for connection in list(self.open):
            connection.check_time()
        loop = asyncio.get_running_loop()
        self._next_sweep = loop.call_later(SECONDS_BETWEEN_SWEEPS, self._sweep)


class Connection(HttpToolsProtocol):
    """uvicorn's HTTP protocol, with a clock on the client and a count of the bytes held for it.

    A request finds its connection in its scope's `state`, under the key `connection`.

    Attributes:
        kept_up_until: The time up to which the client has kept to the least rate. Each byte moves
            it on, but never past the present, so a fast start does not pay for a later stall.
    """

    def __init__(self, everyone: Connections, **uvicorns: Any) -> None:
        super().__init__(**uvicorns)
        self.app_state = {"connection": self}
        self.kept_up_until = time.monotonic()
        self._everyone = everyone
        self._unanswered: collections.deque[RequestResponseCycle] = collections.deque()
        self._request_bytes = 0
        self._header_bytes = 0
        self._last_unsent = 0
        self._is_idle = False
        self._is_in_body = False
        self._is_refused = False
        self._wait_for_turn: asyncio.Timeout | None = None
        self._abort_timer: asyncio.TimerHandle | None = None

    @property
    def held_bytes(self) -> int:
        return self._request_bytes + self._unsent_bytes()

    @property
    def has_ended(self) -> bool:
        """Says whether the client has left or been refused, so that no answer will reach it."""
        return self._is_refused

    @property
    def awaits_client(self) -> bool:
        """Says whether the next move is the client's: to send more, or to read."""
        return bool(self._unsent_bytes()) or not self._unanswered or self._unanswered[0].more_body

    def may_make_way(self) -> bool:
        """An upload can be sent again, but an answer is cut off only if its reader has stalled."""
        if self._unsent_bytes():
            return time.monotonic() - self.kept_up_until > SECONDS_BEHIND_WHEN_FULL
        return self.awaits_client

    def check_time(self) -> None:
        patience = SECONDS_IDLE if not self._unsent_bytes() and self._is_idle else SECONDS_BEHIND
        if self.awaits_client and time.monotonic() - self.kept_up_until > patience:
            self.drop(408, "The request did not arrive in time.")

    @contextlib.asynccontextmanager
    async def turn(self, lane: asyncio.Semaphore, is_large: bool) -> AsyncIterator[None]:
        """Waits for a place in `lane`, for as long as the client stays connected."""
        everyone = self._everyone
        # A quarter of the connections is kept for those that need not wait, like a health check.
        if lane.locked() and everyone.queued >= everyone.limit * 3 // 4:
            raise HTTPException(503, _BUSY, _RETRY)
        everyone.queued += 1
        try:
            async with asyncio.timeout(None) as self._wait_for_turn:
                await self.flow.drain()  # An earlier answer may still be unread.
                await lane.acquire()
        except TimeoutError:
            raise HTTPException(503, _BUSY, _RETRY) from None
        finally:
            self._wait_for_turn = None
            everyone.queued -= 1
        try:
            if is_large and not everyone.make_room():
                raise HTTPException(503, _BUSY, _RETRY)
            yield
        finally:
            lane.release()

    def refuse(self, status: int, cause: str) -> None:
        """Ends the request with an error, and discards whatever else the client sends.

        To close at once would reset a client that is still sending, and it would miss the cause.
        """
        if self._write_error(status, cause):
            self.transport.write_eof()
            self.flow.resume_reading()
            self._abandon_requests()
        else:
            self.drop(status, cause)

    def drop(self, status: int, cause: str) -> None:
        """Closes the connection now, with an error if the client is waiting for an answer."""
        if self._write_error(status, cause):
            # Closing waits until the error is sent, which is never if the client does not read.
            self.transport.close()
            self._abort_timer = self.loop.call_later(SECONDS_BETWEEN_SWEEPS, self.transport.abort)
        else:
            self.transport.abort()
        self._abandon_requests()
        self._everyone.forget(self)

    def shutdown(self) -> None:
        if self._is_refused:
            self.transport.close()
        else:
            super().shutdown()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._everyone.admit(self)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._abort_timer:
            self._abort_timer.cancel()
        self._abandon_requests()
        self._everyone.forget(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_refused:
            return
        if not self._unsent_bytes():  # Sending more does not make up for not reading.
            self._credit(math.inf if self._is_idle else len(data))
        self._is_idle = False
        # The rest of a request that already has its answer is discarded, and so takes no memory.
        if not (self.cycle and self.cycle.response_started and self._is_in_body):
            self._request_bytes += len(data)
        self._header_bytes += len(data)
        self._parse(data)
        if self._is_refused:
            return
        if self._header_bytes > MAX_HEADER_BYTES or len(self.headers or ()) > MAX_HEADERS:
            self.refuse(431, "The request's headers are too large.")
        elif self._request_bytes > SMALL_BYTES:
            self._everyone.large.add(self)
            if not self._everyone.make_room() and not self._is_refused:
                self.refuse(503, _BUSY)

    def on_headers_complete(self) -> None:
        if len(self._unanswered) >= MAX_PIPELINED:
            self.refuse(429, f"Send at most {MAX_PIPELINED} requests ahead of their answers.")
            raise OverflowError  # Nothing else stops the parser.
        if self.parser.should_upgrade():
            return
        super().on_headers_complete()
        self._unanswered.append(self.cycle)
        self._is_in_body = True
        self._is_idle = False

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._is_in_body:  # It offers an upgrade, and will be parsed again.
            return
        self._header_bytes = 0
        self._is_in_body = False
        self._is_idle = not self._unanswered
        super().on_message_complete()
        if len(self._unanswered) == 1:
            self.flow.resume_reading()  # to notice a client that leaves before its turn

    def on_response_complete(self) -> None:
        self._unanswered.popleft()
        self._is_idle = not self._unanswered and not self._is_in_body
        self._request_bytes = 0
        for cycle in self._unanswered:
            self._request_bytes += len(cycle.body)
        self.kept_up_until = time.monotonic()
        if self._unsent_bytes() > SMALL_BYTES:
            self._everyone.large.add(self)
        super().on_response_complete()

    def _parse(self, data: bytes) -> None:
        """Ignores an offer of another protocol, such as Java's client makes of HTTP/2.

        The parser stops before the body of such a request, so it is parsed again without the offer.
        """
        while True:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                method, version = self.parser.get_method(), self.parser.get_http_version()
                if method == b"CONNECT":
                    return self.refuse(400, "This server is not a proxy.")
                lines = [b"%s %s HTTP/%s" % (method, self.url, version.encode())]
                lines += [b"%s: %s" % pair for pair in self.headers if pair[0] != b"upgrade"]
                data = b"\r\n".join([*lines, b"", data[upgrade.args[0] :]])
                self.parser = httptools.HttpRequestParser(self)
            except httptools.HttpParserError:
                if not self._is_refused:
                    self.refuse(400, "The request is not valid HTTP.")
                return

    def _unsent_bytes(self) -> int:
        """Counts the answer's bytes that are left, and credits the client with those it read."""
        unsent = self.transport.get_write_buffer_size()
        if unsent < self._last_unsent:
            self._credit(self._last_unsent - unsent)
        self._last_unsent = unsent
        return unsent

    def _credit(self, moved_bytes: float) -> None:
        earned = self.kept_up_until + moved_bytes / LEAST_BYTES_PER_SECOND
        self.kept_up_until = min(earned, time.monotonic())

    def _write_error(self, status: int, cause: str) -> bool:
        """Writes it only where the client would take it for its answer, and says whether it did."""
        if self._is_idle or self._is_refused or self.transport.is_closing() or self._unsent_bytes():
            return False
        if self._unanswered[0].response_started if self._unanswered else self._is_in_body:
            return False  # The request has its answer already.
        retry = _RETRY if status == HTTPStatus.SERVICE_UNAVAILABLE else {}
        error = Json({"error": cause}, status, {"Connection": "close", **retry})
        lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode()]
        lines += [b"%s: %s" % header for header in error.raw_headers]
        self.transport.write(b"\r\n".join([*lines, b"", bytes(error.body)]))
        self._everyone.on_refusal(status)
        return True

    def _abandon_requests(self) -> None:
        """To the application, it is as if the client had left."""
        self._is_refused = True
        self._request_bytes = 0
        while self._unanswered:
            cycle = self._unanswered.popleft()
            cycle.disconnected = True
            cycle.waiting_for_100_continue = False
            cycle.body = bytearray()
            cycle.message_event.set()
        if self._wait_for_turn and not self._wait_for_turn.expired():
            self._wait_for_turn.reschedule(0)


def _connection_limit() -> int:
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY:
        return MAX_CONNECTIONS
    return min(MAX_CONNECTIONS, max(files - _SPARE_FILES, files // 2))
