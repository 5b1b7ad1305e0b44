"""A file as users really save it gives the same examples as a clean one, or names the cause."""

import csv
import gzip
import json

import pandas as pd
import pytest

from mvcnn_runtime.files import sheet
from mvcnn_tf import InputError, datasets
from mvcnn_tf.evaluation.scores import read_rows
from tests.datasets.saving import binary, delimited, examples, write_tree

ODD = [
    ("Le café était très réussi, “déjà” vu à Paris", "good"),
    ("NA", "None"),
    ("null", "007"),
    ("007", "None"),
    ('she said "fine"; then, no', "007"),
]
ROWS = [(f"ticket number {n} is about this", ("good", "None", "007")[n % 3]) for n in range(30)]
ROWS += ODD
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])


def table(rows=ROWS, header=("text", "label"), **dialect):
    return delimited(rows, header, **dialect)


CLEAN = table()
FLIPPED = [(label, text) for text, label in ROWS]


SAME = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": table(delimiter="\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": table(lineterminator="\r\n"),
    "CR": table(lineterminator="\r"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "no final newline": CLEAN.rstrip(),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "backslashes": table(quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "semicolons, label first": table(FLIPPED, ("Label ", " TEXT"), delimiter=";"),
    "Excel's hint": "sep=;\n" + table(delimiter=";"),
    "a space after each comma": "text, label\n" + table(header=()).replace('",', '", '),
    "no header": table(header=()),
    "no header, label first, tabs": table(FLIPPED, (), delimiter="\t"),
    "names that mean nothing": table(FLIPPED, ("v1", "v2")),
    "numbers for names": table(header=(0, 1)),
    "a title": "Tickets of March\n\n" + CLEAN,
    "a title with a comma": "Tickets, March 2024\n,\n" + table(header=("a", "b")),
    "a title and no header": "Tickets of March,\n" + table(header=()),
    "empty rows and columns": table([(*row, "", "") for row in ROWS], ("text", "label", "", ""))
    + ",,,\n\n",
    "an index": FRAME.to_csv(),
    "an index and no header": FRAME.to_csv(header=False),
    "R's row names": FRAME.to_csv(index_label=False),
    "ids, dates and links": table(
        [
            (f"t-{n}", f"2024-01-0{n % 3 + 1}", f"https://example.org/a/long/path/to/{n}/{n}", *row)
            for n, row in enumerate(ROWS)
        ],
        ("ref", "when", "link", "what", "team"),
    ),
    "the header again": CLEAN.replace("NA,None", "text,label\nNA,None"),
    "stray spaces and case": CLEAN.replace(",good", ", Good ", 2),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "gzipped JSON Lines": gzip.compress(FRAME.to_json(orient="records", lines=True).encode()),
    **{
        f"JSON by {orient}": FRAME.to_json(orient=orient, indent=1)
        for orient in ("records", "columns", "index", "split", "values")
    },
    "JSON of lists": json.dumps(FRAME.to_dict("list")),
    "JSON, wrapped": json.dumps({"version": 1, "data": FRAME.to_dict("records")}),
    "fastText": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "Parquet": binary(FRAME.to_parquet),
    "Excel": binary(lambda file: FRAME.to_excel(file, startrow=2, startcol=1)),
}


@pytest.mark.parametrize("kind", SAME)
def test_ordinary_ways_to_save_a_file_give_the_same_examples(load, kind):
    assert examples(load(SAME[kind]).train) == ROWS


@pytest.mark.parametrize("header", [("评论内容", "情感"), ()])
def test_columns_are_found_in_a_language_without_spaces(load, header):
    rows = [(f"这家店第{n}次让我很满意", "好差"[n % 2]) for n in range(20)]
    assert examples(load(table(rows, header)).train) == rows


def test_a_file_sorted_by_label_with_late_quotes_is_read_whole(load):
    rows = [(f"plain text {n}", "a") for n in range(3000)] + [('two\n"lines", here', "b")] * 2
    assert examples(load(table(rows, ())).train) == rows


def test_line_separators_inside_a_text_stay_there(load):
    rows = [("a\x85b c", "x"), ("d\u2028e f", "y"), ("g h", "x")]
    assert examples(load(table(rows)).train) == rows


@pytest.mark.parametrize("closing", ["never closes", 'pairs up"'])
def test_tab_separated_quotes_need_not_close(load, closing):
    rows = [('"it opens', "a"), ("between", "b"), (closing, "a"), ("after", "b")]
    content = "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows)
    assert examples(load(content).train) == rows


@pytest.mark.parametrize(
    "content",
    [
        "v1,v2,,\n" + table(FLIPPED, ()) + "good,one, two,three\n",
        CLEAN + "one, two,three,good\n",
        CLEAN + "one,good, two,three\n",
    ],
    ids=["label first", "label pushed along", "past the label"],
)
def test_text_that_spills_is_kept_with_a_notice(load, content, caplog):
    assert examples(load(content).train) == [*ROWS, ("one, two,three", "good")]
    assert "spills" in caplog.text
    assert "lines 37" in caplog.text


def test_labels_are_merged_by_value_and_by_case(load, caplog):
    data = load("text,label\na,1\nb,1.0\nc,Bug\nd,bug\ne,bug\nf,1.5\n", labels=["BUG"])
    assert read_rows(data.train)[1] == ["1", "1", "BUG", "BUG", "BUG", "1.5"]
    assert "differ only in case" in caplog.text


def test_full_width_labels_are_merged_and_near_ones_are_reported(load, caplog):
    data = load("text,label\na,bug\nb,bug\nc,ｂｕｇ\nd,bug.\ne,m²\nf,m2\n".encode())
    assert read_rows(data.train)[1] == ["bug", "bug", "bug", "bug.", "m²", "m2"]
    assert "kept apart: 'bug.'" in caplog.text


@pytest.mark.parametrize("wrapper", ["```json", "// exported", "# exported"])
def test_json_under_a_fence_or_a_comment_is_not_taken_for_csv(load, wrapper):
    lines = [wrapper, *(f'{{"text": "{text}", "label": "{label}"}}' for text, label in ROWS)]
    with pytest.raises(InputError, match="looks like JSON"):
        load("\n".join(lines))


def test_dates_are_not_taken_for_labels_when_the_texts_are_missing(load):
    rows = (f"2024-03-{day:02}\t\t{'good' if day % 2 else 'bad'}\n" for day in range(1, 29))
    with pytest.raises(InputError, match="no column of labels"):
        load("".join(rows))


def test_columns_go_by_name_or_position_and_texts_are_joined(load):
    content = "subject,team,body,w\nHi,sales,there,2.5\n"
    data = load(content, text_column=["Subject", 3], label_column="2", weight_column="w")
    assert list(data.train.as_numpy_iterator()) == [(b"Hi there", b"sales", 2.5)]


def test_the_header_flag_settles_a_doubt(load):
    content = "fine,rare\ngood,pos\nbad,neg\ngreat,pos\nawful,neg\n"
    assert len(load(content, header=False).train) == 5
    assert len(load(content, header=True).train) == 4


def test_a_sheet_is_chosen_by_size_name_or_position(load):
    def write(file):
        with pd.ExcelWriter(file) as book:
            FRAME[:3].to_excel(book, sheet_name="Few", index=False)
            FRAME.to_excel(book, sheet_name="All", index=False)

    sizes = [len(load(binary(write), sheet=wanted).train) for wanted in (None, "few", 2)]
    assert sizes == [35, 3, 35]
    with pytest.raises(InputError, match="Did you mean 'Few'"):
        load(binary(write), sheet="Fews")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("text,tags\na b,x | y\nc d,y\n", {"label_separator": "|"}),
        ('{"text": "a b", "tags": ["x", "y"]}\n{"text": "c d", "tags": ["y"]}', {}),
        ("__label__x __label__y a b\nc d __label__y\n", {}),
    ],
)
def test_several_labels_a_text(load, content, options):
    assert examples(load(content, **options).train) == [("a b", ("x", "y")), ("c d", ("y",))]


def test_every_row_is_an_example_or_is_reported(load, caplog):
    reading = load('Title\ntext,label\n"a\nb",x\nc,\nd\n,y\ne,x\nE,y\n').reading
    assert [(row.line, row.reason) for row in reading.skipped] == [
        (1, "a title above the table"),
        (5, "no label"),
        (6, "no label"),
        (7, "no text"),
    ]
    assert (reading.repeated_texts, reading.conflicting_texts) == (1, 1)
    assert "skipped 2 rows with no label (lines 5, 6)" in caplog.text
    assert "conflicting labels" in caplog.text


def test_only_a_code_page_gets_a_notice(load, caplog):
    caplog.set_level("WARNING", "mvcnn_tf")
    load(CLEAN)
    assert not caplog.text
    load(CLEAN.encode("cp1252"))
    assert caplog.text.count("read as Windows-1252") == 1


def test_a_long_text_is_read_whole_up_to_the_limit(load, monkeypatch):
    content = f"text,label\n{'x' * 200_000},a\n"
    assert len(examples(load(content).train)[0][0]) == 200_000
    monkeypatch.setattr(sheet, "MAX_LINE_CHARACTERS", 1000)
    with pytest.raises(InputError, match="line 2: longer than the limit"):
        load(content)


STRAYS = {"README.md": "about", ".DS_Store": "\0", "data.README.1.0.txt": "about"}


@pytest.mark.parametrize(
    "files",
    [
        {"neg/1.txt": "bad one\n", "pos/a.txt": "good one", "pos/b.txt": "fine\n", "pos/.x": "x"},
        {"rt-polarity.neg": "bad one\n", "rt-polarity.pos": "good one\r\n\r\nfine"},
        {"neg.tok.5000": "bad one\n", "pos.tok.5000": "good one\nfine\n"},
        {"1.csv": "text,label\nbad one,neg\n", "2.csv": "text,label\ngood one,pos\nfine,pos\n"},
    ],
    ids=["folders", "suffixes", "prefixes", "parts"],
)
def test_a_folder_or_a_file_for_each_class(tmp_path, files):
    data = datasets.load(write_tree(tmp_path, files | STRAYS))
    assert examples(data.train) == [("bad one", "neg"), ("good one", "pos"), ("fine", "pos")]


def test_a_folder_of_splits(tmp_path):
    files = {"train.csv": CLEAN, "dev.jsonl": '{"text": "a", "label": "GOOD"}', "test/good/1": "b"}
    data = datasets.load(write_tree(tmp_path, files | {"test/None/1": "c"} | STRAYS))
    assert examples(data.train) == ROWS
    assert examples(data.validation) == [("a", "good")]
    assert examples(data.test) == [("c", "None"), ("b", "good")]


TWO_CANDIDATES = table(
    [(text, n % 5, y) for n, (text, y) in enumerate(ROWS)], ("text", "stars", "topic")
)
REFUSED = {
    "is empty": ("", {}),
    "no row": ("text,label\n", {}),
    "'text' is empty": ("text,label\n,a\n,b\n", {}),
    "'stars' and 'topic' both could. Pass --label-column": (TWO_CANDIDATES, {}),
    "no column of labels": ("just one text\nand another\nand a third\n", {}),
    "line 3: more cells": ("text,label\na,x\nb, c,y\n", {}),
    "line 2: not valid CSV": ('text,label\n"open,x\nb,y\n', {}),
    "line 2: not valid JSON": ('{"text": "a", "label": 1}\n{"text": \n', {}),
    "line 2: the weight": ("text,label,w\na,x,heavy\n", {"weight_column": "w"}),
    "Did you mean 'label'": (CLEAN, {"label_column": "lable"}),
    "--encoding": (CLEAN, {"encoding": "ascii"}),
    "no encoding": (CLEAN, {"encoding": "klingon"}),
    "damaged gzip": (SAME["gzip"][:-12], {}),
    "damaged Parquet": (SAME["Parquet"][:-20], {}),
    "not a workbook": (SAME["Excel"][:-200], {}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_file_that_cannot_be_read_safely_names_the_cause(load, message):
    content, options = REFUSED[message]
    with pytest.raises(InputError, match=message):
        load(content, **options)
