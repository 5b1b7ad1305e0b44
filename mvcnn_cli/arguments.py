"""The command line's grammar. It imports nothing heavy, so `--help` is quick."""

import argparse
import ast
import contextlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mvcnn_cli.file_flags import add_file_flags
from mvcnn_runtime.version import VERSION

_DATA = "a data set (sst2, sst5, subj, sentiment140, trec, trec50), or your own file or folder"
_MODEL = "a .keras file, a run folder, NAME:WEIGHTS, or hf:REPO"
_ANSWERING_MODEL = f"a model.safetensors, a folder that promote writes, {_MODEL}"
_CHANNELS = (
    "word vectors: a file, shipped:NAME, hf:REPO, spacy:PACKAGE, gensim:NAME, train:word2vec "
    "or train:fasttext"
)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """As `parse_args`, which in Python 3.11 misses an optional positional after a flag."""
    parser = make_parser()
    arguments, others = parser.parse_known_args(argv)
    optionals = {"train": "data", "predict": "file", "suggest": "file", "explain": "text"}
    optional = optionals.get(arguments.command)
    is_positional = len(others) == 1 and (others[0] == "-" or not others[0].startswith("-"))
    if optional and is_positional and getattr(arguments, optional) is None:
        setattr(arguments, optional, others.pop())
    if others:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    return arguments


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mvcnn", description="Convolutional sentence classifiers.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"mvcnn {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    train = command("train", "Train a classifier, score it and export it.")
    train.add_argument("data", metavar="DATA", nargs="?", help=_DATA)
    train.add_argument(
        "--classes",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="or NAME=DESCRIPTION; with --unlabelled FILE, these take the place of DATA",
    )
    _add_training(train)
    train.add_argument(
        "--task", metavar="T", help="use the paper's configuration for this data set"
    )
    train.add_argument(
        "--class-weight",
        nargs="+",
        action="extend",
        metavar="LABEL=W",
        help="or 'balanced', which gives each class the same total",
    )
    _add_additions(train)
    _add_label_map(train)
    train.add_argument("--folds", type=_at_least(2), metavar="K", help="cross-validate as well")
    add = train.add_argument_group("abstaining").add_argument
    add(
        "--precision",
        type=_precision,
        metavar="P",
        help="answer only where this share of the answers will be right, such as 0.95",
    )
    add(
        "--answer-unfamiliar",
        action="store_true",
        help="do not also abstain on texts that are unlike DATA's",
    )
    add = train.add_argument_group(
        "unlabelled text", "With either flag, DATA's own rows without a label are used too."
    ).add_argument
    add(
        "--unlabelled",
        nargs="?",
        const="",
        metavar="FILE",
        help="more texts to learn from; with no FILE, only those rows",
    )
    add(
        "--teacher",
        metavar="T",
        help="a sentence encoder to learn from: auto or hf:REPO[@REVISION]",
    )

    distill = command("distill", "Train a classifier on a teacher's probabilities.")
    distill.add_argument("data", metavar="TEXTS", help=f"one text a line, or {_DATA}")
    add = distill.add_argument_group("teacher").add_argument
    add("--teacher", metavar="T", required=True, help=f"a file of probabilities, {_MODEL}")
    add("--teacher-labels", nargs="+", metavar="LABEL", help="your names for them, in its order")
    add("--labelled", metavar="DATA", help="examples with true labels, to train on too")
    add("--augment", type=_at_least(0), metavar="N", help="variants of each text; default: 2")
    add("--temperature", type=float, default=2.0, metavar="T", help="softens it; default: 2")
    _add_training(distill)

    evaluate = command("evaluate", "Score a model on labelled texts.")
    evaluate.add_argument("model", metavar="MODEL", help=_ANSWERING_MODEL)
    evaluate.add_argument("data", metavar="DATA", help=f"{_DATA}; a name means its test split")
    evaluate.add_argument("--json", action="store_true", help="print JSON instead of a table")
    _add_scoring(evaluate)

    compare = command("compare", "Say whether a new model is better than an old one.")
    add = compare.add_argument
    add("old", metavar="OLD", help=_ANSWERING_MODEL)
    add("new", metavar="NEW", help="the same")
    add("data", metavar="DATA", help=f"{_DATA}; a name means its test split")
    add("--json", action="store_true", help="print JSON instead of tables")
    add("--output", "--out", type=Path, metavar="FILE.csv", help="for rows whose answer changed")
    _add_scoring(compare)

    promote = command("promote", "Put a model live, for TF Serving and mvcnn serve.")
    add = promote.add_argument
    add("run", metavar="RUN", help=_MODEL)
    add("folder", metavar="DIR", type=Path, help="the model takes its next number")
    add("--if-better", metavar="DATA", help="only if it beats the live model there; else status 3")
    _add_scoring(promote)

    rollback = command("rollback", "Put the model before the live one back, as the next number.")
    rollback.add_argument("folder", metavar="DIR", type=Path, help="that promote writes to")

    predict = command("predict", "Print one JSON line for each text.")
    predict.add_argument("model", metavar="MODEL", help=_ANSWERING_MODEL)
    predict.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="one text a line, or a table; default: standard input",
    )
    predict.add_argument("--top-k", type=_at_least(1), metavar="K", help="add the K best labels")
    predict.add_argument(
        "--threshold",
        type=_probability,
        metavar="P",
        help="give no label that is less probable; 0 answers every text",
    )
    predict.add_argument("--csv", action="store_true", help="print FILE with columns added")
    predict.add_argument(
        "--output",
        "--out",
        type=Path,
        metavar="PATH",
        help="write there; .csv and .tsv imply --csv",
    )
    _add_threads(predict)
    add_file_flags(predict)

    serve = command("serve", "Answer over HTTP, with TF Serving's REST API.")
    add = serve.add_argument
    add("model", metavar="MODEL", help=_ANSWERING_MODEL)
    add("--name", type=_model_name, default="model", help="its name in the URL; default: model")
    add("--host", default="127.0.0.1", help="there is no authentication; default: 127.0.0.1")
    add("--port", type=_port, default=8501, help="0 takes any free one; default: 8501")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="also accept this Host and Origin on loopback, for a proxy; may be repeated",
    )
    _add_threads(serve)

    explain = command("explain", "Show the words and phrases behind a prediction.")
    explain.add_argument("model", metavar="MODEL", help=_MODEL)
    explain.add_argument("text", metavar="TEXT", nargs="?", help="default: standard input")
    explain.add_argument("--label", help="the label to explain; default: the predicted one")
    explain.add_argument(
        "--filters", metavar="TEXTS", help="show instead the n-grams there that excite each filter"
    )
    explain.add_argument("--json", action="store_true", help="print JSON instead of tables")
    _add_reading(explain)

    audit = command("audit", "Rank the rows of DATA by how likely their labels are to be wrong.")
    audit.add_argument("data", metavar="DATA", help=_DATA)
    _add_review_file(audit)
    _add_additions(audit)
    audit.add_argument("--folds", type=_at_least(2), default=5, metavar="K", help="default: 5")
    audit.add_argument("--epochs", type=_at_least(1), metavar="N", help="for each model")
    _add_model(audit, default="mvcnn_plus")
    _add_reading(audit)

    suggest = command("suggest", "Pick the rows of FILE that are most worth labelling next.")
    add = suggest.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add(
        "file",
        metavar="FILE",
        nargs="?",
        help="one text a line, or a table; default: standard input",
    )
    add("--count", type=_at_least(1), default=100, metavar="N", help="default: 100")
    _add_review_file(suggest)
    add(
        "--exclude",
        action="append",
        default=[],
        metavar="FILE",
        help="pick none of its texts, such as a test set's; repeatable",
    )
    _add_reading(suggest)

    export = command("export", "Write a model for TF Serving, the runtime, ONNX Runtime or LiteRT.")
    export.add_argument("model", metavar="MODEL", help=_MODEL)
    export.add_argument(
        "folder", metavar="DIR", type=Path, help="a SavedModel takes its next number"
    )
    export.add_argument(
        "--format",
        choices=["savedmodel", "runtime", "onnx", "litert", "word2vec"],
        default="savedmodel",
        help="runtime writes DIR/model.safetensors, and word2vec the word vectors, DIR/vectors.vec",
    )
    export.add_argument("--quantize", action="store_true", help="store tables at a byte a value")
    export.add_argument(
        "--max-size", metavar="SIZE", help="for the runtime: the best model that fits, such as 2MB"
    )
    export.add_argument(
        "--data",
        metavar="DATA",
        help="texts that guide --max-size, and measure it; a model that abstains needs labels",
    )
    _add_reading(export)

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
    _add_model(pretrain, default="mvcnn")
    _add_reading(pretrain)

    inspect = command("inspect", "Show where a model came from, or what is read from data.")
    inspect.add_argument("data", metavar="MODEL|DATA", help=f"{_ANSWERING_MODEL}; or {_DATA}")
    inspect.add_argument("--channels", nargs="+", action="extend", metavar="SOURCE", help=_CHANNELS)
    inspect.add_argument("--json", action="store_true", help="print JSON instead of tables")
    _add_reading(inspect)

    command("list", "List the models and their shipped weights.")
    return parser


def _add_review_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output", "--out", type=Path, required=True, metavar="FILE.csv", help="for a spreadsheet"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace it even if it was edited")


def _add_additions(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--add",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="edited files from audit or suggest, or more labelled rows",
    )


def _add_label_map(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--label-map",
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="rename or merge a class; OLD= drops it, and OLD=OLD keeps it; repeatable",
    )


def _add_scoring(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threshold",
        type=_probability,
        metavar="T",
        help="abstain below T, and show the coverage and precision; default: a model's own",
    )
    parser.add_argument(
        "--exclude",
        action="append",
        default=[],
        metavar="FILE",
        help="score none of its texts, such as those that a model was trained on; repeatable",
    )
    _add_label_map(parser)
    _add_reading(parser)


def _add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads", type=_at_least(1), metavar="N", help="for a large batch; default: one a core"
    )


def _add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="the run folder")
    parser.add_argument("--overwrite", action="store_true", help="replace the run that is in DIR")


def _add_training(parser: argparse.ArgumentParser) -> None:
    _add_output(parser)
    add = parser.add_argument
    add("--resume", action="store_true", help="carry on with the unfinished run in DIR")
    add(
        "--validation",
        metavar="DATA",
        help="default: a tenth of the training data, or for train under 1,000 rows, out of fold",
    )
    add("--test", metavar="DATA", help="default: a data set's own test split")
    add("--epochs", type=_at_least(1), metavar="N", help="the most to run")
    add("--freeze", action="store_true", help="keep word vectors and convolutions")
    _add_model(parser, default="mvcnn_plus")
    _add_reading(parser)


def _add_model(parser: argparse.ArgumentParser, default: str) -> None:
    parser.set_defaults(default_model=default)
    add = parser.add_argument_group("model").add_argument
    add(
        "--model",
        metavar="NAME",
        help=f"see `mvcnn list`; default: that of --weights, or {default}",
    )
    add("--recipe", metavar="R", help="'paper' for the published training settings")
    add(
        "--weights",
        metavar="W",
        default="default",
        help="shipped weights, a run folder, a .keras file, hf:REPO, or 'none'",
    )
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
    add_file_flags(parser)
    add = parser.add_argument_group("data sets").add_argument
    add("--sentences-only", action="store_true", help="SST without its labelled phrases")
    add("--fold", type=_at_least(0), metavar="N", help="Subj's test fold, 0 to 9; default: 0")


# Checks of the values that flags take, for argparse's `type`.


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number, {least} or more: {text!r}")
        return int(text)

    return whole_number


def _probability(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number from 0 to 1: {text!r}")


def _precision(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number above 0 and below 1, as 0.95: {text!r}")


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE: {text!r}")
    try:
        parsed = ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        parsed = value
    return name.replace("-", "_"), parsed


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"expected a port from 0 to 65535: {text!r}")
    return int(text)


def _model_name(text: str) -> str:
    if not re.fullmatch("[^/:]+", text):
        raise argparse.ArgumentTypeError(f"expected a name without '/' or ':': {text!r}")
    return text
