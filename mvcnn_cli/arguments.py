"""The command line's grammar. It imports nothing heavy, so `--help` is quick."""

import argparse
import ast
from collections.abc import Callable
from pathlib import Path
from typing import Any

_DATA = "a data set (sst2, sst5, subj, sentiment140, trec, trec50), or a CSV file with a header"
_MODEL = "a .keras file, a run folder, or NAME:WEIGHTS"
_CHANNELS = (
    "word vectors: a file, hf:REPO, spacy:PACKAGE, gensim:NAME, train:word2vec or train:fasttext"
)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mvcnn", description="Convolutional sentence classifiers.", allow_abbrev=False
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    train = command("train", "Train a classifier, score it and export it.")
    train.add_argument("data", metavar="DATA", help=_DATA)
    _add_output(train)
    train.add_argument("--validation", metavar="DATA", help="default: a tenth of DATA")
    train.add_argument("--test", metavar="DATA", help="default: a data set's own test split")
    train.add_argument("--epochs", type=_at_least(1), metavar="N", help="the most to run")
    _add_model(train)
    train.add_argument(
        "--task", metavar="T", help="use the paper's configuration for this data set"
    )
    train.add_argument("--freeze", action="store_true", help="keep word vectors and convolutions")
    _add_reading(train)

    evaluate = command("evaluate", "Score a model on labelled texts.")
    evaluate.add_argument("model", metavar="MODEL", help=_MODEL)
    evaluate.add_argument("data", metavar="DATA", help=f"{_DATA}; a name means its test split")
    evaluate.add_argument("--json", action="store_true", help="print JSON instead of a table")
    _add_reading(evaluate)

    predict = command("predict", "Print one JSON line for each text.")
    predict.add_argument("model", metavar="MODEL", help=_MODEL)
    predict.add_argument(
        "file", metavar="FILE", nargs="?", help="one text a line, or a CSV; default: standard input"
    )
    _add_columns(predict)

    export = command("export", "Write the next version of a SavedModel for TF Serving.")
    export.add_argument("model", metavar="MODEL", help=_MODEL)
    export.add_argument("folder", metavar="DIR", type=Path, help="holds the numbered versions")
    export.add_argument(
        "--format",
        choices=["savedmodel", "word2vec"],
        default="savedmodel",
        help="word2vec writes the model's word vectors to DIR/vectors.vec instead",
    )

    pretrain = command("pretrain", "Pretrain a model on unlabelled text, for --weights.")
    pretrain.add_argument(
        "corpus", metavar="CORPUS", help=f"a plain or gzip text file, a folder of them, {_DATA}"
    )
    _add_output(pretrain)
    pretrain.add_argument("--validation", metavar="CORPUS", help="held-out text to score")
    pretrain.add_argument("--epochs", type=_at_least(1), default=1, metavar="N", help="default: 1")
    pretrain.add_argument("--steps", type=_at_least(1), metavar="N", help="stop after N updates")
    pretrain.add_argument(
        "--resume",
        action="store_true",
        help="succeed if DIR is finished (a killed run resumes anyway)",
    )
    _add_model(pretrain)
    _add_reading(pretrain)

    inspect = command("inspect", "Show what is read from DATA, and how well channels cover it.")
    inspect.add_argument("data", metavar="DATA", help=_DATA)
    inspect.add_argument("--channels", nargs="+", action="extend", metavar="SOURCE", help=_CHANNELS)
    inspect.add_argument("--json", action="store_true", help="print JSON instead of tables")
    _add_reading(inspect)

    command("list", "List the models.")
    return parser


def _add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="the run folder")
    parser.add_argument("--overwrite", action="store_true", help="replace the run that is in DIR")


def _add_model(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", metavar="NAME", help="see `mvcnn list`; default: that of --weights, or mvcnn")
    add("--recipe", metavar="R", help="'paper' for the published training settings")
    add("--weights", metavar="W", default="default", help="a run folder or .keras file, or 'none'")
    add(
        "--channels",
        nargs="+",
        action="extend",
        metavar="SOURCE",
        help=f"{_CHANNELS}; frozen:SOURCE is not tuned",
    )
    add("--mutual-learning", action=argparse.BooleanOptionalAction, default=True)
    add("--seed", type=_at_least(0), default=0, metavar="N", help="default: 0")
    add(
        "--set",
        dest="options",
        type=_option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an option of zoo.build, such as filter_sizes=3,5 or pretrain_epochs=1; repeatable",
    )


def _add_reading(parser: argparse.ArgumentParser) -> None:
    _add_columns(parser)
    add = parser.add_argument_group("data sets").add_argument
    add("--sentences-only", action="store_true", help="SST without its labelled phrases")
    add("--fold", type=_at_least(0), metavar="N", help="Subj's test fold, 0 to 9; default: 0")


def _add_columns(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("files", "C is a name, or a position from 1.").add_argument
    add("--text-column", action="append", metavar="C", help="repeatable; the texts are joined")
    add("--label-column", metavar="C")
    add("--encoding", help="default: detected")


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number, {least} or more: {text!r}")
        return int(text)

    return whole_number


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE: {text!r}")
    try:
        parsed = ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        parsed = value
    return name.replace("-", "_"), parsed
