"""Runs that are killed, that collide, or that fill the disk."""

import contextlib
import json
import resource
import signal

import pytest

from mvcnn_cli.main import main
from mvcnn_tf import load_model
from mvcnn_tf.runs import folder as run_folder
from tests.cli.commands import EXAMPLE, QUICK, contents
from tests.cli.forked import (
    die_after_the_first_checkpoint,
    interrupt_the_first_checkpoint,
    run_forked,
)


def train(data, out, *flags):
    return [str(part) for part in ("train", data, "--out", out, *QUICK, *flags)]


@pytest.mark.thorough
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_stopped_run_leaves_a_model_and_a_checkpoint(tmp_path, stop, status):
    out, log = tmp_path / "run", tmp_path / "log"
    command = train(EXAMPLE, out, "--epochs", 100, "--set", "patience=100")
    assert run_forked(command, log, stop=stop, once=out / "checkpoint.npz") == status
    assert "Traceback" not in log.read_text()
    assert len(load_model(out).labels) > 2
    left = sorted(path.name for path in out.iterdir())
    assert left == ["checkpoint.npz", "model.keras", "text_hashes.npz"]


@pytest.mark.thorough
def test_a_killed_run_resumes(tmp_path, capsys):
    out, flags = tmp_path / "run", ("--epochs", 3, "--set", "patience=3")
    command = train(EXAMPLE, out, *flags)
    assert run_forked(command, tmp_path / "log", prepare=die_after_the_first_checkpoint) == -9
    assert len(load_model(out).labels) > 2

    changed = tmp_path / "changed.csv"
    changed.write_text(EXAMPLE.read_text("utf-8").replace("the", "a"), "utf-8")
    assert main(train(EXAMPLE, out, *flags)) == 2
    assert "unfinished" in capsys.readouterr().err
    assert main(train(changed, out, *flags, "--resume")) == 2
    assert "data or the settings changed" in capsys.readouterr().err

    assert main(train(EXAMPLE, out, *flags, "--resume")) == 0
    assert "Epoch 1/3" not in capsys.readouterr().err
    assert len(json.loads((out / "metrics.json").read_text())["history"]["loss"]) == 3
    assert not list(out.glob(".*")) + list(out.glob("checkpoint*"))
    assert main(train(EXAMPLE, out, *flags, "--resume")) == 0
    assert main(train(changed, out, *flags, "--resume")) == 2
    assert "data has changed" in capsys.readouterr().err


@pytest.mark.thorough
def test_no_library_can_swallow_a_stop_and_it_leaves_nothing_half_written(tmp_path):
    out, log = tmp_path / "run", tmp_path / "log"
    command = train(EXAMPLE, out, "--epochs", 2)
    assert run_forked(command, log, prepare=interrupt_the_first_checkpoint) == 130
    assert "interrupted. Add --resume" in log.read_text()
    assert [path.name for path in out.iterdir()] == ["model.keras"]
    assert main(train(EXAMPLE, out, "--epochs", 2, "--resume")) == 0


def test_a_folder_in_use_is_refused_before_training(tmp_path, capsys):
    with run_folder.RunFolder(tmp_path).claimed():
        assert main(train(EXAMPLE, tmp_path)) == 2
    assert "in use" in capsys.readouterr().err


@contextlib.contextmanager
def no_file_as_large_as(path):
    """Python ignores SIGXFSZ, so a write past the limit fails as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size - 2000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_disk_that_fills_leaves_the_old_run_whole(mvcnn, data, copy_of_run):
    out, before = copy_of_run, contents(copy_of_run)
    with no_file_as_large_as(out / "model.keras"):
        mvcnn(*train(data, out, "--epochs", 1, "--overwrite", "--seed", 1), status=2)
    (out / "checkpoint.npz").unlink(missing_ok=True)
    assert contents(out) == before

    with no_file_as_large_as(out / "serving/1/saved_model.pb"), pytest.raises(OSError):
        run_folder.write_run(out, load_model(out), {"model": "another"}, "another report")
    assert contents(out) == before
