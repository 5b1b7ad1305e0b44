"""Accuracy against speed and size, for the README. It takes the results and the chart."""

import csv
import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

_RIGHT, _LEFT = ((6, -3), "left"), ((-6, -3), "right")
_ABOVE, _BELOW = ((0, 6), "center"), ((0, -13), "center")
# Those that are drawn: the name that each is shown by, and where it goes in each panel.
_OURS = {
    "mvcnn_plus int8 one thread": ("mvcnn_plus, quantised", _ABOVE, _BELOW),
    "mvcnn_plus 500KB": ("mvcnn_plus, 500KB", _BELOW, _ABOVE),
    "mvcnn": ("mvcnn", _ABOVE, _ABOVE),
    "dcnn": ("dcnn", _ABOVE, _ABOVE),
}
_PEERS = {
    "fastText": ("fastText", _LEFT, _ABOVE),
    "fastText quantised": ("fastText, quantised", _ABOVE, _BELOW),
    "DistilBERT": ("DistilBERT", _BELOW, _BELOW),
    "DistilBERT int8": ("DistilBERT, int8", _RIGHT, _ABOVE),
    "MiniLM encoder": ("MiniLM encoder", _ABOVE, _BELOW),
    "model2vec": ("model2vec", _ABOVE, _ABOVE),
    "TF-IDF": ("TF-IDF", _LEFT, _RIGHT),
}
_PANELS = {"speed_ratio": "Texts a second, as a multiple of fastText's", "disk_mb": "MB on disk"}


def _draw_panel(axes: Any, rows: list[dict[str, str]], panel: int, column: str) -> None:
    for row in rows:
        if (name := row["name"]) in _OURS | _PEERS:
            point = float(row[column]), float(row["accuracy"])
            colour = "#c2410c" if name in _OURS else "#475569"
            axes.scatter(*point, color=colour, zorder=2)
            shown, *places = (_OURS | _PEERS)[name]
            offset, side = places[panel]
            axes.annotate(
                shown, point, offset, textcoords="offset points", ha=side, c=colour, size=9
            )
    axes.set(xscale="log", xlabel=_PANELS[column])
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.margins(0.22, 0.12)
    axes.grid(color="#e2e8f0")
    axes.spines[["top", "right"]].set_visible(False)


def draw(results: Path, chart: Path) -> None:
    figure = Figure(figsize=(9.5, 3.8), layout="constrained")
    rows = list(csv.DictReader(results.read_text("utf-8").splitlines()))
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    for panel, column in enumerate(_PANELS):
        _draw_panel(panels[panel], rows, panel, column)
    panels[0].set(ylabel="SST-2 test accuracy (%)")
    figure.savefig(chart, dpi=100)


if __name__ == "__main__":
    draw(*map(Path, sys.argv[1:]))
