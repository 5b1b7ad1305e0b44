"""The flags about files, and what a run remembers of them, in every command that reads one."""

import argparse
import functools

import pandas as pd
import pytest

from mvcnn_cli.commands.flags import data_reader
from mvcnn_cli.file_flags import add_file_flags
from mvcnn_tf import InputError
from tests.datasets.saving import delimited, examples, write_tree

ROWS = [(f"Ich möchte Paket {n} zurück", "ab"[n % 2]) for n in range(20)]
TEXTS = [text for text, _ in ROWS]


def reader(*flags, after=None):
    parser = argparse.ArgumentParser()
    add_file_flags(parser)
    parser.set_defaults(fold=None, sentences_only=False)
    made = data_reader(parser.parse_args(flags))
    made.remembered = dict(after.remembered) if after else {}
    return made


@pytest.fixture
def write(tmp_path):
    return lambda name, content: str(write_tree(tmp_path, {name: content}) / name)


def test_a_delimiter_is_remembered_for_files_that_have_it(write):
    training = reader("--delimiter", "~")
    same_kind = write("a.csv", delimited(ROWS, (), delimiter="~"))
    assert examples(training.load(same_kind).train) == ROWS
    for source in (same_kind, write("b.csv", delimited(ROWS, ()))):
        assert examples(reader(after=training).load_split(source, "test")) == ROWS
        assert reader(after=training).texts(source) == TEXTS


def test_a_remembered_code_page_is_never_used_on_utf8(write, tmp_path):
    training = reader("--encoding", "cp1252")
    training.load(write("a.csv", delimited(ROWS).encode("cp1252")))
    later = reader(after=training)
    assert later.texts(write("short.txt", b"caf\xe9\n")) == ["café"]
    write("folder/b.csv", delimited(ROWS))
    assert examples(later.load_split(str(tmp_path / "folder"), "test")) == ROWS
    with pytest.raises(InputError, match="UTF-8 in part"):
        later.load_split(write("c.csv", delimited(ROWS).encode() + b"it\x92s,a\n"), "test")


@pytest.mark.parametrize("outer", ["", "cats."])
def test_columns_of_marks_are_remembered_for_scoring_and_found_again_for_training(write, outer):
    def marks(*columns):
        names = [outer + name for name in "abc"[: len(columns)]]
        return delimited(zip(TEXTS, *columns, strict=False), ("text", *names))

    training = reader()
    training.load(write("train.csv", marks([0, 1] * 4, [1, 1, 0, 0] * 2)))
    test = reader(after=training).load_split(write("test.csv", marks([1, 0] * 2, [0] * 4)), "test")
    assert [labels for _, labels in examples(test)] == [("a",), ()] * 2
    more = reader(after=training).load(write("more.csv", marks([1, 0] * 2, [0, 1] * 2, [1, 0] * 2)))
    assert [labels for _, labels in examples(more.train)] == [("a", "c"), ("b",)] * 2


def test_the_label_flag_can_be_repeated(write):
    source = write("a.csv", "text,a,b,team\none two,1,1,x\nthree four,0,1,y\n")
    data = reader("--label-column", "a", "--label-column", "b").load(source)
    assert [labels for _, labels in examples(data.train)] == [("a", "b"), ("b",)]


@pytest.mark.parametrize("header", [("text",), ()])
@pytest.mark.parametrize("text", ["fish &amp; chips {}", "first {0}; then {0}"])
def test_a_single_column_is_not_divided_at_its_punctuation(write, header, text):
    texts = [text.format(n) for n in range(20)]
    assert reader().texts(write("a.csv", delimited(zip(texts), header))) == texts


def test_a_spark_folder_without_labels_is_a_table_of_texts(tmp_path):
    frame = pd.DataFrame({"doc": [{"body": text} for text in TEXTS], "year": 2024})
    frame.to_parquet(tmp_path, partition_cols=["year"])
    assert reader().is_table(str(tmp_path))
    assert reader().texts(str(tmp_path)) == TEXTS


def test_rows_without_a_label_are_kept_as_texts_only_when_asked(write):
    source = write("a.csv", delimited([*ROWS, ("no label yet", ""), ("", "")]))
    plain, kept = reader().load(source), reader().load(source, unlabelled=True)
    assert (plain.unlabelled, len(plain.reading.skipped)) == (None, 1)
    assert (list(kept.unlabelled.as_numpy_iterator()), kept.reading.skipped) == (
        [b"no label yet"],
        [],
    )
    assert examples(kept.train) == ROWS


def tickets(*header):
    cells = {"id": "{}", "team": "{1}", "label": "{1}", "line": "{}", "status": "s{2}"}
    rows = [
        [cells.get(name, name + " of ticket {}").format(n, "ab"[n % 2], n % 3) for name in header]
        for n in range(20)
    ]
    return delimited(rows, header)


@pytest.fixture
def trained(write):
    training = reader("--text-column", "subject", "--text-column", "body", "--label-column", "team")
    training.load(write("train.csv", tickets("id", "subject", "body", "team")))
    return training


@pytest.mark.parametrize(
    "header",
    [("id", "title", "body", "team"), ("title", "text", "team"), ("body", "team"), ("body",)],
)
def test_a_table_that_lacks_a_text_column_is_refused_for_every_use(write, trained, header):
    source = write("new.csv", tickets(*header))
    for later in (trained, reader(after=trained)):
        scored = functools.partial(later.load_split, split="test")
        for read in (later.texts, later.unlabelled_texts, later.load, scored):
            with pytest.raises(InputError, match=r"'subject'.*--text-column"):
                read(source)


@pytest.mark.parametrize("header", [("text",), ("message", "team"), ("text", "label", "line")])
def test_a_table_that_holds_only_whole_texts_is_read(write, trained, header):
    source, expected = write("new.csv", tickets(*header)), f"{header[0]} of ticket 0"
    assert reader(after=trained).texts(source)[0] == expected
    if len(header) > 1:
        assert examples(reader(after=trained).load_split(source, "test"))[0] == (expected, "a")


def test_each_remembered_column_outlasts_the_choices_that_do_not_fit(write, trained):
    first = ("subject of ticket 0 body of ticket 0", "a")
    renamed = write("renamed.csv", tickets("subject", "body", "label"))
    assert examples(reader(after=trained).load_split(renamed, "test"))[0] == first

    trained.remembered["sheet"] = "March"
    book = write("book.xlsx", b"")
    table = write("table.csv", tickets("subject", "body", "status", "team"))
    pd.read_csv(table).to_excel(book, sheet_name="April", index=False)
    assert examples(reader(after=trained).load_split(book, "test"))[0] == first
