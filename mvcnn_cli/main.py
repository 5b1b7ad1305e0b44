"""Runs a command: results on standard output, all else on standard error."""

import contextlib
import importlib
import io
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from mvcnn_cli.arguments import parse_arguments
from mvcnn_cli.stopping import exit_on_signals

_LOST_WORKER = 1
_USER_ERROR = 2


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    hint = " Add --resume to the same command to carry on." if hasattr(arguments, "resume") else ""
    if arguments.command == "predict" and "tensorflow" not in sys.modules:
        # oneDNN builds and keeps code for each shape of matrix, and here no two batches are alike.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    with exit_on_signals(f"mvcnn: interrupted.{hint}") as last_steps:
        strategy = _start_tensorflow(joins_cluster=arguments.command in ("train", "pretrain"))
        from mvcnn_runtime.atomic import tidy_all

        last_steps.append(tidy_all)
        return _run(arguments, strategy)


def _run(arguments: Namespace, strategy: Any) -> int:
    import tensorflow as tf

    from mvcnn_tf import InputError

    command = importlib.import_module(f"mvcnn_cli.commands.{arguments.command}")
    results = sys.stdout
    if isinstance(results, io.TextIOWrapper):
        results.reconfigure(errors="backslashreplace")  # for a label that the locale lacks
    try:
        # Keras prints its progress bars to standard output.
        with (
            contextlib.redirect_stdout(sys.stderr),
            _notices("mvcnn_runtime"),
            _notices("mvcnn_tf"),
            strategy.scope() if strategy else contextlib.nullcontext(),
        ):
            command.run(arguments, results)
        results.flush()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), results.fileno())
    except (InputError, OSError) as error:
        print(f"mvcnn: {error}", file=sys.stderr)
        return _USER_ERROR
    except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
        if strategy is None:
            raise
        cause = " ".join(error.message.split())[:200]
        advice = "Start all of them again with --resume."
        print(f"mvcnn: lost another worker ({cause}). {advice}", file=sys.stderr)
        return _LOST_WORKER
    return 0


def _start_tensorflow(joins_cluster: bool) -> Any:
    """Quietly. Returns the strategy for the cluster in `TF_CONFIG`, if there is one to join."""
    joins_cluster = joins_cluster and "cluster" in os.environ.get("TF_CONFIG", "")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Some of its start-up lines ignore the log level, and are written past Python's sys.stderr.
    with open(os.devnull, "wb") as nowhere, open(os.dup(2), "wb") as original:
        os.dup2(nowhere.fileno(), 2)
        try:
            import tensorflow as tf

            if not joins_cluster:
                tf.config.list_logical_devices()
        finally:
            os.dup2(original.fileno(), 2)
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)
    if not joins_cluster:
        return None
    print("Waiting for the other workers in TF_CONFIG.", file=sys.stderr)
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (TypeError, ValueError) as error:
        print(f"mvcnn: TF_CONFIG is not valid ({error}). Correct it or unset it.", file=sys.stderr)
        raise SystemExit(_USER_ERROR) from None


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
