"""Makes TensorFlow's graphs cheap to build. A test builds many, and runs each only a few times."""

import functools

import tensorflow as tf
from tensorflow.python.framework import ops


def spare_bookkeeping():
    """Stops recording the Python stack at each op, which only error messages use."""
    ops._create_c_op = functools.partial(ops._create_c_op, extract_traceback=False)  # noqa: SLF001
    tf.debugging.disable_traceback_filtering()


def optimize_graphs(on):
    """Whether Grappler rewrites each graph before its first run, which is a quarter of the time."""
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not on})
