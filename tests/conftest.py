import os
from pathlib import Path

import hypothesis
import pytest

if "PYTEST_XDIST_WORKER" in os.environ:  # The workers already fill the cores.
    for variable in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")

hypothesis.settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None
)
hypothesis.settings.load_profile("quick")

DATA_DIR = os.environ.get("MVCNN_DATA_DIR") or Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory, worker_id):
    """One for the whole run, so that parallel workers prepare a data set once."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "MVCNN_CACHE_DIR", str((base if worker_id == "master" else base.parent) / "cache")
        )
        patch.delenv("MVCNN_DATA_DIR", raising=False)
        yield


@pytest.fixture
def real_data(monkeypatch):
    """The folder of real data sets, which is not part of the repository."""
    folder = Path(DATA_DIR).resolve()
    if not (folder / "sst").is_dir():
        pytest.skip("set MVCNN_DATA_DIR to the folder of real data sets")
    monkeypatch.setenv("MVCNN_DATA_DIR", str(folder))
    return folder
