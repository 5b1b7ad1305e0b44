import json

import pytest

from mvcnn_cli import teaching_flags
from mvcnn_cli.arguments import make_parser
from mvcnn_cli.reading import Reader
from mvcnn_tf.training import fitting
from tests.cli.commands import QUICK
from tests.toy import LABELS, TEXTS


@pytest.fixture
def partly_labelled(tmp_path):
    rows = [f'"{text}",{label}' for text, label in zip(TEXTS[:40], LABELS, strict=False)]
    (tmp_path / "data.csv").write_text("\n".join(["body,verdict", *rows, "its own row,"]))
    return tmp_path / "data.csv"


def test_train_learns_from_both_sources_but_not_from_test_texts(
    mvcnn, partly_labelled, tmp_path, monkeypatch
):
    trained, train = [], fitting.train

    def watched(trainer, given, data, *rest):
        trained.extend(map(" ".join, data.train.sentences()))
        return train(trainer, given, data, *rest)

    monkeypatch.setattr(fitting, "train", watched)
    more, test, out = tmp_path / "more.txt", tmp_path / "test.csv", tmp_path / "run"
    more.write_text("from the file\nA good test\n")
    test.write_text("body,verdict\na good test,pos\na bad test,neg\n")
    command = ["train", partly_labelled, "--unlabelled", more, "--test", test, "--out", out]
    mvcnn(*command, "--epochs", 1, *QUICK)
    assert {"its own row", "from the file"} <= set(trained)
    assert "a good test" not in trained
    assert json.loads((out / "metrics.json").read_text())["unlabelled_texts"] == 3

    more.write_text("another text\n")
    assert "data has changed" in mvcnn(*command, "--resume", *QUICK, status=2)


@pytest.mark.parametrize("name", ["inbox/a.txt", "inbox/b.csv", "inbox", ""])
def test_the_texts_are_lines_a_table_a_folder_or_just_the_datas_own(partly_labelled, name):
    inbox = partly_labelled.with_name("inbox")
    inbox.mkdir()
    (inbox / "a.txt").write_text('one, two\n"three\nfour\n')
    (inbox / "b.csv").write_text("id,body\n1,five\n")
    flags = ["--text-column", "body", "--unlabelled", *[str(inbox.parent / name)] * bool(name)]
    arguments = make_parser().parse_args(["train", str(partly_labelled), "--out", "run", *flags])
    reader = Reader(arguments)
    own = reader.load(arguments.data, unlabelled=True).unlabelled
    lines = ["one, two", '"three', "four"]
    wanted = {"inbox/a.txt": lines, "inbox/b.csv": ["five"], "inbox": [*lines, "five"], "": []}
    options = teaching_flags.fit_options(arguments, reader, own)
    assert options["unlabelled"] == ["its own row", *wanted[name]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--teacher", "bert"], "hf:REPO"), (["--unlabelled", "missing.txt"], "missing.txt")],
)
def test_a_mistake_is_named(mvcnn, partly_labelled, tmp_path, flags, message):
    command = ["train", partly_labelled, "--out", tmp_path / "run", *QUICK]
    assert message in mvcnn(*command, *flags, status=2)
