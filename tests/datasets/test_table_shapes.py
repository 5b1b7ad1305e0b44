"""Delimiters, nested fields, hidden sheets and folders of parts."""

import csv
import gzip
import json
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from mvcnn_tf import InputError, datasets
from tests.datasets.saving import binary, delimited, examples, write_tree

LABELS = ("007", "a/b c", "good")
ROWS = [(f'ticket {n} says "so", I think', LABELS[n // 8]) for n in range(24)]
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])


@pytest.mark.parametrize("header", [("text", "label"), ("v1", "v2"), ()])
@pytest.mark.parametrize("order", [1, -1], ids=["text first", "label first"])
@pytest.mark.parametrize(
    "text",
    ["R&amp;D number {}", "{} fish &amp; chips", "no {}; yes", "a;b {}", "at {}\tthen", "{}|b c"],
)
def test_another_delimiter_in_every_text_does_not_divide_it(load, text, order, header):
    rows = [(text.format(n), ("pos", "neg")[n % 2]) for n in range(20)]
    content = delimited([row[::order] for row in rows], header[::order])
    assert examples(load(content).train) == rows


@pytest.mark.parametrize("delimiter", ";\t|")
@pytest.mark.parametrize("header", [("text", "label"), ()])
def test_a_comma_in_every_text_does_not_divide_it(load, delimiter, header):
    assert examples(load(delimited(ROWS, header, delimiter=delimiter)).train) == ROWS


@pytest.mark.parametrize(("typed", "delimiter"), [("tab", "\t"), (r"\t", "\t"), ("~", "~")])
def test_the_delimiter_can_be_given(load, typed, delimiter):
    rows = [("a,b;c", "x"), ("d,e;f", "y")]
    content = delimited(rows, (), delimiter=delimiter)
    assert examples(load(content, delimiter=typed, header=False).train) == rows


def test_a_delimiter_is_one_character(load):
    with pytest.raises(InputError, match="--delimiter takes one character"):
        load(delimited(ROWS), delimiter="::")


def test_two_delimiters_that_fit_equally_are_refused(load):
    with pytest.raises(InputError, match=r"both ';' and ',' could divide .* Pass --delimiter"):
        load("".join(f"{'ab'[n % 2]};text {n},{'xy'[n % 2]}\n" for n in range(20)))


def test_reading_leaves_the_limit_of_the_csv_module_alone(load):
    fresh = subprocess.check_output(
        [sys.executable, "-c", "import csv; print(csv.field_size_limit())"]
    )
    assert len(examples(load(f"text,label\n{'x' * 200_000},a\n").train)[0][0]) == 200_000
    assert csv.field_size_limit() == int(fresh)


def as_parquet(table):
    return binary(lambda file: parquet.write_table(table, file))


STRING_MAP = pa.map_(pa.string(), pa.string())
NESTED = {
    "struct": pa.array([{"body": text, "stars": 3} for text, _ in ROWS]),
    "map": pa.array([[("body", text), ("lang", "en")] for text, _ in ROWS], STRING_MAP),
    "list of structs": pa.array([[{"role": "user", "body": text}] for text, _ in ROWS]),
}


@pytest.mark.parametrize("kind", NESTED)
def test_nested_parquet_fields_are_named_as_in_json(load, kind):
    data = load(as_parquet(pa.table({"review": NESTED[kind], "label": FRAME.label})))
    assert examples(data.train) == ROWS
    assert data.reading.text_columns == ["review.body"]


def test_a_missing_struct_is_a_row_without_text(load):
    table = pa.table({"text": [None, {"body": "a b"}], "meta": [{"label": "x"}, {"label": "y"}]})
    data = load(as_parquet(table))
    assert examples(data.train) == [("a b", "y")]
    assert [row.reason for row in data.reading.skipped] == ["no text"]


@pytest.mark.parametrize("orient", ["index", "columns"])
@pytest.mark.parametrize("names", [["text", "label"], ["Anliegen", "Team"]])
@pytest.mark.parametrize("count", [2, 24])
def test_json_from_pandas_with_ids_as_its_index(load, orient, names, count):
    frame = pd.DataFrame(ROWS, [f"T{n}" for n in range(len(ROWS))], names)
    assert examples(load(frame[:count].to_json(orient=orient)).train) == ROWS[:count]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_when_asked_for(load, state):
    def write(file):
        with pd.ExcelWriter(file) as book:
            FRAME[:5].to_excel(book, sheet_name="Shown", index=False)
            FRAME.to_excel(book, sheet_name="Old", index=False)
            book.sheets["Old"].sheet_state = state

    assert examples(load(binary(write)).train) == ROWS[:5]
    assert examples(load(binary(write), sheet="Old").train) == ROWS


SPARK_CSV = {"index": False, "doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL}
PARTS = {
    "snappy.parquet": lambda frame: binary(lambda file: frame.to_parquet(file, index=False)),
    "json": lambda frame: frame.to_json(orient="records", lines=True).lstrip(),
    "csv": lambda frame: frame.to_csv(**SPARK_CSV),
    "headless.csv": lambda frame: frame.to_csv(header=False, **SPARK_CSV),
    "csv.gz": lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
}


def spark_files(frame, suffix, folder=""):
    """An empty part, a part of one row and the rest, each with its checksum."""
    files = {f"{folder}_SUCCESS": ""}
    for number, part in enumerate([frame[:0], frame[:1], frame[1:]]):
        name = f"part-{number:05}-5f3a-c000.{suffix}"
        files |= {folder + name: PARTS[suffix](part), f"{folder}.{name}.crc": b"crc\0\xff"}
    return files


@pytest.mark.parametrize("suffix", PARTS)
def test_a_spark_folder_is_one_table(tmp_path, suffix):
    assert examples(datasets.load(write_tree(tmp_path, spark_files(FRAME, suffix))).train) == ROWS


@pytest.mark.parametrize("suffix", PARTS)
@pytest.mark.parametrize("pattern", ["label={}/", "day=2024-01-05/label={}/"])
def test_partitions_are_columns(tmp_path, suffix, pattern):
    files = {"_SUCCESS": ""}
    for label, folder in zip(LABELS, ["007", "a%2Fb%20c", "good"], strict=True):
        files |= spark_files(FRAME[FRAME.label == label][["text"]], suffix, pattern.format(folder))
    assert examples(datasets.load(write_tree(tmp_path, files)).train) == ROWS


def test_partitions_as_pandas_writes_them_with_a_missing_label(tmp_path):
    frame = pd.DataFrame([*ROWS, ("no label here", None)], columns=["text", "label"])
    frame.to_parquet(tmp_path, partition_cols=["label"])
    data = datasets.load(tmp_path)
    assert examples(data.train) == ROWS
    assert [row.reason for row in data.reading.skipped] == ["no label"]


def test_partitions_of_plain_lines(tmp_path):
    files = {"team=a/part-00000.txt": "one, two\nthree, four\n", "team=b/part-00000.txt": "5, 6\n"}
    found = examples(datasets.load(write_tree(tmp_path, files)).train)
    assert found == [("one, two", "a"), ("three, four", "a"), ("5, 6", "b")]


@pytest.mark.parametrize("pattern", ["{}/", "split={}/"])
def test_splits_that_are_spark_folders(tmp_path, pattern):
    files = spark_files(FRAME[:20], "csv", pattern.format("train"))
    files |= spark_files(FRAME[20:], "csv", pattern.format("test"))
    data = datasets.load(write_tree(tmp_path, files))
    assert (examples(data.train), examples(data.test)) == (ROWS[:20], ROWS[20:])


def test_json_parts_may_lack_a_field(tmp_path):
    records = [{"label": "x", "text": "a b"}, {"note": "", "text": "c d", "label": "y"}]
    files = {f"part-0000{n}.json": json.dumps(record) for n, record in enumerate(records)}
    assert examples(datasets.load(write_tree(tmp_path, files)).train) == [
        ("a b", "x"),
        ("c d", "y"),
    ]


def test_an_empty_table_among_others_is_reported(tmp_path, caplog):
    files = {"april.csv": "text,label\n", "march.csv": delimited(ROWS), "may.csv": ""}
    assert examples(datasets.load(write_tree(tmp_path, files)).train) == ROWS
    assert caplog.text.count("having no rows") == 2


def test_spark_folders_are_not_taken_for_classes(tmp_path):
    files = spark_files(FRAME, "csv", "march/") | spark_files(FRAME, "csv", "april/")
    with pytest.raises(InputError, match="april holds a table in parts"):
        datasets.load(write_tree(tmp_path, files))


def test_a_delta_table_is_refused(tmp_path):
    files = spark_files(FRAME, "snappy.parquet") | {"_delta_log/0.json": "{}"}
    with pytest.raises(InputError, match="Delta table"):
        datasets.load(write_tree(tmp_path, files))
