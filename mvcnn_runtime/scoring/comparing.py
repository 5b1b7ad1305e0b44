"""`compare`: two stored models on the rows of a file that neither was trained on."""

import csv
import logging
import os
import shlex
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from mvcnn_runtime import run_files
from mvcnn_runtime.answerer import Answerer
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.reading import Rows, rows_to_score
from mvcnn_runtime.files.formulas import guarded
from mvcnn_runtime.files.listing import files_under
from mvcnn_runtime.label_map import Changes, LabelMap
from mvcnn_runtime.scoring.answers import Answers
from mvcnn_runtime.scoring.evaluating import (
    answers_of,
    as_answerer,
    as_sources,
    reader_for,
    trained_on,
)
from mvcnn_runtime.scoring.scores import Scores
from mvcnn_runtime.scoring.verdicts import Verdict, decisions, judge
from mvcnn_runtime.table_reading import TableReader
from mvcnn_runtime.wording import wording_key

logger = logging.getLogger(__name__)

_SIDES = ("old", "new")
_MOST_LABELS_NAMED = 10
_IN_WORDS = {
    "accuracy": "accuracy",
    "answered_rightly": "share of rows with a right answer",
    "micro_f1": "micro-F1",
    "micro_f1_of_answers": "micro-F1, with no labels where it abstains,",
    "precision": "precision",
}


class Comparison(TypedDict):
    """What `compare` returns.

    Attributes:
        verdict: What `difference` and its `interval` say of the new model.
        measure: The name of the score that they are of, which each model has as `score`.
        old: The old model's `id`, its `score`, and all that `evaluate` gives.
        new: The same for the new one.
        precision_interval: Of the difference in precision, if a model abstains.
        examples: The number of rows that were scored.
        overlap: The number that were left out, as trained on or excluded.
        unchecked: Those of "old" and "new" whose training texts are not known.
        changed: The number of rows that got different answers.
        classes: The `old` and `new` F1 of each class that moved, the largest move first.
    """

    verdict: Verdict
    measure: str
    difference: float
    interval: list[float]
    old: dict[str, Any]
    new: dict[str, Any]
    precision_interval: NotRequired[list[float]]
    examples: int
    overlap: int
    unchecked: list[str]
    changed: int
    classes: dict[str, dict[str, float]]


def compare(
    old: Any,
    new: Any,
    data: Any,
    *,
    threshold: float | None = None,
    label_map: Changes = (),
    exclude: Any = (),
    output: str | os.PathLike[str] | None = None,
    **file_flags: Any,
) -> Comparison:
    """Says whether `new` is better than `old`. It returns what `mvcnn compare --json` prints.

    `output` is a CSV file for the rows whose answer changed. The other arguments are those of
    `evaluate`, and apply to both models.
    """
    if output is not None:
        check_output(Path(output), [old, new], [data, *as_sources(exclude)])
    models = [as_answerer(model, threshold) for model in (old, new)]
    readers = _readers(models, file_flags)
    known = [label for model in models for label in model.classes.values]
    both = _read(readers, data, known)
    changes = LabelMap(label_map or (), [*known, *both[1].label_names()])
    _check_classes(models, changes)
    both = [rows.relabelled(changes, models[1].classes.multi) for rows in both]

    sides = zip(models, (f"the {side} model" for side in _SIDES), both, readers, strict=True)
    marks, are_known = zip(*(trained_on(*side, exclude) for side in sides), strict=True)
    seen = marks[0] | marks[1]
    if seen.all():
        raise InputError(
            f"All {len(seen):,} rows were trained on or are excluded, so they cannot show which "
            "model is better. Give labelled texts that neither model has seen."
        )
    if seen.any():
        logger.warning("Left out %s rows that were trained on or are excluded.", f"{seen.sum():,}")
    both = [rows.only(~seen) for rows in both]
    before, after = (
        answers_of(model, rows, changes, f"The {side} model")
        for model, rows, side in zip(models, both, _SIDES, strict=True)
    )

    copies = np.fromiter(map(wording_key, after.texts), np.uint64)
    judged = judge(before, after, copies, models[0].provenance.settings.get("precision"))
    changed = _changed_rows(before, after)
    scores = before.scores(), after.scores()
    result = Comparison(
        verdict=judged.verdict,
        measure=judged.measure,
        difference=judged.score.new - judged.score.old,
        interval=judged.score.interval,
        old={"id": models[0].provenance.id, "score": judged.score.old, **scores[0]},
        new={"id": models[1].provenance.id, "score": judged.score.new, **scores[1]},
        examples=len(copies),
        overlap=int(seen.sum()),
        unchecked=[side for side, is_known in zip(_SIDES, are_known, strict=True) if not is_known],
        changed=len(changed),
        classes=_moved_classes(*scores),
    )
    if judged.precision:
        result["precision_interval"] = judged.precision.interval
    if output is not None:
        _write(Path(output), changed, both[1])
    return result


def account(result: Comparison) -> str:
    """Says in a sentence or two what the verdict rests on."""
    (low, high), rows = result["interval"], result["examples"]
    change = (
        f"Its {_IN_WORDS[result['measure']]} differs by {result['difference']:+.4f} on {rows:,} "
        f"rows, with a 95% interval of {low:+.4f} to {high:+.4f}."
    )
    if result["verdict"] != "unclear":
        return f"The new model is {result['verdict']}. {change}"
    if low <= 0 <= high:
        return f"It is unclear whether the new model is better. {change}"
    trade = "more rows rightly, but less" if low > 0 else "fewer rows rightly, but more"
    return (
        f"It is unclear whether the new model is better: it answers {trade} precisely. {change} "
        "To compare them on every row, pass --threshold 0."
    )


def check_output(output: Path, models: list[Any], data: list[Any]) -> None:
    """Refuses a file that cannot take the changed rows, or that is one of the inputs."""
    if output.is_dir() or output.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".gz"):
        raise InputError(f"Cannot write the rows to {output}. Give --output a .csv file.")
    paths = [Path(x).expanduser() for x in data if isinstance(x, str | os.PathLike)]
    inputs = [file for path in paths for file in (files_under(path) if path.is_dir() else [path])]
    for model in models:
        inputs += run_files.model_files(str(model)) if isinstance(model, str | os.PathLike) else []
    run_files.check_not_an_input(output, inputs)


def _readers(models: list[Answerer], file_flags: dict[str, Any]) -> list[TableReader]:
    """Each model reads the text columns that it was trained on. All else is read alike."""
    old, new = readers = [reader_for(model, file_flags) for model in models]
    new.remembered = new.remembered or old.remembered
    own_columns = old.remembered.get("text_column")
    old.remembered = new.remembered | ({"text_column": own_columns} if own_columns else {})
    return readers


def _read(readers: list[TableReader], data: Any, known: list[Any]) -> list[Rows]:
    """Returns the same rows for each model."""
    new = rows_to_score(readers[1], data, known)
    is_alike = readers[0].remembered == readers[1].remembered or readers[0].given["text_column"]
    if is_alike or not new.places:
        return [new, new]
    old = rows_to_score(readers[0], data, known)
    shared = set(old.places) & set(new.places)
    if lost := len({*old.places, *new.places}) - len(shared):
        logger.warning("Left out %s rows that have a text for only one model.", f"{lost:,}")
    return [x.only(np.array([place in shared for place in x.places])) for x in (old, new)]


def _check_classes(models: list[Answerer], label_map: LabelMap) -> None:
    """Otherwise a class that was only renamed would make the new model look better."""
    old, new = ({label_map.of(name) for name in model.classes.names} - {""} for model in models)
    gone, added = sorted(old - new - label_map.new_names.keys()), sorted(new - old)
    if gone and added:
        raise InputError(
            f"Only the old model has the classes {gone[:_MOST_LABELS_NAMED]}, and only the new one "
            f"has {added[:_MOST_LABELS_NAMED]}. Say what became of each old class, as in "
            f"--label-map {shlex.quote(f'{gone[0]}={added[0]}')}. OLD= drops it, and OLD=OLD keeps "
            "it."
        )


def _moved_classes(old: Scores, new: Scores) -> dict[str, dict[str, float]]:
    moved = {}
    for name, scores in (old["classes"] | new["classes"]).items():
        was, now = (x["classes"][name]["f1"] if name in x["classes"] else 0.0 for x in (old, new))
        if was != now:
            count = scores["examples"]
            moved[name] = {"old": was, "new": now, "difference": now - was, "examples": count}
    return dict(sorted(moved.items(), key=lambda item: -abs(item[1]["difference"])))


def _changed_rows(old: Answers, new: Answers) -> dict[int, list[str]]:
    """Returns by row its true labels, each model's answer, and what the change amounts to."""
    changed = {}
    for row, (was, now) in enumerate(zip(decisions(old), decisions(new), strict=True)):
        if was != now:
            truth = tuple(sorted(set(new.truth[row])))
            outcomes = {None: "abstained", truth: "right"}
            change = " to ".join(outcomes.get(names, "wrong") for names in (was, now))
            changed[row] = [*("|".join(names or ()) for names in (truth, was, now)), change]
    return changed


def _write(path: Path, changed: dict[int, list[str]], rows: Rows) -> None:
    # Without the byte-order mark, Excel takes UTF-8 for the machine's old encoding.
    with staged(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(["text", "label", "old", "new", "change", "file", "line"])
        for row, cells in changed.items():
            name, line = rows.places[row] if rows.places else ("", "")
            writer.writerow(map(guarded, [rows.texts[row], *cells, name, line]))
