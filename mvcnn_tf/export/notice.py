"""The notice that has to go with every copy of the shipped weights."""

import functools
import importlib.metadata
from pathlib import Path

from mvcnn_tf.network import Folded

NOTICE_FILE = "NOTICE"


def notice_for(folded: Folded) -> str:
    """It is empty for a model that holds none of them."""
    return shipped_notice() if folded.holds_shipped_weights else ""


@functools.cache
def shipped_notice() -> str:
    """The project's NOTICE: from its folder, or else from the installed package's licences."""
    project = Path(__file__).parents[2]
    if (project / "runtime" / "setup.py").is_file():
        return (project / NOTICE_FILE).read_text("utf-8")
    package = importlib.metadata.distribution("mvcnn-tf")
    return package.read_text(f"licenses/{NOTICE_FILE}") or package.read_text(NOTICE_FILE) or ""
