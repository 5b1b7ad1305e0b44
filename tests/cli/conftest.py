import shutil

import pytest

from mvcnn_cli.main import main
from mvcnn_tf import load_model
from tests.cli.commands import FIXTURES, QUICK
from tests.toy import LABELS, TEXTS


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "toy.csv"
    rows = "".join(f'{n},"{t}",{y}\n' for n, (t, y) in enumerate(zip(TEXTS, LABELS, strict=True)))
    path.write_text(f"id,words,verdict\n{rows}")
    return path


@pytest.fixture(scope="session")
def run(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "toy"
    columns = ["--text-column", "words", "--label-column", "verdict"]
    assert main(["train", str(data), "--test", str(data), "--out", str(out), *columns, *QUICK]) == 0
    return out


@pytest.fixture
def copy_of_run(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


@pytest.fixture(scope="session")
def tagger():
    """A multi-label model that needs no training here."""
    return load_model(FIXTURES / "format-3" / "multi_label.keras")


@pytest.fixture
def mvcnn(capsys):
    def call(*arguments, status=0):
        capsys.readouterr()  # A fixture that trained may have printed.
        actual = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert actual == status, output.err
        return output.err if status else output.out

    return call
