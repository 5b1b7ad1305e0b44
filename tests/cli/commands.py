"""What the tests of the command line share."""

import sys
from pathlib import Path

COMMAND = [sys.executable, "-m", "mvcnn_cli"]
QUICK = ["--model", "nbow", "--set", "learning_rate=0.05", "--set", "min_steps=30"]
FIXTURES = Path(__file__).parents[1] / "fixtures"
EXAMPLE = Path(__file__).parents[2] / "examples" / "tickets.csv"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
