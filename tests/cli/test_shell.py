"""What the commands do differently on Windows."""

import errno
from types import SimpleNamespace

import pytest

from mvcnn_cli import shell


@pytest.mark.parametrize(
    ("platform", "line"),
    [("win32", r'mvcnn runs\a "my runs\b"'), ("linux", r"mvcnn 'runs\a' 'my runs\b'")],
)
def test_commands_and_closed_pipes_take_the_systems_form(monkeypatch, platform, line):
    monkeypatch.setattr(shell, "sys", SimpleNamespace(platform=platform))
    assert shell.command_line(["mvcnn", r"runs\a", r"my runs\b"]) == line
    assert shell.is_closed_pipe(BrokenPipeError())
    assert shell.is_closed_pipe(OSError(errno.EINVAL, "Invalid argument")) == (platform == "win32")
    assert not shell.is_closed_pipe(OSError(errno.EINVAL, "Invalid argument", "a?.csv"))
