"""Plain-text tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

_WIDTH_IN_A_PIPE = 1000


def print_table(results: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers go to the right. A cell is shown as it is, never taken as markup or an escape."""
    cells = list(rows)
    table = Table(box=None, pad_edge=False)
    for name, example in zip(header, cells[0] if cells else header, strict=True):
        table.add_column(name, justify="left" if isinstance(example, str) else "right")
    for row in cells:
        table.add_row(*(Text(_shown(cell)) for cell in row))
    console(results).print(table)


def print_run(results: TextIO, metrics: Mapping[str, Any]) -> None:
    """Prints the scores that a run's `metrics.json` holds."""
    groups = {
        "": metrics,
        ", previous model": metrics.get("previous", {}),
        ", TF-IDF": metrics.get("baseline", {}),
    }
    named = {
        split + whose: group[split]
        for whose, group in groups.items()
        for split in ("validation", "test")
        if group.get(split)
    }
    if "cross_validation" in metrics:
        named["cross-validation"] = metrics["cross_validation"]
    rows = [(name, *_overall(scores)) for name, scores in named.items()]
    if rows:
        header = ("split", "accuracy", "macro-F1", "examples")
        print_table(results, (*header, "accuracy, 95% interval", "macro-F1, 95% interval"), rows)


def _overall(scores: Mapping[str, Any]) -> tuple[object, ...]:
    intervals = (scores["accuracy_interval"], scores["macro_f1_interval"])
    return scores["accuracy"], scores["macro_f1"], scores["examples"], *map(interval, intervals)


def interval(bounds: Sequence[float]) -> str:
    return "{:.3f} to {:.3f}".format(*bounds)


def console(results: TextIO) -> Console:
    return Console(file=results, width=None if results.isatty() else _WIDTH_IN_A_PIPE)


def _shown(cell: object) -> str:
    if isinstance(cell, str):
        return cell if cell.isprintable() else repr(cell)
    return f"{cell:.4f}" if isinstance(cell, float) else f"{cell:,}"
