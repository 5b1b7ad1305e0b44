"""Where a request is worked on. It waits only behind requests of about its own size."""

import asyncio
import bisect
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from starlette.responses import Response

from mvcnn_cli.server.bodies import MAX_BODY_BYTES
from mvcnn_cli.server.connections import Connection
from mvcnn_runtime.answerer import Answerer
from mvcnn_runtime.cores import usable_cores

_QUICK_SIZE = 1 << 10
_LANE_SIZES = (8 << 10, 64 << 10, 512 << 10)  # the most that each lane but the last takes
_MOST_PLACES = 4  # More threads would mostly compete with the event loop for Python's lock.
_GZIP_FORMAT = 16 + zlib.MAX_WBITS


class Lanes:
    """The largest requests run one at a time, since each of them already uses every core."""

    def __init__(self) -> None:
        places = [min(usable_cores(), _MOST_PLACES)] * len(_LANE_SIZES) + [1]
        self._lanes = [asyncio.Semaphore(count) for count in places]
        self._threads = ThreadPoolExecutor(sum(places), thread_name_prefix="lane")

    async def run(
        self, work: Callable[[], Response], size: int, model: Answerer, connection: Connection
    ) -> Response:
        # Handing a short request to a thread would take longer than answering it.
        if size <= _QUICK_SIZE and not model.uses_tensorflow:
            return work()
        lane = bisect.bisect_left(_LANE_SIZES, size)
        async with connection.turn(self._lanes[lane], is_large=lane > 0):
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)


def size_of(body: bytes, is_gzip: bool, classes: int) -> int:
    """Estimates the work without parsing: the body's bytes plus the answer's probabilities."""
    if len(body) > _LANE_SIZES[-1]:
        return len(body)
    if is_gzip:
        unpacker = zlib.decompressobj(_GZIP_FORMAT)
        try:
            body = unpacker.decompress(body, _LANE_SIZES[-1])
        except zlib.error:
            return len(body)
        if not unpacker.eof or unpacker.unused_data:
            return MAX_BODY_BYTES
    strings = body.count(b'"') // 2
    texts = max(strings - 1, 0)  # One of the strings is the key.
    return len(body) + texts * classes
