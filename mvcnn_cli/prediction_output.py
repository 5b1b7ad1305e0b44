"""Predictions as JSON lines, or as columns added to the user's rows."""

import csv
import itertools
import json
from collections.abc import Sequence
from typing import Any, TextIO

from mvcnn_cli.answering import Answerer
from mvcnn_runtime.abstention import Assessment
from mvcnn_runtime.files.formulas import guarded
from mvcnn_runtime.files.layout import Layout

Answer = dict[str, Any]


def answers(
    model: Answerer, assessment: Assessment, top_k: int | None, threshold: float | None
) -> list[Answer]:
    probabilities, rule = assessment.probabilities, (model.threshold, model.abstain_below)
    tops = zip(probabilities.argmax(1).tolist(), probabilities.max(1).tolist(), strict=True)
    labels, least = model.classes.values, threshold or 0
    rows: list[Answer] = [
        {"label": labels[column] if chance >= least else None, "probability": round(chance, 6)}
        for column, chance in tops
    ]
    if model.abstain_below is not None:
        answered = assessment.answered(model.classes, *rule, threshold)
        for row in itertools.compress(rows, (~answered).tolist()):
            row["label"] = None
    if threshold is not None or model.abstain_below is not None:
        for row, column in zip(rows, probabilities.argmax(1).tolist(), strict=True):
            row["best_label"] = labels[column]
    if assessment.familiar is not None:
        for row, is_familiar in zip(rows, assessment.familiar.tolist(), strict=True):
            row["familiar"] = is_familiar
    if model.classes.multi:
        chosen_labels = assessment.decisions(model.classes, *rule, threshold)
        for row, chosen in zip(rows, chosen_labels, strict=True):
            row["labels"] = chosen
    if top_k:
        rankings = model.classes.ranked(probabilities, top_k)
        for row, ranked in zip(rows, rankings, strict=True):
            row["top"] = [{"label": label, "probability": round(p, 6)} for label, p in ranked]
    return rows


class JsonLines:
    def __init__(self, results: TextIO) -> None:
        self._results = results

    def write(self, inputs: Sequence[Any], rows: Sequence[Answer]) -> None:
        self._results.write("".join(json.dumps(row) + "\n" for row in rows))


class AddedColumns:
    """`layout` is None for one text a line. Only cells from a CSV file are written unguarded."""

    def __init__(
        self,
        results: TextIO,
        layout: Layout | None,
        example: Answer,
        separator: str,
        suffix: str,
    ) -> None:
        self._separator = separator
        self._as_they_were = layout is not None and layout.sheet.is_delimited
        self._writer = csv.writer(results, delimiter=_delimiter(layout, suffix))
        self._width = max(len(row.cells) for row in layout.sheet.rows()) if layout else 1
        header: list[str] | None = ["text"]
        if layout is not None:
            self._writer.writerows(self._own(row.cells) for row in layout.titles)
            header = layout.header.cells if layout.header else layout.sheet.names
        if header:
            taken = {name.strip().casefold() for name in header}
            prefix = "predicted_"
            while any(prefix + name in taken for name in self._cells(example)):
                prefix = f"new_{prefix}"
            added = [prefix + name for name in self._cells(example)]
            self._writer.writerow(self._own(header) + added)

    def write(self, inputs: Sequence[Any], rows: Sequence[Answer]) -> None:
        for cells, row in zip(inputs, rows, strict=True):
            self._writer.writerow([*self._own(cells), *map(guarded, self._cells(row).values())])

    def _own(self, cells: Sequence[str]) -> list[str]:
        kept = list(cells if self._as_they_were else map(guarded, cells))
        return kept + [""] * (self._width - len(kept))

    def _cells(self, row: Answer) -> dict[str, Any]:
        cells = {"label": row["label"], "probability": row["probability"]}
        if "labels" in row:
            cells["labels"] = self._separator.join(map(str, row["labels"] or ()))
        for rank, entry in enumerate(row.get("top", ())[1:], 2):
            cells |= {f"{name}_{rank}": value for name, value in entry.items()}
        return cells | {name: row[name] for name in ("best_label", "familiar") if name in row}


def _delimiter(layout: Layout | None, suffix: str) -> str:
    """The input's own, unless the output file's `suffix` promises another."""
    own = layout.sheet.delimiter if layout else ","
    if suffix == ".tsv":
        return "\t"
    return "," if suffix == ".csv" and own == "\t" else own
