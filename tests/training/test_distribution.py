"""Several devices, and two real worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mvcnn_tf import load_model
from tests.toy import LABELS, TEXTS

ROOT = Path(__file__).parents[2]

# With no dropout, sharing out each batch changes nothing but rounding.
TRAINING = """
import contextlib, json, sys
import tensorflow as tf

if sys.argv[1] == "devices":
    halves = [tf.config.LogicalDeviceConfiguration()] * 2
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
else:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()

from tests.toy import AWKWARD, LABELS, TEXTS, quick_model

def trained(scope, name, **options):
    with scope:
        model = quick_model(name, dropout=0, word_dropout=0, vector_dropout=0, **options)
    rows, step = [], model.train_step

    def counted(batch):
        tf.numpy_function(lambda size: rows.append(int(size)), [tf.shape(batch[0].places)[0]], [])
        return step(batch)

    model.train_step = counted
    history = model.fit(TEXTS, LABELS, epochs=2, validation_data=(TEXTS, LABELS), verbose=0)
    answers = model.predict(AWKWARD + TEXTS[:8], verbose=0).tolist()
    return model, {"rows": sum(rows), "answers": answers, **history.history}

results = {}
on_the_int8_table = {"weights": "default", "filters": 4, "projection": 8}
for name, options in [("mvcnn_plus", on_the_int8_table), ("mvcnn", {"dim": 8, "layers": 1})]:
    _, alone = trained(contextlib.nullcontext(), name, learning_rate=0.002, **options)
    model, shared = trained(strategy.scope(), name, learning_rate=0.002, **options)
    results[name] = [alone, shared]
if strategy.extended.should_checkpoint:  # which must not wait for the other worker
    model.save(f"{sys.argv[2]}/model.keras")
    model.export(f"{sys.argv[2]}/serving")
for objective in ("nce", "windows"):
    with strategy.scope():
        model = quick_model(seed=None, objective=objective, pretrain_learning_rate=0.02)
    losses = [model.pretrain(TEXTS, epochs=n, verbose=False)["loss"] for n in (1, 4)]
    results[objective] = {"losses": losses, "table": model.word_vectors().vectors.tolist()}
with strategy.scope():
    model = quick_model("dcnn_lm", weights="general", filter_sizes=(3,), filters=(2,))
before = model.word_vectors()["good"]
model.pretrain(TEXTS, steps=1, verbose=False)
results["tuned_by"] = float(abs(model.word_vectors()["good"] - before).max())
print(json.dumps(results))
"""


def start(command, environment=()):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": ROOT}
    # Replicas wait for each other, so they need more than one thread.
    inherited = {name: x for name, x in os.environ.items() if name != "TF_NUM_INTEROP_THREADS"}
    command = [sys.executable, *map(str, command)]
    return subprocess.Popen(command, env=inherited | dict(environment), **pipes)


@pytest.fixture
def cluster():
    """Starts a worker for each command, and leaves none running."""
    started = []

    def start_workers(*commands):
        with socket.socket() as first, socket.socket() as second:
            for listener in (first, second):
                listener.bind(("127.0.0.1", 0))
            addresses = [f"127.0.0.1:{s.getsockname()[1]}" for s in (first, second)]
        for index, command in enumerate(commands):
            config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
            started.append(start(command, {"TF_CONFIG": json.dumps(config), "no_proxy": "*"}))
        return started[-2:]

    yield start_workers
    for worker in started:
        worker.kill()
        worker.communicate()


def output_of(process):
    out, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors[-4000:]
    return out, errors


def assert_as_good_as_alone(results, share_of_rows, folder):
    for name in ("mvcnn_plus", "mvcnn"):
        alone, shared = results[name]
        assert shared["rows"] == alone["rows"] * share_of_rows
        for key in ("answers", "loss", "val_loss", "val_accuracy"):
            assert_allclose(shared[key], alone[key], atol=0.01, err_msg=f"{name} {key}")
    for objective in ("nce", "windows"):
        assert results[objective]["losses"][1] < results[objective]["losses"][0]
    assert results["tuned_by"] == pytest.approx(3e-3 * 0.05, rel=0.05)  # the rate, and its share
    saved = load_model(folder).predict_on_batch(TEXTS[:8])
    assert_allclose(saved, results["mvcnn"][1]["answers"][-8:], atol=1e-5)


def test_two_devices_train_as_one_does(tmp_path):
    results = json.loads(output_of(start(["-c", TRAINING, "devices", tmp_path]))[0])
    assert_as_good_as_alone(results, 1, tmp_path)


def test_two_workers_take_half_the_rows_each_and_train_as_one_does(cluster, tmp_path):
    workers = cluster(*[["-c", TRAINING, "workers", tmp_path]] * 2)
    chief, other = (json.loads(output_of(worker)[0]) for worker in workers)
    assert_as_good_as_alone(chief, 1 / 2, tmp_path)
    for objective in ("nce", "windows"):
        assert_allclose(chief[objective]["table"], other[objective]["table"], atol=1e-6)


@pytest.mark.parametrize(
    ("command", "more"),
    [
        ("train", ["--epochs", 12, "--set", "min_steps=0", "--set", "learning_rate=0.02"]),
        pytest.param("pretrain", ["--epochs", 8], marks=pytest.mark.slow),
    ],
)
def test_only_the_chief_writes_and_a_job_resumes_after_a_kill(cluster, tmp_path, command, more):
    data = tmp_path / "data.tsv"
    data.write_text("".join(f"{x}\t{y}\n" for x, y in zip(TEXTS, LABELS, strict=True)))
    shared = ["-m", "mvcnn_cli", command, data, "--model", "nbow", "--resume", *more]
    commands = [[*shared, "--out", tmp_path / name] for name in ("chief", "other")]
    checkpoint = tmp_path / "chief" / "checkpoint.npz"

    chief, other = cluster(*commands)
    while not checkpoint.exists():
        assert chief.poll() is None, chief.stderr.read()
        time.sleep(0.01)
    other.kill()
    _, errors = chief.communicate(timeout=300)
    assert chief.returncode and "Traceback" not in errors
    assert np.load(checkpoint).files

    for worker in cluster(*commands):
        _, errors = output_of(worker)
        assert "Resuming" in errors
    assert not (tmp_path / "other").exists()
    model = load_model(tmp_path / "chief")
    assert model.classify(TEXTS) == LABELS if command == "train" else "film" in model.word_vectors()
