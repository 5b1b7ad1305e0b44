import csv
import dataclasses
import io
import json
import re
import subprocess
import sys

import pytest
from gensim.models import KeyedVectors

from mvcnn_cli.arguments import make_parser
from mvcnn_cli.commands.flags import model_choice
from mvcnn_cli.main import main
from mvcnn_runtime.labels import Labels
from mvcnn_tf import load_model
from mvcnn_tf.export.runtime import export_runtime
from tests.cli.commands import COMMAND, EXAMPLE, QUICK
from tests.cli.forked import die_after_the_first_checkpoint, run_forked
from tests.toy import LABELS, TEXTS


def labels(output):
    return [json.loads(line)["label"] for line in output.splitlines()]


def test_train_writes_a_run(run):
    assert sorted(path.name for path in run.iterdir()) == [
        "metrics.json",
        "model.keras",
        "model.safetensors",
        "report.html",
        "serving",
        "text_hashes.npz",
    ]
    assert (run / "serving" / "1" / "saved_model.pb").is_file()
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["validation"]["examples"] == metrics["baseline"]["validation"]["examples"] == 160
    assert [metrics["test"][key] for key in ("accuracy", "macro_f1", "examples")] == [1, 1, 160]


def test_a_run_is_overwritten_only_when_asked(mvcnn, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "model.keras").write_text("old")
    train = ["train", EXAMPLE, "--out", tmp_path, "--epochs", 2, *QUICK]
    assert "--overwrite" in mvcnn(*train, status=2)
    assert (tmp_path / "model.keras").read_text() == "old"
    assert mvcnn(*train, "--overwrite").startswith("split")
    assert len(json.loads((tmp_path / "metrics.json").read_text())["history"]["loss"]) == 2
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_evaluate_remembers_the_runs_columns(mvcnn, run, data):
    assert json.loads(mvcnn("evaluate", run, data, "--json"))["accuracy"] == 1
    table = mvcnn("evaluate", run / "model.keras", data)
    assert "precision" in table and table == mvcnn("evaluate", run / "model.safetensors", data)


def test_predict_answers_every_line_of_a_pipe_or_file(mvcnn, run, data, tmp_path, monkeypatch):
    lines = b"a good film\r\n\nbad \xc2\x85 dull\n" + b"awful " * 100_000 + b"\ngreat"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(lines))))
    (tmp_path / "texts").write_bytes(lines)
    piped = mvcnn("predict", run)
    first, _, *rest = labels(piped)
    assert [first, *rest] == ["pos", "neg", "neg", "pos"]
    assert mvcnn("predict", run / "model.safetensors", tmp_path / "texts") == piped
    assert labels(mvcnn("predict", run, data)) == LABELS


def test_predict_answers_a_slow_pipe_and_ends_quietly_when_its_reader_does(run):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "predict", run], bufsize=0, **pipes) as process:
        process.stdin.write(b"a warm film\n")
        assert labels(process.stdout.readline()) == ["pos"]
        process.stdout.close()
        process.stdin.write(b"more\n")
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_predict_ranks_and_withholds(mvcnn, run, tmp_path):
    (tmp_path / "texts").write_text("a good film\n\n")
    output = mvcnn("predict", run, tmp_path / "texts", "--top-k", 5, "--threshold", 0.95)
    assert labels(output) == ["pos", None]
    assert [one["label"] for one in json.loads(output.splitlines()[0])["top"]] == ["pos", "neg"]


def test_predict_adds_columns_and_writes_no_formula(mvcnn, run, tmp_path):
    folded = load_model(run).folded()
    assert folded.labels.values == ("neg", "pos")
    export_runtime(dataclasses.replace(folded, labels=Labels(["-1", "=1+1"])), tmp_path)
    rows = [["id", "words"], ["007", " a good\nfilm "], ["=SUM(A1)", ""], ["1.50", "a bad film"]]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    mvcnn("predict", tmp_path, tmp_path / "in.csv", "--output", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        written = list(csv.reader(file, delimiter=";"))
    assert [row[:2] for row in written] == rows
    assert [written[n][2] for n in (0, 1, 3)] == ["predicted_label", "'=1+1", "-1"]
    (tmp_path / "lines").write_text("=bad()\n")
    assert "\n'=bad()," in mvcnn("predict", tmp_path, tmp_path / "lines", "--csv")


def test_a_run_reads_another_kind_of_file_afresh(mvcnn, run, tmp_path):
    (tmp_path / "other.jsonl").write_text('{"body": "a good film", "class": "POS"}\n' * 2)
    assert json.loads(mvcnn("evaluate", run, tmp_path / "other.jsonl", "--json"))["accuracy"] == 1


def test_explain(mvcnn, run):
    assert json.loads(mvcnn("explain", run, "a warm plot", "--json"))["words"][0]["text"] == "warm"
    assert re.search(r"warm +[\d.]+ +2 +6", mvcnn("explain", run, "a warm plot"))


def test_distill(mvcnn, run, data, tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    (tmp_path / "test.csv").write_text("text,label\na good film,pos\nan awful cast,neg\n")
    out, test = tmp_path / "student", tmp_path / "test.csv"
    mvcnn("distill", tmp_path / "texts.txt", "--teacher", run, "--test", test, "--out", out, *QUICK)
    assert json.loads((out / "metrics.json").read_text())["test"]["accuracy"] == 1
    assert labels(mvcnn("predict", out / "model.safetensors", test)) == ["pos", "neg"]


@pytest.mark.thorough
def test_training_on_scores_the_old_model_on_the_same_rows(mvcnn, run, tmp_path):
    rows = [
        f"so {word} {n},{y}" for n in range(60) for word, y in (("good", "Pos"), ("odd", "new"))
    ]
    (tmp_path / "month.csv").write_text("\n".join(["words,verdict", *rows]))
    out = tmp_path / "next"
    keeping = ["--weights", run, "--label-map", "neg=neg"]
    mvcnn("train", tmp_path / "month.csv", *keeping, "--folds", 2, "--out", out)
    metrics = json.loads((out / "metrics.json").read_text())
    assert metrics["previous"]["validation"]["accuracy"] < metrics["validation"]["accuracy"] == 1
    assert len(metrics["cross_validation"]["folds"]) == 2
    assert load_model(out).labels == ["neg", "pos", "new"]


def test_a_multi_label_run(mvcnn, tmp_path):
    rows = [f'"{t}",{y}{"|film" * ("film" in t)}' for t, y in zip(TEXTS, LABELS, strict=True)]
    (tmp_path / "tags.csv").write_text("\n".join(["text,tags", *rows]))
    train = ["train", tmp_path / "tags.csv", "--label-separator", "|", "--out", tmp_path / "run"]
    mvcnn(*train, *QUICK, "--set", "min_steps=100", "--class-weight", "balanced")
    assert "P@1" in mvcnn("evaluate", tmp_path / "run", tmp_path / "tags.csv")
    first = json.loads(mvcnn("predict", tmp_path / "run", tmp_path / "tags.csv").splitlines()[0])
    assert sorted(first["labels"]) == ["film", "pos"]


@pytest.mark.parametrize(
    ("flags", "name"),
    [([], "mvcnn_plus"), (["--recipe", "paper"], "mvcnn"), (["--set", "layers=1"], "mvcnn")],
)
def test_the_default_model_takes_the_flags_given(flags, name):
    arguments = make_parser().parse_args(["train", "data", "--out", "run", *flags])
    assert model_choice(arguments).build().name == name


def test_export_takes_the_next_version(mvcnn, run, tmp_path):
    (tmp_path / "9").mkdir()
    assert mvcnn("export", run, tmp_path).strip() == str(tmp_path / "10")
    assert (tmp_path / "10" / "saved_model.pb").is_file()


def test_export_writes_word_vectors_that_gensim_reads(mvcnn, run, tmp_path):
    written = mvcnn("export", run, tmp_path, "--format", "word2vec").strip()
    vectors = KeyedVectors.load_word2vec_format(written)
    assert vectors["good"] == pytest.approx(load_model(run).word_vectors()["good"])
    assert "exists" in mvcnn("export", run, tmp_path, "--format", "word2vec", status=2)


def test_list(mvcnn):
    listing = mvcnn("list")
    assert "Yin and Schütze" in listing
    assert re.search(r"mvcnn_plus:sst2 +[\d.]+ MB +\d\d\.\d%", listing)


def test_inspect(mvcnn, tmp_path):
    (tmp_path / "data.csv").write_text("text,label\na b,[bold]x\nb c d,y\ne,\n")
    (tmp_path / "vectors.txt").write_text("a 1 2\nb 3 4\n")
    inspect = ["inspect", tmp_path / "data.csv", "--channels", tmp_path / "vectors.txt"]
    report = json.loads(mvcnn(*inspect, "--json"))
    assert (report["examples"], report["labels"]) == (2, {"[bold]x": 1, "y": 1})
    assert (report["skipped_lines"], report["coverage"]["no_hit"]) == ([4], 2)
    assert "[bold]x" in mvcnn(*inspect)


@pytest.mark.thorough
def test_pretraining_resumes_after_a_kill_and_train_picks_it_up(capsys, mvcnn, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(TEXTS))
    out = tmp_path / "pretrained"
    pretrain = ["pretrain", tmp_path / "corpus.txt", "--out", out, "--epochs", "3", *QUICK]
    assert run_forked(pretrain, tmp_path / "log", prepare=die_after_the_first_checkpoint) == -9
    assert not (out / "model.keras").exists()

    assert main([str(argument) for argument in pretrain]) == 0
    assert "Resuming" in capsys.readouterr().err
    assert not (out / "checkpoint.npz").exists()
    assert mvcnn(*pretrain, "--resume") == ""
    mvcnn("train", EXAMPLE, "--weights", out, "--epochs", 1, "--out", tmp_path / "run")
    assert json.loads((tmp_path / "run" / "metrics.json").read_text())["model"] == "nbow"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "sts2", "--out", "new"], "Did you mean 'sst2'"),
        (["train", "absent.csv", "--out", "new"], "absent.csv does not exist"),
        (["train", EXAMPLE, "--out", "new", "--model", "dcn"], "Did you mean 'dcnn'"),
        (["train", EXAMPLE, "--out", "new", "--channels", "absent.vec"], "does not exist"),
        (["train", EXAMPLE, "--out", "new", "--set", "seed=1"], "flag"),
        (["train", EXAMPLE, "--out", EXAMPLE / "inside"], "Cannot write"),
        (["predict", "absent"], "no model at absent"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(mvcnn, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (line,) = mvcnn(*arguments, status=2).splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())
