"""`mvcnn train`."""

from argparse import Namespace
from typing import TextIO

import zoo
from mvcnn_cli.commands.flags import FELL_SHORT
from mvcnn_cli.shell import command_line
from mvcnn_cli.tables import print_run
from mvcnn_tf import InputError

_NOT_FLAGS = ("command", "default_model", "options")


def run(arguments: Namespace, results: TextIO) -> int:
    flags = {name: value for name, value in vars(arguments).items() if name not in _NOT_FLAGS}
    flags["class_weight"] = _class_weight(arguments.class_weight)
    finished = zoo.train(**flags, set=dict(arguments.options))
    if not finished.was_finished:
        print_run(results, finished.metrics)
    if arguments.data is None and not finished.metrics.get("test"):
        pick = [
            "mvcnn",
            "suggest",
            str(arguments.out),
            arguments.unlabelled,
            "--output",
            "next.csv",
        ]
        print(
            "No text has a label, so there is no score. For a score and a better model, label the "
            f"texts that this picks, and train on them: {command_line(pick)}"
        )
    if not finished.fell_short:
        return 0
    advice = "Label more texts, and train again."
    if supported := finished.metrics.get("supported_precision"):
        advice = (
            f"The data supports {supported:g}. To tune for that without training again, run the "
            f"same command with --resume --precision {supported:g}"
            f"{' in place of --overwrite' if arguments.overwrite else ''}."
        )
    print(f"mvcnn: the model in {arguments.out} abstains on every text. {advice}")
    return FELL_SHORT


def _class_weight(given: list[str] | None) -> dict[str, float] | str | None:
    if given is None:
        return None
    if given == ["balanced"]:
        return "balanced"
    try:
        return {label: float(weight) for label, weight in (item.rsplit("=", 1) for item in given)}
    except ValueError:
        raise InputError(f"--class-weight takes 'balanced', or LABEL=W, not {given}.") from None
