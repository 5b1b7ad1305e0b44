"""Rebuilds shipped weights and their cards. What was made from the old ones is then stale."""

import argparse

from benchmarks.distillation import student
from benchmarks.shipping import cards, five_channels, general, table
from benchmarks.training import published_splits
from mvcnn_tf import load_model
from mvcnn_tf.evaluation.scores import score_model
from zoo import shipped

_GENERAL = {"mvcnn_plus": general.mvcnn_plus, "dcnn_lm": general.dcnn_lm}


def rebuild(model: str, name: str) -> None:
    if name != shipped.GENERAL:
        _ready(name)
        return
    if model in _GENERAL:
        shipped.write(_GENERAL[model](), name)
    elif model == "mvcnn":
        five_channels.rebuild()
    cards.write(model, name)  # which is all that `dcnn` has, beside the table


def _ready(name: str) -> None:
    """The student of seed 0, which is trained here if `benchmarks.distillation` did not keep it."""
    kept = student.kept_model(name)
    shipped.write(load_model(kept) if kept.exists() else student.trained(name), name)
    scores = score_model(shipped.read("mvcnn_plus", name), published_splits(name).test)
    cards.write("mvcnn_plus", name, scores["accuracy"])


def main() -> None:
    names = [f"{model}:{shipped.GENERAL}" for model in ("mvcnn", "dcnn", *_GENERAL)]
    names += [f"mvcnn_plus:{name}" for name in cards.READY]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", nargs="+", choices=["table", *names])
    for weights in parser.parse_args().weights:
        if weights == "table":
            table.rebuild()
        else:
            rebuild(*weights.split(":"))


if __name__ == "__main__":
    main()
