"""Without MVCNN_DATA_DIR, the notebooks run on the 150 example tickets."""

import json
from pathlib import Path

import matplotlib
import pytest

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


@pytest.mark.filterwarnings("ignore:.*non-interactive")
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
@pytest.mark.thorough
def test_runs_and_is_committed_with_its_outputs(path, monkeypatch):
    cells = [c for c in json.loads(path.read_text("utf-8"))["cells"] if c["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert any("image/png" in shown.get("data", {}) for cell in cells for shown in cell["outputs"])

    # The cells are plain Python, so they run here, where TensorFlow has already started.
    matplotlib.use("agg")
    monkeypatch.chdir(path.parent)
    names = {}
    for number, cell in enumerate(cells, 1):
        exec(compile("".join(cell["source"]), f"{path.name}, cell {number}", "exec"), names)
