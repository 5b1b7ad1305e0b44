"""Runs a command: results on standard output, all else on standard error."""

import contextlib
import importlib
import io
import logging
import os
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mvcnn_cli import tensorflow_start
from mvcnn_cli.arguments import parse_arguments
from mvcnn_cli.shell import STOP_SIGNALS, is_closed_pipe
from mvcnn_runtime.atomic import tidy_all
from mvcnn_runtime.errors import InputError

_LOST_WORKER = 1
_USER_ERROR = 2
# These start it only for a model or for data that needs it.
_WITHOUT_TENSORFLOW = ("compare", "evaluate", "inspect", "predict", "rollback", "serve")
_IN_A_CLUSTER = ("train", "pretrain")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    hint = " Add --resume to the same command to carry on." if hasattr(arguments, "resume") else ""
    with _exit_on_signals(f"mvcnn: interrupted.{hint}") as last_steps:
        last_steps.append(tidy_all)
        try:
            return _start(arguments)
        except (InputError, OSError) as error:
            print(f"mvcnn: {error}", file=sys.stderr)
            return _USER_ERROR


def _start(arguments: Namespace) -> int:
    if arguments.command not in _WITHOUT_TENSORFLOW:
        tensorflow_start.require(f"The {arguments.command} command needs TensorFlow.")
        if arguments.command in _IN_A_CLUSTER and "cluster" in os.environ.get("TF_CONFIG", ""):
            return _run_in_cluster(arguments)
        tensorflow_start.start()
    elif "numpy" not in sys.modules:
        # The kernel has threads of its own, and NumPy would start one a core for nothing.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return _run(arguments)


def _run_in_cluster(arguments: Namespace) -> int:
    strategy = tensorflow_start.join_cluster()
    from tensorflow import errors

    try:
        return _run(arguments, strategy)
    except (errors.UnavailableError, errors.AbortedError) as error:
        cause = " ".join(error.message.split())[:200]
        advice = "Start all of them again with --resume."
        print(f"mvcnn: lost another worker ({cause}). {advice}", file=sys.stderr)
        return _LOST_WORKER


def _run(arguments: Namespace, strategy: Any = None) -> int:
    with tensorflow_start.uncollected():
        command = importlib.import_module(f"mvcnn_cli.commands.{arguments.command}")
    results, status = sys.stdout, 0
    if isinstance(results, io.TextIOWrapper):
        results.reconfigure(errors="backslashreplace")  # for a label that the locale lacks
        if sys.platform == "win32" and not results.isatty():
            # Its code page would lose most languages, and a CSV row would end in two returns.
            results.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    try:
        # Keras prints its progress bars to standard output.
        with (
            contextlib.redirect_stdout(sys.stderr),
            _notices("mvcnn_cli"),
            _notices("mvcnn_runtime"),
            _notices("mvcnn_tf"),
            strategy.scope() if strategy else contextlib.nullcontext(),
        ):
            status = command.run(arguments, results) or 0
        results.flush()
    except OSError as error:
        if not is_closed_pipe(error):  # whose reader has had enough, as `head` does
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), results.fileno())
    return status


@contextlib.contextmanager
def _notices(package: str) -> Iterator[None]:
    logger, handler = logging.getLogger(package), logging.StreamHandler(sys.stderr)
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False
    try:
        yield
    finally:
        logger.setLevel(level)
        logger.removeHandler(handler)
        logger.propagate = True


@contextlib.contextmanager
def _exit_on_signals(message: str) -> Iterator[list[Callable[[], object]]]:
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
        for number in STOP_SIGNALS:
            if can_listen and signal.getsignal(number) is not signal.SIG_IGN:
                handlers.callback(signal.signal, number, signal.signal(number, stop))
        yield last_steps
