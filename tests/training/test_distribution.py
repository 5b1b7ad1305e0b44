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
from tests.training import replicas

ROOT = Path(__file__).parents[2]

# Collecting garbage would take a third of the time that TensorFlow takes to import.
TRAINING = "import gc; gc.disable(); from tests.training import replicas; replicas.main()"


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


@pytest.fixture(scope="module")
def alone():
    """The same training with no strategy, and the first epoch of each pretraining."""
    results = {name: replicas.trained(name)[1] for name in replicas.MODELS}
    return results | {name: replicas.pretrained(name, epochs=1) for name in replicas.OBJECTIVES}


def assert_as_good_as_alone(results, alone, share_of_rows, folder):
    for name in replicas.MODELS:
        assert results[name]["rows"] == alone[name]["rows"] * share_of_rows
        for key in ("answers", "loss", "val_loss", "val_accuracy"):
            assert_allclose(
                results[name][key], alone[name][key], atol=0.01, err_msg=f"{name} {key}"
            )
    for objective in replicas.OBJECTIVES:
        assert results[objective]["loss"] < alone[objective]["loss"]
    assert results["tuned_by"] == pytest.approx(3e-3 * 0.05, rel=0.05)  # the rate, and its share
    saved = load_model(folder).predict_on_batch(TEXTS[:8])
    assert_allclose(saved, results["mvcnn"]["answers"][-8:], atol=1e-5)


@pytest.mark.thorough
def test_two_devices_train_as_one_does(alone, tmp_path):
    results = json.loads(output_of(start(["-c", TRAINING, "devices", tmp_path]))[0])
    assert_as_good_as_alone(results, alone, 1, tmp_path)


@pytest.mark.thorough
def test_two_workers_take_half_the_rows_each_and_train_as_one_does(alone, cluster, tmp_path):
    workers = cluster(*[["-c", TRAINING, "workers", tmp_path]] * 2)
    chief, other = (json.loads(output_of(worker)[0]) for worker in workers)
    assert_as_good_as_alone(chief, alone, 1 / 2, tmp_path)
    for objective in replicas.OBJECTIVES:
        assert_allclose(chief[objective]["table"], other[objective]["table"], atol=1e-6)


@pytest.mark.parametrize(
    ("command", "more"),
    [
        ("train", ["--epochs", 12, "--set", "min_steps=0", "--set", "learning_rate=0.02"]),
        pytest.param("pretrain", ["--epochs", 8], marks=pytest.mark.slow),
    ],
)
@pytest.mark.thorough
def test_only_the_chief_writes_and_a_job_resumes_after_a_kill(cluster, tmp_path, command, more):
    data = tmp_path / "data.tsv"
    data.write_text("".join(f"{x}\t{y}\n" for x, y in zip(TEXTS, LABELS, strict=True)))
    shared = ["-m", "mvcnn_cli", command, data, "--model", "nbow", "--resume", *more]
    shared += ["--validation", data] * (command == "train")  # which spares the folds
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
