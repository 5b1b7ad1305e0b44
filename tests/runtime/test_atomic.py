import contextlib
import errno
import os
import stat
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from mvcnn_runtime import InputError, atomic
from tests.cli.commands import contents


def write(path, text="new", **options):
    with atomic.staged(path, **options) as draft:
        draft.write_text(text)


def test_a_stop_between_the_two_renames_puts_the_old_folder_back(tmp_path, monkeypatch):
    target = tmp_path / "export"
    target.mkdir()
    (target / "old").write_text("kept")
    before = contents(tmp_path)

    def stop(*_):
        assert not target.exists()
        atomic.tidy_all()
        assert contents(tmp_path) == before
        assert list(tmp_path.iterdir()) == [target]

    monkeypatch.setattr(type(target), "replace", stop)
    with atomic.staged(target) as draft:
        draft.mkdir()
    assert contents(tmp_path) == before


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "private"
    path.write_text("old")
    path.chmod(0o600)
    write(path)
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)


def test_a_replaced_folder_keeps_the_files_that_the_new_one_lacks(tmp_path):
    folder = tmp_path / "export"
    (folder / "assets" / "empty").mkdir(parents=True)
    (folder / "assets" / "notes").write_text("mine")
    (folder / "assets" / "ours").write_text("old")
    (folder / "link").symlink_to("nowhere")
    with atomic.staged(folder) as draft:
        (draft / "assets").mkdir(parents=True)
        (draft / "assets" / "ours").write_text("new")
    assert {path.name: data for path, data in contents(folder).items()} == {
        "notes": b"mine",
        "ours": b"new",
    }
    assert (folder / "link").is_symlink() and (folder / "assets" / "empty").is_dir()


def test_a_folder_that_another_writer_put_there_meanwhile_stays(tmp_path):
    with pytest.raises(OSError), atomic.staged(tmp_path / "2") as draft:
        draft.mkdir()
        (draft / "model").write_text("ours")
        write(tmp_path / "2" / "model", "theirs")
    assert contents(tmp_path) == {tmp_path / "2" / "model": b"theirs"}


def test_a_file_never_replaces_a_folder(tmp_path):
    write(tmp_path / "folder" / "notes", "mine")
    with pytest.raises(InputError, match="there is a folder"):
        write(tmp_path / "folder")
    assert list(contents(tmp_path).values()) == [b"mine"]


@pytest.mark.parametrize(("follow_link", "expected"), [(True, "new"), (False, "old")])
def test_a_link_is_written_through_or_replaced(tmp_path, follow_link, expected):
    (tmp_path / "real").write_text("old")
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link", follow_link=follow_link)
    assert (tmp_path / "link").read_text() == "new"
    assert (tmp_path / "real").read_text() == expected


def test_a_named_pipe_is_written_to(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(tmp_path / "pipe")
        assert reader.read() == "new"
    assert (tmp_path / "pipe").is_fifo()


def test_an_open_file_is_appended_to_under_its_descriptors_name(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("old", file=log, flush=True)
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{log.fileno()}")
        write(tmp_path / "stdout")
    assert (tmp_path / "log").read_text() == "old\nnew"


def test_only_our_own_leftovers_are_cleared(tmp_path):
    ours, another_output = (Path(tempfile.mkdtemp("", ".staging-", tmp_path)) for _ in range(2))
    kept = [
        another_output / "answers.csv",
        tmp_path / ".staging-notes" / "model.keras",
        tmp_path / ".staging-snapshot" / "model.keras",
        tmp_path / ".staging-20240101",
    ]
    for path in [ours / "model.keras", *kept]:
        write(path)
    (tmp_path / ".staging-snapshot").chmod(0o755)
    atomic.clear_leftovers(tmp_path, lambda name: name == "model.keras")
    assert set(contents(tmp_path)) == set(kept)


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, "No space left on device"),
        RuntimeError("variables.data; No space left on device [Op:SaveV2]"),
        OSError("4096 requested and 112 written"),
    ],
)
def test_a_full_disk_is_reported_with_the_path_that_was_asked_for(tmp_path, error):
    write(tmp_path / "run" / "model", "old")
    with (
        pytest.raises(OSError) as raised,
        atomic.staged(tmp_path / "run") as folder,
        atomic.staged(folder / "model"),
    ):
        raise error
    assert str(raised.value).startswith(f"Cannot write {tmp_path}/run/model: No space left")
    assert raised.value.errno == errno.ENOSPC
    assert list(contents(tmp_path).values()) == [b"old"]


def test_other_errors_pass_through_a_draft_unchanged(tmp_path):
    with pytest.raises(KeyError), atomic.staged(tmp_path / "model"):
        raise KeyError("weights")


@pytest.mark.parametrize("refusals", [2, 99])
def test_on_windows_a_file_that_is_open_is_waited_for(tmp_path, monkeypatch, refusals):
    target, replace, tries = tmp_path / "file", Path.replace, iter(range(100))
    target.write_text("old")

    def while_open(source, destination):
        if next(tries) < refusals:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, destination)

    monkeypatch.setattr(atomic, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(atomic, "time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.setattr(Path, "replace", while_open)
    with pytest.raises(OSError, match="has it open") if refusals > 2 else contextlib.nullcontext():
        write(target)
    assert target.read_text() == ("old" if refusals > 2 else "new")
    assert list(tmp_path.iterdir()) == [target]
