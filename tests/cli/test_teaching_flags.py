import json

import pytest

from mvcnn_runtime.files.sheet import Choices
from mvcnn_tf.datasets.examples import as_strings
from mvcnn_tf.runs.reading import Reader
from tests.cli.commands import QUICK
from tests.spying import watch_training_data
from tests.toy import LABELS, TEXTS


@pytest.fixture
def partly_labelled(tmp_path):
    rows = [f'"{text}",{label}' for text, label in zip(TEXTS[:40], LABELS, strict=False)]
    (tmp_path / "data.csv").write_text("\n".join(["body,verdict", *rows, "its own row,"]))
    return tmp_path / "data.csv"


@pytest.mark.thorough
def test_train_learns_from_both_sources_but_not_from_test_texts(
    mvcnn, partly_labelled, tmp_path, monkeypatch
):
    seen = watch_training_data(monkeypatch)
    more, test, out = tmp_path / "more.txt", tmp_path / "test.csv", tmp_path / "run"
    more.write_text("from the file\nA good test\n")
    test.write_text("body,verdict\na good test,pos\na bad test,neg\n")
    command = ["train", partly_labelled, "--unlabelled", more, "--test", test, "--out", out]
    mvcnn(*command, "--epochs", 1, *QUICK)
    trained = [" ".join(words) for data in seen for words in data.train.sentences()]
    assert {"its own row", "from the file"} <= set(trained)
    assert "a good test" not in trained
    assert json.loads((out / "metrics.json").read_text())["unlabelled_texts"] == 3

    more.write_text("another text\n")
    assert "data has changed" in mvcnn(*command, "--resume", *QUICK, status=2)


@pytest.mark.parametrize("name", ["inbox/a.txt", "inbox/b.csv", "inbox"])
def test_the_texts_are_lines_a_table_or_a_folder(partly_labelled, name):
    inbox = partly_labelled.with_name("inbox")
    inbox.mkdir()
    (inbox / "a.txt").write_text('one, two\n"three\nfour\n')
    (inbox / "b.csv").write_text("id,body\n1,five\n")
    reader = Reader(Choices(text_column="body"))
    own = reader.load(str(partly_labelled), unlabelled=True).unlabelled
    assert as_strings(own) == ["its own row"]
    lines = ["one, two", '"three', "four"]
    wanted = {"inbox/a.txt": lines, "inbox/b.csv": ["five"], "inbox": [*lines, "five"]}
    assert reader.unlabelled_texts(str(inbox.parent / name)) == wanted[name]


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--teacher", "bert"], "hf:REPO"), (["--unlabelled", "missing.txt"], "missing.txt")],
)
def test_a_mistake_is_named(mvcnn, partly_labelled, tmp_path, flags, message):
    command = ["train", partly_labelled, "--out", tmp_path / "run", *QUICK]
    assert message in mvcnn(*command, *flags, status=2)
