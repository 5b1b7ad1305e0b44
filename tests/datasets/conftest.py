import pytest

from mvcnn_tf import datasets


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, name="data", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return datasets.load(tmp_path / name, **options)

    return write_and_load
