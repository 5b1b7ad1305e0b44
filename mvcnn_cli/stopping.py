"""Ctrl-C and SIGTERM. It imports nothing heavy, so they work while TensorFlow loads."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def exit_on_signals(message: str) -> Iterator[list[Callable[[], object]]]:
    """Yields a list, for what to call before the process exits with 128 plus the signal's number.

    The handler must not raise. It can run inside any Python code that TensorFlow's C++ has called,
    and there a `KeyboardInterrupt` is swallowed, or corrupts the heap.
    """
    last_steps: list[Callable[[], object]] = []
    results = sys.stdout

    def stop(number: int, _: object) -> None:
        try:
            for step in last_steps:
                step()
            os.write(2, f"\n{message}\n".encode())  # `print` fails if it is what was interrupted
            results.flush()
        finally:
            os._exit(128 + number)

    can_listen = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM):
            if can_listen and signal.getsignal(number) is not signal.SIG_IGN:
                handlers.callback(signal.signal, number, signal.signal(number, stop))
        yield last_steps
