"""Starts TensorFlow quietly, or says that this install lacks it."""

import contextlib
import gc
import importlib.util
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any

from mvcnn_runtime.errors import InputError

# Keras imports these if they are installed, for plots, audio and wrappers. That takes a second.
_UNUSED_BY_COMMANDS = ("matplotlib", "scipy.signal", "sklearn", "tensorboard")


def require(reason: str, remedy: str = "") -> None:
    """`reason` says why TensorFlow is needed. `remedy` is a command that makes it unnecessary."""
    if not all(map(importlib.util.find_spec, ("tensorflow", "mvcnn_tf"))):
        elsewhere = remedy and f" On a machine with the full package, `{remedy}` avoids the need."
        raise InputError(
            f"{reason} This install has only the runtime, without TensorFlow.{elsewhere} To "
            "install the full package here, run this in the project's folder: pip install ."
        )


def start() -> None:
    with _quietly(), uncollected(), _hidden(_UNUSED_BY_COMMANDS):
        import keras  # noqa: F401
        import tensorflow as tf

        tf.config.list_logical_devices()


def join_cluster() -> Any:
    """The strategy for the cluster in `TF_CONFIG`. It has to come before any device is used."""
    with _quietly(), uncollected():
        import tensorflow as tf
    print("Waiting for the other workers in TF_CONFIG.", file=sys.stderr)
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (TypeError, ValueError) as error:
        raise InputError(f"TF_CONFIG is not valid ({error}). Correct it or unset it.") from None


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """Stops the garbage collector for imports, since what they make lasts until exit."""
    was_on, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        if was_on:
            gc.enable()


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Some of its start-up lines ignore the log level, and are written past Python's sys.stderr.
    with open(os.devnull, "wb") as nowhere, open(os.dup(2), "wb") as original:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)


@contextlib.contextmanager
def _hidden(names: tuple[str, ...]) -> Iterator[None]:
    """Makes these modules seem not to be installed, unless they have been imported already."""
    absent: dict[str, Any] = {name: None for name in names if name not in sys.modules}
    sys.modules.update(absent)
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]
