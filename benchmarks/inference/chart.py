"""Accuracy against throughput, for the README. As a script, it takes the results and the chart."""

import csv
import sys
from pathlib import Path

from matplotlib.figure import Figure

_RIGHT, _LEFT, _ABOVE = ((7, -3), "left"), ((-7, -3), "right"), ((0, 6), "center")
# Those that are drawn, and where each one's name goes.
_OURS = {"mvcnn_plus": _ABOVE, "mvcnn": _ABOVE, "dcnn": _RIGHT}
_PEERS = {
    "fastText": _ABOVE,
    "DistilBERT": _ABOVE,
    "DistilBERT int8": _RIGHT,
    "MiniLM encoder": _ABOVE,
    "model2vec": _ABOVE,
    "plain Keras": _LEFT,
    "TF-IDF": _LEFT,
}


def draw(results: Path, chart: Path) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for row in csv.DictReader(results.read_text("utf-8").splitlines()):
        if (name := row["name"]) in _OURS | _PEERS:
            point = float(row["texts_a_second"]), float(row["accuracy"])
            colour = "#c2410c" if name in _OURS else "#475569"
            axes.scatter(*point, color=colour, zorder=2)
            offset, side = (_OURS | _PEERS)[name]
            axes.annotate(name, point, offset, textcoords="offset points", ha=side, c=colour)
    axes.set(xscale="log", xlabel="Texts a second, raw text in", ylabel="SST-2 test accuracy (%)")
    axes.margins(0.1, 0.12)
    axes.grid(color="#e2e8f0")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(chart, dpi=110)


if __name__ == "__main__":
    draw(*map(Path, sys.argv[1:]))
