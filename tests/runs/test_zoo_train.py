"""`zoo.train` is `mvcnn train`."""

import inspect
import json

from numpy.testing import assert_array_equal

import zoo
from mvcnn_cli.arguments import make_parser
from mvcnn_tf import load_model
from tests.runs.desk import TINY


def test_every_flag_is_a_keyword_with_the_same_default():
    flags = vars(make_parser().parse_args(["train", "DATA", "--out", "DIR"]))
    flags["set"] = flags.pop("options")
    parameters = inspect.signature(zoo.train).parameters
    for name in flags.keys() - {"command", "default_model", "data", "out"}:
        assert (flags[name] or None) == (parameters[name].default or None), name


def test_the_command_gives_the_same_model_and_metrics(tuned, mvcnn, tmp_path):
    options = [f"--set={name}={TINY[name]}" for name in ("dim", "min_steps", "learning_rate")]
    command = ["train", tuned.folder.with_suffix(".csv"), "--out", tmp_path, "--model", "nbow"]
    mvcnn(*command, "--epochs", 3, "--precision", 0.9, *options)
    assert json.loads((tmp_path / "metrics.json").read_text()) == tuned.metrics
    for theirs, ours in zip(load_model(tmp_path).weights, tuned.model.weights, strict=True):
        assert_array_equal(theirs.numpy(), ours.numpy())


def test_resuming_a_finished_run_returns_it(tuned):
    again = zoo.train(tuned.folder.with_suffix(".csv"), tuned.folder, resume=True, **TINY)
    assert again.was_finished and not tuned.was_finished
    assert again.metrics == tuned.metrics
    assert again.model.abstain_below == tuned.model.abstain_below
