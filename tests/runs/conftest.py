import pytest

from tests.cli.conftest import mvcnn  # noqa: F401
from tests.runs.desk import tickets, train


@pytest.fixture(scope="session")
def tuned(tmp_path_factory):
    """A run that was trained on `tickets(120)`, and tuned out of fold for a precision of 0.9."""
    return train(tmp_path_factory.mktemp("tuned"), tickets(120), precision=0.9)
