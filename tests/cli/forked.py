"""Commands in processes of their own, forked from one that has imported TensorFlow but not used it.

So the tests that kill a run pay for the import once between them.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
import time

import numpy as np

from mvcnn_cli.main import main
from mvcnn_tf.training.checkpoint import Checkpoint
from tests import tracing

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["mvcnn_cli.commands.train"])


def run_forked(arguments, log, prepare=None, stop=None, once=None):
    """Sends the signal `stop` as soon as the file `once` exists. Returns the exit status."""
    process = _FORKS.Process(target=_command, args=(list(map(str, arguments)), log, prepare))
    process.start()
    while stop and process.is_alive():
        if once.exists():
            os.kill(process.pid, stop)
            break
        time.sleep(0.01)
    process.join()
    return process.exitcode


def die_after_the_first_checkpoint():
    """At a fixed moment, so that a short run cannot finish first."""
    save = Checkpoint.save

    def save_and_die(*arguments, **options):
        save(*arguments, **options)
        signal.raise_signal(signal.SIGKILL)

    Checkpoint.save = save_and_die


def interrupt_the_first_checkpoint():
    """The signal comes during a write, inside code that discards exceptions as TensorFlow does."""

    def savez(file, *arrays, **named):
        file.write(b"half of a checkpoint")
        with contextlib.suppress(BaseException):
            signal.raise_signal(signal.SIGINT)

    np.savez = savez


def _command(arguments, log, prepare):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    with open(log, "wb") as file:
        os.dup2(file.fileno(), 2)
    tracing.spare_bookkeeping()
    tracing.optimize_graphs(False)
    if prepare:
        prepare()
    sys.exit(main(arguments))
