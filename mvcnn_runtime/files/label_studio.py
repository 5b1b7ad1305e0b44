"""Label Studio's tasks, whose labels lie in a list of results for each annotator."""

from typing import Any

DISAGREEMENT = "(the annotators disagree)"  # stands in a cell in place of their answers


def is_task(record: Any) -> bool:
    if not isinstance(record, dict) or not isinstance(record.get("data"), dict):
        return False
    annotations = record.get("annotations", record.get("completions"))
    if annotations is None:
        return isinstance(record.get("predictions"), list)
    return isinstance(annotations, list) and all(
        isinstance(each, dict) and isinstance(each.get("result"), list) for each in annotations
    )


def answers(task: dict[str, Any]) -> dict[str, Any]:
    """What people chose, by the name of the control. Drafts and predictions are no answers."""
    annotations = task.get("annotations", task.get("completions")) or []
    kept = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
    chosen: dict[str, Any] = {}
    for annotation in [each for each in kept if each.get("ground_truth")] or kept:
        for result in annotation["result"]:
            if (labels := _labels(result)) is not None:
                control = str(result.get("from_name", "label"))
                if chosen.setdefault(control, labels) != labels:
                    chosen[control] = DISAGREEMENT
    return chosen


def _labels(result: Any) -> list[str] | None:
    """None for a note, or for a result that is about a part of the text."""
    value = result.get("value") if isinstance(result, dict) else None
    if not isinstance(value, dict) or "start" in value:
        return None
    if "rating" in value:
        return [str(value["rating"])]
    picked = value.get("choices", value.get("taxonomy"))
    if not isinstance(picked, list):
        return None
    return sorted(" > ".join(map(str, x)) if isinstance(x, list) else str(x) for x in picked)
