"""An import or a `fit` changes nothing else in the user's process."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import csv, gc, logging, os, random, signal, sys, warnings
gc.set_threshold(100_000)  # or collecting takes a third of the imports' time
import gensim, keras, numpy as np, pyarrow, scipy.optimize, sklearn.svm, tensorflow as tf

def state():
    return {
        "random": random.getstate(),
        "numpy": np.random.get_state()[1].tolist(),
        "environment": dict(os.environ),
        "hooks": (sys.unraisablehook, sys.excepthook, signal.getsignal(signal.SIGINT)),
        "logging": (logging.root.level, logging.getLogger("tensorflow").level),
        "csv": csv.field_size_limit(),
        "policy": keras.config.dtype_policy().name,
    }

def forbidden(*arguments):
    raise AssertionError("another thread would see this")

before = state()
random.seed = random.setstate = forbidden

from mvcnn_tf.channels import coverage
assert coverage(["good"], ["shipped:general"]).full_hit == 1  # with no help from zoo

from mvcnn_tf import datasets, load_model
from tests.toy import TINY_PLUS, quick_model

model = quick_model("mvcnn_plus", pretrain_epochs=1, **TINY_PLUS)
model.fit(datasets.load("examples/tickets.csv").train, epochs=1, keep_best=True, verbose=0)
model.save(f"{sys.argv[1]}/model.keras")
load_model(sys.argv[1]).predict(["good"], verbose=0)
print([name for name, value in state().items() if value != before[name]])
"""


@pytest.mark.thorough
def test_importing_training_and_loading_leave_the_process_as_it_was(tmp_path):
    command, root = [sys.executable, "-c", SCRIPT, tmp_path], Path(__file__).parents[2]
    done = subprocess.run(command, capture_output=True, text=True, cwd=root)
    assert done.stdout == "[]\n", done.stderr
