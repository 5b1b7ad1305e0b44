"""`group_column` and `time_column` give each training row its group and its time."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from mvcnn_runtime.files.times import read_times
from mvcnn_tf import InputError, datasets
from tests.datasets import exports as x
from tests.datasets.saving import binary, delimited, examples, write_tree

ROWS = x.TRAIN[:6]
MOMENTS = [datetime(2024, 3, 25, 14, 5), datetime(2023, 12, 1, 9, 30), datetime(2024, 1, 2, 0, 0)]
SECONDS = [moment.replace(tzinfo=UTC).timestamp() for moment in MOMENTS]


def table(cells, rows=ROWS, header=("text", "label", "when")):
    return delimited([(*row, cell) for row, cell in zip(rows, cells, strict=False)], header)


def times(*cells):
    numbers, _ = read_times({cell: f"line {line}" for line, cell in enumerate(cells, 1)})
    return [numbers[cell] for cell in cells]


def test_without_the_flags_there_are_no_groups_or_times(load):
    data = load(table("abcabc"))
    assert (data.groups, data.times) == (None, None)


def test_equal_cells_share_a_group_and_a_blank_is_alone(load):
    rows = [ROWS[0], ("no label", ""), *ROWS[1:]]
    data = load(table(["7", "b", "", " 7.0", "", "c", "c"], rows), group_column="when")
    assert data.groups.dtype == np.int64
    assert data.groups.tolist() == [0, 1, 0, 2, 3, 3]


def test_such_a_column_is_never_the_text_or_the_label(load):
    rows = [(f"The firm number {n} and sons", "ab"[n % 2], *row) for n, row in enumerate(x.TRAIN)]
    content = delimited(rows, ("firm", "topic", "words", "queue"))
    assert examples(load(content, group_column="firm", label_column=4).train) == x.TRAIN
    assert examples(load(content, group_column="topic", text_column=3).train) == x.TRAIN
    with pytest.raises(InputError, match="cannot name the text or the label"):
        load(content, group_column="topic", label_column="topic")


@pytest.mark.parametrize("flag", ["group", "time"])
def test_only_the_training_split_needs_the_column(tmp_path, flag):
    write_tree(tmp_path, {"train.csv": table(range(6)), "test.csv": delimited(x.TEST)})
    data = datasets.load(tmp_path, **{f"{flag}_column": "when"})
    assert getattr(data, f"{flag}s").tolist() == list(range(6))
    with pytest.raises(InputError, match=f"test.csv has no column 'when' for --{flag}-column"):
        datasets.load(tmp_path / "test.csv", **{f"{flag}_column": "when"})
    with pytest.raises(InputError, match=f"has no columns for .*--{flag}-column"):
        datasets.load("trec", **{f"{flag}_column": "when"})


def test_groups_run_through_a_folder_of_tables(tmp_path):
    write_tree(tmp_path, {"a.csv": table("aab"), "b.csv": table("bca", ROWS[3:])})
    assert datasets.load(tmp_path, group_column="when").groups.tolist() == [0, 0, 1, 1, 2, 0]


@pytest.mark.parametrize("header", [("text", "label", "when"), ()])
def test_added_rows_have_their_own_cells_or_stand_apart(tmp_path, header):
    files = {
        "data.csv": table([5, 6, 5, 7, 7, 7], header=header),
        "with.csv": table([6, 9, 9], x.TEST, header),
        "without.csv": delimited(x.VALIDATION[:2]),
    }
    source, *added = (write_tree(tmp_path, files) / name for name in files)
    column = "when" if header else 3
    columns = {"label_column": 2, "group_column": column, "time_column": column}
    data = datasets.load(source, add=added, **columns)
    assert data.groups.tolist() == [0, 1, 0, 2, 2, 2, 1, 3, 3, 4, 5]
    assert data.times[:9].tolist() == [5, 6, 5, 7, 7, 7, 6, 9, 9]
    assert data.times[9] == data.times[10] < 5


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%m-%d-%y %H:%M",
        "%d/%b/%y %I:%M %p",
        "%B %d, %Y %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%Y年%m月%d日 %H:%M",
    ],
)
def test_usual_spellings_give_the_same_times(spelling):
    assert times(*(moment.strftime(spelling) for moment in MOMENTS)) == SECONDS


@pytest.mark.parametrize(
    "cells",
    [
        ["9", "10", "1e3"],
        ["-1.5", "0,25", "2"],
        ["20231231", "20240101"],
        ["12.2023", "01.2024"],
        ["2023-12", "2024-01", "March 2024"],
        ["2024-03-01T12:00+02:00", "2024-03-01T11:00Z", "1 Mar 2024 10:00 GMT-0200"],
        ["01/01/2024", "02/02/2024"],
    ],
)
def test_later_is_larger(cells):
    assert (np.diff(times(*cells)) > 0).all()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "03/04/2024", "05/06/2024"], "line 2: '03/04/2024' may have the day or"),
        (["25/03/2024", "26/03/2024", "03/25/2024"], "line 3: '03/25/2024' is no time"),
        (["24/03/01", "24/03/15", "24/04/28"], "line 1: .* year first or last"),
        (["2024-03-01", ""], "line 2: its time is blank"),
        (["2024-03-01", "2024-02-30"], "line 2"),
        (["2024-03-01", "2024-03-02", "45000"], "line 3"),
        (["1", "2", "nan"], "line 3"),
        (["1", "2", "1e999"], "line 3"),
        (["3 March", "4 March"], "line 1"),
        (["10:30", "11:00"], "line 1"),
    ],
)
def test_a_time_in_doubt_is_refused_with_its_line(cells, message):
    with pytest.raises(InputError, match=message):
        times(*cells)


@pytest.mark.parametrize("save", ["to_parquet", "to_excel", "to_csv"])
def test_a_formats_own_dates(load, save):
    frame = pd.DataFrame(ROWS[:3], columns=["text", "label"]).assign(when=MOMENTS)
    data = load(binary(getattr(frame, save)), time_column="when")
    assert data.times.dtype == np.float64
    assert data.times.tolist() == SECONDS


def test_a_blank_time_is_refused_only_in_a_training_row(load):
    assert len(load(table([1, "", 2], [ROWS[0], ("open", ""), ROWS[1]]), time_column=3).times) == 2
    with pytest.raises(InputError, match="data, line 3: its time is blank"):
        load(table([1, "", 2]), time_column="when")
