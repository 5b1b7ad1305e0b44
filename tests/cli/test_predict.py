"""What `predict` reads from files and pipes, and where it writes."""

import csv
import io
import json
import os
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvcnn_cli.main import main
from mvcnn_cli.text_input import lines_as_they_come
from mvcnn_runtime.files.sheet import MAX_LINE_CHARACTERS
from mvcnn_tf import InputError
from tests.cli.commands import contents

TWO_TEXTS = "a good film\na dull plot\n"


@pytest.fixture
def texts(tmp_path):
    (tmp_path / "texts.txt").write_text(TWO_TEXTS)
    return tmp_path / "texts.txt"


@pytest.fixture
def pipe_in(monkeypatch):
    def send(data):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))

    return send


class Trickle:
    """A pipe that gives a few bytes at a time."""

    def __init__(self, data, size):
        self.data, self.size = io.BytesIO(data), size

    def read1(self, _):
        return self.data.read(self.size)


@pytest.mark.parametrize(
    "output",
    ["texts.txt", "run/../texts.txt", "soft", "hard", "run/model.keras", "run/metrics.json"],
)
@pytest.mark.parametrize("model", ["run", "run/model.keras", "nbow:run"])
def test_the_output_is_never_an_input(mvcnn, run, texts, tmp_path, monkeypatch, model, output):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(run, "run")
    os.symlink(texts, "soft")
    os.link(texts, "hard")
    before = contents(tmp_path)
    assert "also an input" in mvcnn("predict", model, texts, "--output", output, status=2)
    assert contents(tmp_path) == before


def test_a_redirection_hides_no_input(mvcnn, run, texts, monkeypatch):
    with texts.open() as redirected, texts.open("a") as appended, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", redirected)
        assert "also an input" in mvcnn("predict", run, "--output", texts, status=2)
        patch.setattr(sys, "stdout", appended)
        assert main(["predict", str(run), str(texts)]) == 2
    assert texts.read_text() == TWO_TEXTS


def test_pipes_are_read_and_written(mvcnn, run, texts, tmp_path):
    expected = mvcnn("predict", run, texts)
    os.mkfifo(tmp_path / "pipe")
    source, feed = os.pipe()  # as in `<(cat texts.txt)`
    with open(feed, "w") as writer:
        writer.write(TWO_TEXTS)
    with open(source), open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        mvcnn("predict", run, f"/dev/fd/{source}", "--output", tmp_path / "pipe")
        assert reader.read() == expected
    assert (tmp_path / "pipe").is_fifo()
    with (tmp_path / "log").open("a") as log:  # as in `--output /dev/stdout >> log`
        print("earlier", file=log, flush=True)
        mvcnn("predict", run, texts, "--output", f"/dev/fd/{log.fileno()}")
    assert (tmp_path / "log").read_text() == f"earlier\n{expected}"


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (b"a good film\ra dull plot\r", []),
        (b"a good\0 film and a warm and funny cast\r\na dull plot", []),
        (b"__label__pos a good film\na dull plot\n", []),
        (TWO_TEXTS.encode("utf-8-sig"), []),
        (TWO_TEXTS.encode("utf-16"), []),
        ("a good café\na dull plot\n".encode("cp1252"), ["--encoding", "cp1252"]),
        (b"a good film " * 100_000 + b"\n" + b"a dull plot " * 100_000, []),
    ],
    ids=["cr", "nul", "fasttext", "bom", "utf-16", "cp1252", "long"],
)
def test_a_pipe_gives_the_rows_that_a_file_does(mvcnn, run, texts, pipe_in, content, flags):
    texts.write_bytes(content)
    pipe_in(content)
    piped = mvcnn("predict", run, "--csv", *flags).splitlines()
    assert piped == mvcnn("predict", run, texts, "--csv", *flags).splitlines()
    assert [row.split(",")[-2] for row in piped[1:]] == ["pos", "neg"]


@given(st.text("a\r\né\0\u2028", max_size=30), st.integers(1, 5))
def test_lines_do_not_depend_on_how_the_bytes_arrive(text, size):
    batches = lines_as_they_come(Trickle(text.encode(), size), "utf-8", whole_lines=True)
    expected = [line.rstrip("\r\n") for line in io.StringIO(text, newline="")]
    assert [line for batch in batches for line in batch] == expected


def test_a_line_past_the_limit_is_cut_unless_it_must_be_written_back():
    data = b"short\nstart" + b"x" * 2 * MAX_LINE_CHARACTERS + b"end\nlast"
    batches = lines_as_they_come(io.BytesIO(data), None, whole_lines=False)
    first, long, last = (line for batch in batches for line in batch)
    assert (first, last) == ("short", "last") and len(long) < 1.1 * MAX_LINE_CHARACTERS
    assert (long[:6], long[-4:]) == ("startx", "xend")
    with pytest.raises(InputError, match="Line 2 is longer"):
        list(lines_as_they_come(io.BytesIO(data), None, whole_lines=True))


def test_a_pipe_in_another_encoding_names_the_flag(mvcnn, run, pipe_in, capsys):
    pipe_in("a good café\n".encode("cp1252"))
    assert main(["predict", str(run)]) == 0
    assert "--encoding" in capsys.readouterr().err
    for encoding in ("utf-8", "no-such", "base64"):
        pipe_in("a good café\n".encode("cp1252"))
        assert "encoding" in mvcnn("predict", run, "--encoding", encoding, status=2)


@pytest.mark.parametrize(
    ("own", "output", "written"),
    [(",", "a.tsv", "\t"), (";", "a.TSV", "\t"), ("\t", "a.csv", ","), (";", "a.csv", ";")],
)
def test_the_outputs_name_picks_its_delimiter(mvcnn, run, tmp_path, own, output, written):
    rows = [["id", "words"], ["1", "a good, warm film"], ["2", "a dull plot"]]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=own).writerows(rows)
    mvcnn("predict", run, tmp_path / "in.csv", "--output", tmp_path / output)
    with (tmp_path / output).open(newline="") as file:
        assert [row[:2] for row in csv.reader(file, delimiter=written)] == rows


@pytest.mark.parametrize("file", ["", "model.keras", "model.safetensors"])
def test_a_table_without_the_runs_column_is_refused(mvcnn, run, tmp_path, file):
    table = tmp_path / "in.csv"
    table.write_text("id,day,label,verdict\n1,a good Monday,x,pos\n2,a dull Friday,y,neg\n")
    for command in ("predict", "evaluate"):
        refusal = mvcnn(command, run / file, table, status=2)
        assert "trained on 'words'" in refusal and "--text-column" in refusal
    assert len(mvcnn("predict", run / file, table, "--text-column", "day").splitlines()) == 2
    scores = json.loads(mvcnn("evaluate", run / file, table, "--text-column", "day", "--json"))
    assert scores["accuracy"] == 1


@pytest.mark.parametrize("file", ["model.keras", "model.safetensors"])
def test_texts_past_the_limit_bring_one_notice(run, texts, capsys, file):
    texts.write_text(("word " * 9000 + "\n" + "a\n" * 4096) * 2)
    assert main(["predict", str(run / file), str(texts)]) == 0
    assert capsys.readouterr().err.count("limit of 8,192 tokens") == 1


def test_an_abstention_keeps_its_best_guess(mvcnn, run, texts):
    texts.write_text("film\n")
    plain = json.loads(mvcnn("predict", run, texts))
    withheld = json.loads(mvcnn("predict", run, texts, "--threshold", 1))
    assert withheld == {**plain, "label": None, "best_label": plain["label"]}
    (row,) = csv.DictReader(io.StringIO(mvcnn("predict", run, texts, "--threshold", 1, "--csv")))
    assert (row["predicted_label"], row["predicted_best_label"]) == ("", plain["label"])


def test_the_file_may_follow_a_flag(mvcnn, run, texts):
    assert mvcnn("predict", run, "--csv", texts) == mvcnn("predict", run, texts, "--csv")
    with pytest.raises(SystemExit):
        mvcnn("predict", run, texts, "--csv", texts)
