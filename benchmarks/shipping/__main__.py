"""Rebuilds shipped weights and their cards. What was made from the old ones is then stale."""

import argparse
from collections.abc import Callable

from benchmarks.distillation import student
from benchmarks.shipping import cards, five_channels, general, table
from benchmarks.shipping.knowledge import student as knowing_student
from benchmarks.training import published_splits
from mvcnn_tf import load_model
from mvcnn_tf.evaluation.scores import score_model
from zoo import shipped

_GENERAL: dict[str, Callable[[], None]] = {
    "mvcnn:general": five_channels.rebuild,
    "dcnn:general": lambda: None,  # It has only its card, beside the table.
    "dcnn_lm:general": lambda: shipped.write(general.dcnn_lm(), shipped.GENERAL),
    "mvcnn_plus:unsupervised": lambda: shipped.write(general.mvcnn_plus(), shipped.UNSUPERVISED),
    "mvcnn_plus:general": knowing_student.rebuild,
}


def rebuild(model: str, name: str) -> None:
    if name in cards.READY:
        _ready(name)
    else:
        _GENERAL[f"{model}:{name}"]()
        cards.write(model, name)


def _ready(name: str) -> None:
    """The student of seed 0, which is trained here if `benchmarks.distillation` did not keep it."""
    kept = student.kept_model(name)
    shipped.write(load_model(kept) if kept.exists() else student.trained(name), name)
    scores = score_model(shipped.read("mvcnn_plus", name), published_splits(name).test)
    cards.write("mvcnn_plus", name, scores["accuracy"])


def main() -> None:
    names = [*_GENERAL, *(f"mvcnn_plus:{name}" for name in cards.READY)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", nargs="+", choices=["table", *names])
    for weights in parser.parse_args().weights:
        if weights == "table":
            table.rebuild()
        else:
            rebuild(*weights.split(":"))


if __name__ == "__main__":
    main()
