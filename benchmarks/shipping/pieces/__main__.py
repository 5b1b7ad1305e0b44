"""Rebuilds the table of word pieces. It takes about half an hour on one core."""

import os
from pathlib import Path

from benchmarks.shipping.pieces.distilling import distilled
from benchmarks.shipping.pieces.rounding import write_rounded

if __name__ == "__main__":
    write_rounded(*distilled(Path(os.environ["MVCNN_DATA_DIR"])))
