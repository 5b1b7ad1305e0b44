"""Where downloads and prepared data sets are kept."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """`MVCNN_CACHE_DIR`, or the user's cache folder for this platform."""
    chosen = os.environ.get("MVCNN_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("mvcnn-tf")
