"""Runs that are killed, that collide, or that fill the disk."""

import json
import resource
import signal
import subprocess
import sys
import time

import pytest

from mvcnn_cli import run_folder
from mvcnn_cli.main import main
from mvcnn_tf import load_model
from tests.cli.commands import COMMAND, EXAMPLE, QUICK, contents


def train(data, out, *flags):
    return [str(part) for part in ("train", data, "--out", out, *QUICK, *flags)]


LONG = ("--epochs", 30, "--set", "patience=30")


def stop_a_run(out, stop):
    """Returns its exit status."""
    command = [*COMMAND, *train(EXAMPLE, out, *LONG)]

    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits SIG_IGN

    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=hear_interrupts) as process:
        while not (out / "checkpoint.npz").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()
    assert len(load_model(out).labels) > 2
    return process.returncode


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_stopped_run_leaves_a_model_and_a_checkpoint(tmp_path, stop, status):
    assert stop_a_run(tmp_path, stop) == status
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checkpoint.npz", "model.keras"]


def test_a_killed_run_resumes(tmp_path, capsys):
    out, flags = tmp_path / "run", LONG
    assert stop_a_run(out, signal.SIGKILL) == -9

    changed = tmp_path / "changed.csv"
    changed.write_text(EXAMPLE.read_text("utf-8").replace("the", "a"), "utf-8")
    assert main(train(EXAMPLE, out, *flags)) == 2
    assert "unfinished" in capsys.readouterr().err
    assert main(train(changed, out, *flags, "--resume")) == 2
    assert "data or the settings changed" in capsys.readouterr().err

    assert main(train(EXAMPLE, out, *flags, "--resume")) == 0
    assert "Epoch 1/30" not in capsys.readouterr().err
    assert len(json.loads((out / "metrics.json").read_text())["history"]["loss"]) == 30
    assert not list(out.glob(".*")) + list(out.glob("checkpoint*"))
    assert main(train(EXAMPLE, out, *flags, "--resume")) == 0
    assert main(train(changed, out, *flags, "--resume")) == 2
    assert "data has changed" in capsys.readouterr().err


# The signal comes during a write, inside code that discards exceptions as TensorFlow does.
_STOPPED_WHILE_SAVING = """
import contextlib, signal, sys, numpy
from mvcnn_cli.main import main

def savez(file, *arrays, **named):
    file.write(b"half of a checkpoint")
    with contextlib.suppress(BaseException):
        signal.raise_signal(signal.SIGINT)

numpy.savez = savez
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main())
"""


def test_no_library_can_swallow_a_stop_and_it_leaves_nothing_half_written(tmp_path):
    out = tmp_path / "run"
    command = [sys.executable, "-c", _STOPPED_WHILE_SAVING, *train(EXAMPLE, out, "--epochs", 2)]
    ended = subprocess.run(command, capture_output=True, check=False)
    assert ended.returncode == 130
    assert b"interrupted. Add --resume" in ended.stderr
    assert [path.name for path in out.iterdir()] == ["model.keras"]
    assert main(train(EXAMPLE, out, "--epochs", 2, "--resume")) == 0


def test_a_folder_in_use_is_refused_before_training(tmp_path, capsys):
    with run_folder.claimed(tmp_path):
        assert main(train(EXAMPLE, tmp_path)) == 2
    assert "in use" in capsys.readouterr().err


def test_a_disk_that_fills_leaves_the_old_run_whole(tmp_path, capsys):
    out = tmp_path / "run"
    assert main(train(EXAMPLE, out, "--epochs", 1)) == 0
    before = contents(out)
    sizes = [(out / name).stat().st_size for name in ("model.keras", "serving/1/saved_model.pb")]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for size in sizes:  # Python ignores SIGXFSZ, so a write past the limit fails as on a full disk.
        resource.setrlimit(resource.RLIMIT_FSIZE, (size - 2000, limits[1]))
        try:
            status = main(train(EXAMPLE, out, "--epochs", 1, "--overwrite", "--seed", 1))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert status == 2, capsys.readouterr().err
        (out / "checkpoint.npz").unlink(missing_ok=True)
        assert contents(out) == before
