"""Comparing runs, putting one live, and going back."""

import errno
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import mvcnn_runtime
import zoo
from mvcnn_runtime import InputError, run_files, versions
from tests.cli.commands import COMMAND, FIXTURES, contents
from tests.cli.servers import BODY, PREDICT, serving, steady_clients
from tests.runs.desk import tickets, train, write

_SEEN = {*tickets(120), *tickets(60, seed=1)}
NEW = [row for row in tickets(100, seed=2) if row not in _SEEN][:60]


@pytest.fixture(scope="module")
def weak(tmp_path_factory):
    """It has learned other rows than `tuned`, with the labels of two classes swapped."""
    folder, swap = tmp_path_factory.mktemp("weak"), {"login": "refund", "refund": "login"}
    rows = [(text, swap.get(label, label)) for text, label in tickets(60, seed=1)]
    return train(folder, rows[:40], validation=write(folder / "held.csv", rows[40:])).folder


@pytest.fixture(scope="module")
def promoted(weak, tuned, tmp_path_factory):
    folder = tmp_path_factory.mktemp("promoted") / "live"
    with ThreadPoolExecutor() as threads, versions.locked(folder):
        waiting = [threads.submit(zoo.promote, run, folder) for run in (weak, tuned.folder)]
    assert {job.result().name for job in waiting} == {"1", "2"}
    return dict(zip("ab", (job.result() for job in waiting), strict=True))


def ids(folder):
    return [mvcnn_runtime.inspect(path)["id"] for path in run_files.numbered(folder).values()]


def add(folder, source):
    """Does what `promote` does, with a version that is at hand."""
    with versions.locked(folder), versions.drafted(folder) as (draft, _):
        shutil.copytree(source, draft)


def test_compare_leaves_out_what_either_model_was_trained_on(weak, tuned, tmp_path, mvcnn, caplog):
    rows = [*tickets(30), *tickets(20, seed=1), *NEW]
    data = write(tmp_path / "data.csv", rows)
    result = json.loads(mvcnn("compare", weak, tuned.folder, data, "--json"))
    assert result == mvcnn_runtime.compare(weak, tuned.folder, data)
    assert (result["overlap"], result["examples"], result["unchecked"]) == (50, 60, [])
    assert set(list(result["classes"])[:2]) == {"login", "refund"}
    printed = mvcnn("compare", weak, tuned.folder, data, "--threshold", 0)
    assert "precision" in printed and "The new model is better." in printed

    alone = shutil.copy(weak / "model.safetensors", tmp_path)
    result = mvcnn_runtime.compare(alone, tuned.folder, data)
    assert (result["overlap"], result["unchecked"]) == (30, ["old"])
    assert "which texts the old model was trained on" in caplog.text
    flags = ["--exclude", weak.with_suffix(".csv"), "--json"]
    assert json.loads(mvcnn("compare", alone, tuned.folder, data, *flags))["overlap"] == 50
    seen = write(tmp_path / "seen.csv", rows[:50])
    assert "neither model has seen" in mvcnn("compare", weak, tuned.folder, seen, status=2)


def test_each_model_reads_the_columns_that_it_was_trained_on(tuned, tmp_path):
    rows = [(text, "nothing to go by", label) for text, label in NEW[:40]]
    data = write(
        tmp_path / "a.csv", [*rows, ("", "only a note", "login")], ("text", "note", "label")
    )
    old, new = (mvcnn_runtime.load(tuned.folder) for _ in range(2))
    old.provenance.reading["text_column"] = ["note"]
    result = mvcnn_runtime.compare(old, new, data, threshold=0)
    assert result["old"]["score"] < 0.4 and (result["new"]["score"], result["examples"]) == (1, 40)


def test_only_a_better_model_is_promoted_if_that_is_asked(weak, tuned, tmp_path, mvcnn):
    live = tmp_path / "live"
    flags = ["--if-better", write(tmp_path / "a.csv", NEW), "--threshold", 0]
    assert mvcnn("promote", weak, live, *flags).strip() == str(live / "1")
    assert mvcnn("promote", tuned.folder, live, *flags).strip() == str(live / "2")
    before = contents(live)
    assert "is worse" in mvcnn("promote", weak, live, *flags, status=3)
    assert "unclear" in mvcnn("promote", tuned.folder, live, *flags, status=3)
    assert contents(live) == before
    assert ids(live) == [mvcnn_runtime.inspect(run)["id"] for run in (weak, tuned.folder)]
    assert {"saved_model.pb", "variables", "model.safetensors"} <= set(os.listdir(live / "2"))
    assert mvcnn_runtime.load(live).abstain_below == pytest.approx(tuned.model.abstain_below)


def test_what_cannot_be_promoted_leaves_no_version(weak, promoted, tmp_path):
    for run, folder, cause in (
        (FIXTURES / "format-5" / "unfinished", tmp_path, "unfinished"),
        (weak, weak, "holds a model"),
    ):
        with pytest.raises(InputError, match=cause):
            zoo.promote(run, folder)
        assert not run_files.numbered(folder)
    with pytest.raises(InputError, match="a number means one model"):
        zoo.build("nbow", weights=weak).export(promoted["b"])


@pytest.mark.parametrize(
    ("steps", "served"),
    [
        ("a<", "a"),
        ("aa<", "aa"),
        ("ab<<", "aba"),
        ("abc<<<", "abcba"),
        ("ab<c<<", "abaca"),
        ("aba<<", "abab"),
        ("ab<bc<", "ababcb"),
    ],
)
def test_rollback_finds_the_latest_model_that_was_not_rolled_back(
    promoted, tmp_path, steps, served
):
    """A letter promotes a model, and `<` rolls back. The last model is one of the last release."""
    sources = promoted | {"c": shutil.copytree(promoted["a"], tmp_path / "c")}
    shutil.copy(FIXTURES / "runtime-1" / "model.safetensors", sources["c"])
    live = tmp_path / "live"
    for step in steps:
        before = contents(live)
        try:
            mvcnn_runtime.rollback(live) if step == "<" else add(live, sources[step])
        except InputError as error:
            assert "no earlier model" in str(error)
        assert all(
            path.read_bytes() == x for path, x in before.items() if ".mvcnn" not in path.parts
        )
    assert ids(live) == [mvcnn_runtime.inspect(sources[name])["id"] for name in served]


def test_a_damaged_version_is_rolled_back_but_never_to(promoted, tmp_path):
    for name in "ab":
        add(tmp_path, promoted[name])
    (tmp_path / "2" / "model.safetensors").write_bytes(b"half")
    assert mvcnn_runtime.rollback(tmp_path) == tmp_path / "3"
    add(tmp_path, promoted["b"])
    file = tmp_path / "3" / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    with pytest.raises(InputError, match="damaged"):
        mvcnn_runtime.rollback(tmp_path)


def test_a_number_is_not_given_again_after_its_version_is_deleted(promoted, tmp_path):
    for name in "ab":
        add(tmp_path, promoted[name])
    shutil.rmtree(tmp_path / "2")
    add(tmp_path, promoted["a"])
    assert list(run_files.numbered(tmp_path)) == [1, 3]


_KILLED_WHILE_COPYING = """
import os, shutil, sys, mvcnn_runtime
shutil.copyfile = lambda source, target: (target.write_bytes(b"half"), os._exit(9))
mvcnn_runtime.rollback(sys.argv[1])
"""


def test_a_kill_or_a_full_disk_leaves_no_part_of_a_version(promoted, weak, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for name in "ab":
        add(tmp_path, promoted[name])
    before = contents(tmp_path)
    assert subprocess.run([sys.executable, "-c", _KILLED_WHILE_COPYING, tmp_path]).returncode == 9
    assert sorted(os.listdir(tmp_path)) == [".mvcnn", "1", "2"]
    with (
        monkeypatch.context() as patch,
        pytest.raises(OSError, match=r"Cannot write .*3: No space"),
    ):
        patch.setattr(os, "fsync", full_disk)
        zoo.promote(weak, tmp_path)
    assert contents(tmp_path) == before
    assert mvcnn_runtime.rollback(tmp_path) == tmp_path / "3"


def test_a_server_follows_the_numbers_and_keeps_them_after_a_restart(promoted, tmp_path):
    def answered_by():
        with server.connect() as connection:
            connection.request("POST", PREDICT, BODY)
            headers = connection.getresponse().headers
        return headers["X-Model-Version"], headers["X-Model-Id"]

    live = tmp_path / "live"
    add(live, promoted["a"])
    with serving(live, tmp_path / "log") as server, steady_clients(server) as answers:
        assert answered_by() == ("1", ids(live)[0])
        for number, name in enumerate("ab", 2):
            add(live, promoted[name])
            server.wait_for(f"Now serving version {number}")
        assert answered_by() == ("3", ids(live)[2])
        shutil.copy(promoted["a"] / "model.safetensors", live / "3")
        server.wait_for("Still serving version 3.*Promote that")
        shutil.copy(promoted["b"] / "model.safetensors", live / "3")
        subprocess.run([*COMMAND, "rollback", live], check=True)
        server.wait_for("Now serving version 4")
    assert {status for status, _ in answers} == {200}
    with serving(live, tmp_path / "log") as server:
        assert answered_by() == ("4", ids(live)[0])
        shutil.copytree(live / "1", live / "new", ignore=shutil.ignore_patterns("*.safetensors"))
        (live / "new").rename(live / "5")
        server.wait_for("Still serving version 4.*only TF Serving")
