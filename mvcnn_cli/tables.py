"""Plain-text tables."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

_RECALL_OF_A_FOUND_CLASS = 0.25
_MOST_CLASSES_NAMED = 12


def print_table(results: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers go to the right. It does without Rich, which would add 17 MB to the light install."""
    cells = list(rows)
    lines = [list(map(_shown, row)) for row in (header, *cells)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = []
        for text, width, example in zip(line, widths, cells[0] if cells else header, strict=True):
            gap = " " * (width - _width(text))
            padded.append(text + gap if isinstance(example, str) else gap + text)
        print("  ".join(padded).rstrip(), file=results)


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
    if not named:
        return
    multi_label = any("micro_f1" in scores for scores in named.values())
    rows = [
        {"split": name + ", trained on" * scores.get("is_training_data", False)}
        | headline(scores, multi_label)
        | intervals(scores, multi_label)
        for name, scores in named.items()
    ]
    print_table(results, list(rows[0]), [list(row.values()) for row in rows])
    if scores := metrics.get("validation") or metrics.get("test"):
        _print_weak_classes(results, scores["classes"], metrics.get("unscored_classes", []))


def headline(scores: Mapping[str, Any], multi_label: bool) -> dict[str, object]:
    """Returns the main scores by their titles. With many labels, few texts match exactly."""
    columns = {}
    if multi_label:
        columns["micro-F1"] = scores.get("micro_f1", "")
        columns["P@1"] = scores.get("precision_at_k", {}).get("1", "")
    columns["exact match" if multi_label else "accuracy"] = scores["accuracy"]
    return columns | {"macro-F1": scores["macro_f1"], "examples": scores["examples"]}


def intervals(scores: Mapping[str, Any], multi_label: bool) -> dict[str, object]:
    accuracy = "exact match" if multi_label else "accuracy"
    return {
        f"{accuracy}, 95% interval": _interval(scores["accuracy_interval"]),
        "macro-F1, 95% interval": _interval(scores["macro_f1_interval"]),
    }


def _print_weak_classes(results: TextIO, classes: Mapping[str, Any], unscored: list[str]) -> None:
    missed = [
        f"{_shown(name)} ({round(x['recall'] * x['examples'])} of {x['examples']} found)"
        for name, x in classes.items()
        if x["examples"] and x["recall"] < _RECALL_OF_A_FOUND_CLASS
    ]
    notes = {
        "The model cannot yet find these classes, so label more of their texts": missed,
        "No validation text has these classes, so they have no score": list(map(_shown, unscored)),
    }
    for note, names in notes.items():
        if more := names[_MOST_CLASSES_NAMED:]:
            names = [*names[:_MOST_CLASSES_NAMED], f"and {len(more):,} more"]
        if names:
            print(f"\n{note}: {', '.join(names)}.", file=results)


def _interval(bounds: Sequence[float]) -> str:
    return "{:.3f} to {:.3f}".format(*bounds)


def _width(text: str) -> int:
    """In a terminal's columns, of which a Chinese character takes two and an accent none."""
    spacing = (x for x in text if unicodedata.category(x) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(x) in "WF" else 1 for x in spacing)


def _shown(cell: object) -> str:
    if isinstance(cell, str):
        return cell if cell.isprintable() else repr(cell)
    return f"{cell:.4f}" if isinstance(cell, float) else f"{cell:,}"
