"""Accuracy against throughput, for the README."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

_SHOWN = {"mvcnn_plus", "mvcnn", "dcnn"}
_PEERS = {"fastText", "DistilBERT", "DistilBERT int8", "plain Keras", "TF-IDF"}
_RIGHT, _LEFT, _ABOVE = ((7, -3), "left"), ((-7, -3), "right"), ((0, 6), "center")
_LABELLED_BESIDE = {"DistilBERT int8": _RIGHT, "TF-IDF": _RIGHT, "dcnn": _LEFT}  # in a crowd


def draw(results: Path, chart: Path) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for row in csv.DictReader(results.read_text("utf-8").splitlines()):
        if (name := row["name"]) in _SHOWN | _PEERS:
            point = float(row["texts_a_second"]), float(row["accuracy"])
            colour = "#c2410c" if name in _SHOWN else "#475569"
            axes.scatter(*point, color=colour, zorder=2)
            offset, side = _LABELLED_BESIDE.get(name, _ABOVE)
            axes.annotate(name, point, offset, textcoords="offset points", ha=side, c=colour)
    axes.set(xscale="log", xlabel="Texts a second, raw text in", ylabel="SST-2 test accuracy (%)")
    axes.margins(0.1, 0.12)
    axes.grid(color="#e2e8f0")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(chart, dpi=110)
