"""A way out of a `tf.distribute` strategy's scope."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import tensorflow as tf

Result = TypeVar("Result")


def outside_strategy(job: Callable[[], Result]) -> Result:
    """Runs `job` where a new variable is not mirrored, and so waits for no other worker.

    Saving and exporting both make variables.
    """
    if not tf.distribute.has_strategy():
        return job()
    with ThreadPoolExecutor(1) as thread:  # a scope belongs to the thread that entered it
        return thread.submit(job).result()
