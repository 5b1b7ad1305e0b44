"""What a user is told when the cache or a temporary file cannot be written."""

import errno
import io
import re
import tempfile

import pytest

from mvcnn_runtime import spool
from mvcnn_tf import InputError, datasets
from mvcnn_tf.cache import writing_cache


class FullDisk(io.BytesIO):
    def write(self, data):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_cache_that_cannot_be_made_is_named_with_its_variable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MVCNN_CACHE_DIR", str(tmp_path / "file" / "cache"))
    monkeypatch.setenv("MVCNN_DATA_DIR", str(tmp_path))
    with pytest.raises(InputError, match=r"file.cache: Not a directory\. Set MVCNN_CACHE_DIR"):
        datasets.load("trec")


def test_a_cache_that_fills_up_is_named_with_its_variable(tmp_path):
    message = r"tables: No space left on device\. Set MVCNN_CACHE_DIR"
    with pytest.raises(InputError, match=message), writing_cache(tmp_path / "tables"):
        FullDisk().write(b"vectors")


def test_a_full_temporary_folder_is_named_with_its_variable(monkeypatch):
    monkeypatch.setattr(tempfile, "SpooledTemporaryFile", lambda size: FullDisk())
    with pytest.raises(OSError, match=f"{re.escape(tempfile.gettempdir())}: No space.*TMPDIR"):
        spool.TextSpool(["x" * spool.BLOCK_BYTES])
