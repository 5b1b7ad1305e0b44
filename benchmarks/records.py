"""Result files. A row is written as soon as it is measured, so a script can be run again."""

import csv
import os
import platform
import re
from collections.abc import Mapping
from pathlib import Path

RESULTS = Path(__file__).parent / "results"


def is_recorded(name: str, key: Mapping[str, object]) -> bool:
    path = RESULTS / f"{name}.csv"
    rows = csv.DictReader(path.read_text("utf-8").splitlines()) if path.exists() else []
    return any(all(row[column] == str(value) for column, value in key.items()) for row in rows)


def record(name: str, row: Mapping[str, object]) -> None:
    path, full = RESULTS / f"{name}.csv", {**row, "hardware": row.get("hardware") or _hardware()}
    RESULTS.mkdir(exist_ok=True)
    with path.open("a", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(full), lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerow(full)
    print(*(f"{column}={value}" for column, value in row.items()), flush=True)


def percent(share: float) -> float:
    return round(100 * share, 2)


def _hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    threads = os.environ.get("TF_NUM_INTRAOP_THREADS", os.cpu_count())
    return f"{model[1] if model else platform.processor()}; threads: {threads}"
