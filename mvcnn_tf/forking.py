"""TensorFlow's threads do not survive a fork, so a forked process would wait for them for ever."""

import os
from collections.abc import Callable
from typing import Any

from mvcnn_runtime.errors import InputError

_first_process: int | None = None


def refuse_if_forked() -> None:
    """Call it before any work in TensorFlow. The first process to do so is the one that may."""
    global _first_process
    if _is_forked():
        raise InputError(
            "This process was forked after a model was built or loaded, and TensorFlow cannot run "
            'in it. Start workers with multiprocessing.get_context("spawn"), or load the model '
            "only after the fork."
        )
    _first_process = os.getpid()


def unpickled(restore: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """A pickled model. New pickles name this function, so it has to stay here.

    In a forked process the refusal waits for the model's first use, since a
    `multiprocessing.Pool` never finishes a task that failed to unpickle.
    """
    return _Refusing() if _is_forked() else restore(*arguments)


def _is_forked() -> bool:
    return _first_process not in (None, os.getpid())


class _Refusing:
    def __getattr__(self, name: str) -> Callable[..., None]:
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        refuse_if_forked()
