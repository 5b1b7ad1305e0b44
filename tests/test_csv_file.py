import gzip

import pytest

from mvcnn_tf import InputError
from mvcnn_tf.datasets.csv_file import read_csv

FRENCH = "Le café était très réussi, “déjà” vu à Paris"
CLEAN = f'text,label\n"{FRENCH}",good\nNA,None\n"two\nlines",007\n'
TEXTS = [FRENCH, "NA", "two\nlines"]
LABELS = ["good", "None", "007"]


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_csv(path, **options)

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.rstrip(),
        CLEAN.replace("text,label\n", "\n Text , LABEL,,\r\n,\n"),
        CLEAN.replace("text,label", "utterance,label"),
        f'label;text\ngood;"{FRENCH}"\n None ;NA\n007;"two\nlines"\n',
        f',text,label\n0,"{FRENCH}",good\n1,NA,None\n2,"two\nlines",007\n',
    ],
    ids=range(10),
)
def test_ordinary_ways_to_save_a_file_give_the_same_examples(read, content):
    table = read(content)
    assert (table.texts, table.labels) == (TEXTS, LABELS)


def test_columns_go_by_name_or_position_and_texts_are_joined(read):
    table = read(
        "subject,team,body\nHi,sales,there\n", text_column=["Subject", 3], label_column="2"
    )
    assert (table.texts, table.labels) == (["Hi there"], ["sales"])


def test_only_a_guessed_legacy_encoding_gets_a_notice(read, caplog):
    read("text,label\nhello,a\n")
    read(CLEAN)
    assert not caplog.text
    read(CLEAN.encode("cp1252"))
    assert "read as Windows-1252" in caplog.text


def test_a_long_text_is_read_whole(read):
    assert len(read(f"text,label\n{'x' * 200_000},a\n").texts[0]) == 200_000


def test_unlabelled_rows_are_reported_with_their_lines(read, caplog):
    assert read('text,label\n"a\nb",x\nc,\nd\n').reading.skipped_lines == [4, 5]
    assert "skipped 2 rows with no label (lines 4, 5)" in caplog.text


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("text,label\n", {}, "no row"),
        ("text,label\n,a\n,b\n", {}, "'text' is empty"),
        ("text,stars,team\na,1,x\n", {}, "holds the label.*--label-column"),
        ("a fine film,pos\na dull film,neg\n", {}, "taken as the header"),
        ("text,label\na,x\nb, c,y\n", {}, "line 3: more cells"),
        ('text,label\n"open,x\nb,y\n', {}, "line 2: not valid CSV"),
        (CLEAN, {"label_column": "lable"}, "Did you mean 'label'"),
        (CLEAN, {"encoding": "ascii"}, "--encoding"),
        (CLEAN, {"encoding": "klingon"}, "no encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], {}, "damaged gzip"),
    ],
    ids=range(11),
)
def test_a_file_that_cannot_be_read_safely_names_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)
