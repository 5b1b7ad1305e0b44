import gc
import os
import sys
from pathlib import Path

import hypothesis
import pytest

if "PYTEST_XDIST_WORKER" in os.environ:  # The workers already fill the cores.
    for variable in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")

# TensorFlow's modules and graphs are a great many objects, which each full collection visits.
gc.set_threshold(100_000, 10, 10)

hypothesis.settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None
)
hypothesis.settings.load_profile("quick")

DATA_DIR = os.environ.get("MVCNN_DATA_DIR") or Path(__file__).parents[2] / "shared" / "data"
LONGEST_FILES = {
    "test_cli.py",
    "test_distribution.py",
    "test_manual.py",
    "test_notebooks.py",
    "test_portable_exports.py",
    "test_zoo.py",
}


def pytest_addoption(parser):
    parser.addoption(
        "--usual-graphs",
        action="store_true",
        help="optimise every graph and say where a failing op was made, as is usual",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "optimized: Grappler rewrites this file's graphs")
    # xdist would start with the files that have the most tests, and the longest have the fewest.
    config.option.loadscopereorder = False


def pytest_collection_modifyitems(items):
    """Workers take whole files in this order, so they finish together if the long ones go first."""
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def _tracing(pytestconfig):
    """The module `tests.tracing`, or None if this run has no use for it."""
    if pytestconfig.getoption("usual_graphs") or "tensorflow" not in sys.modules:
        return None
    from tests import tracing

    tracing.spare_bookkeeping()
    return tracing


@pytest.fixture(scope="module", autouse=True)
def _grappler(request, _tracing):
    """The files that are marked hold every model and every fast path to its answers with it on."""
    if _tracing:
        _tracing.optimize_graphs(request.node.get_closest_marker("optimized") is not None)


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
