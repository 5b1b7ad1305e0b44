"""Every usual way to store several labels a text gives the same lists of names."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from mvcnn_tf import InputError, datasets
from tests.datasets.saving import binary, delimited, examples, write_tree

NAMES = ("billing", "urgent", "won't fix")
MARKS = [[0, 1, 1], [1, 0, 0], [1, 1, 0], [0, 0, 0], [0, 0, 1]] * 4
TEXTS = [f"ticket number {n} is about this" for n in range(len(MARKS))]


def named(names, marks=MARKS):
    return [tuple(name for name, on in zip(names, row, strict=True) if on) for row in marks]


FORMATS = {
    "CSV": lambda frame: frame.to_csv(index=False),
    "semicolons and an index": lambda frame: frame.to_csv(sep=";", decimal=","),
    "JSON Lines": lambda frame: frame.to_json(orient="records", lines=True),
    "Parquet": lambda frame: binary(frame.to_parquet),
    "Excel": lambda frame: binary(lambda file: frame.to_excel(file, index=False)),
}
every_format = pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)


def labels_of(data):
    texts, labels = zip(*examples(data.train), strict=True)
    assert list(texts) == TEXTS[: len(texts)]
    return list(labels)


def with_labels(cells, name="labels"):
    return pd.DataFrame({"text": TEXTS[: len(cells)], name: cells})


@every_format
@pytest.mark.parametrize("kind", [int, float, bool])
@pytest.mark.parametrize("container", [list, np.array])
def test_vectors_of_0_and_1_mark_labels_named_by_position(load, save, kind, container):
    data = load(save(with_labels([container(list(map(kind, row))) for row in MARKS])))
    assert labels_of(data) == named("012")
    assert data.reading.multi_label


@every_format
def test_one_hot_vectors_give_one_label_a_text(load, save):
    assert labels_of(load(save(with_labels([[1, 0], [0, 1], [0, 1]])))) == ["0", "1", "1"]


@every_format
@pytest.mark.parametrize("ids", [[[3, 17], [17, 4], [3, 4]], [[0], [0, 1], [1], []]])
def test_lists_of_ids_stay_ids(load, save, ids):
    assert labels_of(load(save(with_labels(ids)))) == [tuple(map(str, row)) for row in ids]


def test_a_split_whose_ids_look_like_a_vector_follows_the_others(tmp_path):
    save = FORMATS["JSON Lines"]
    files = {"train.jsonl": [[0], [1], [0, 1]], "test.jsonl": [[0, 1], [1, 0]]}
    write_tree(tmp_path, {name: save(with_labels(ids)) for name, ids in files.items()})
    assert [labels for _, labels in examples(datasets.load(tmp_path).test)] == [
        ("0", "1"),
        ("1", "0"),
    ]


WRITTEN = {
    "list": lambda names: str(list(names)),
    "tuple": str,
    "set": lambda names: f"{{{str(list(names))[1:-1]}}}" if names else "set()",
    "NumPy array": lambda names: str(np.array(names, object)),
    "wrapped NumPy array": lambda names: np.array2string(np.array(names), max_line_width=12),
    "NumPy scalars": lambda names: str(list(np.array(names))),
    "JSON": json.dumps,
    "Spark": lambda names: f"[{', '.join(names)}]",
    "PostgreSQL": lambda names: "{" + ",".join(f'"{n}"' if " " in n else n for n in names) + "}",
    "dictionary": lambda names: str({name: float(name in names) for name in NAMES}),
}


@pytest.mark.parametrize("style", WRITTEN)
@pytest.mark.parametrize("kind", ["CSV", "Parquet"])
def test_a_list_that_was_written_as_text_is_a_list(load, kind, style):
    cells = list(map(WRITTEN[style], named(NAMES)))
    assert labels_of(load(FORMATS[kind](with_labels(cells)))) == named(NAMES)


@pytest.mark.parametrize("write", [str, json.dumps])
def test_a_written_list_keeps_its_labels_whole_whatever_the_separator(load, write):
    lists = [["a, b", "café 🙂"], ['5" [disk]', "x\\y"], ['it\'s "so"']]
    content = with_labels(list(map(write, lists))).to_csv(index=False)
    assert labels_of(load(content, label_separator=",")) == list(map(tuple, lists))


@pytest.mark.parametrize(
    "labels", [["[bug]", "[new feature]"], ["[0, 10]", "(10, 20]", "(20, 30]"], ["(1)", "(2)"]]
)
def test_brackets_alone_make_no_list(load, labels):
    assert labels_of(load(with_labels(labels).to_csv(index=False))) == labels


@every_format
@pytest.mark.parametrize("kind", [int, float, bool])
def test_a_column_for_each_label(load, save, kind):
    frame = pd.DataFrame(MARKS, columns=NAMES).astype(kind)
    frame.insert(0, "comment_text", TEXTS)
    data = load(save(frame.assign(id=range(len(frame)), never=kind(0), count=kind(1))))
    assert labels_of(data) == named(NAMES)
    assert data.reading.mark_columns == [*NAMES, "never"]


@pytest.mark.parametrize("names", [("0", "1", "2"), ("question", "bug", "sci.med")])
def test_columns_of_marks_may_have_any_names(load, names):
    rows = [(text, *row) for text, row in zip(TEXTS, MARKS, strict=True)]
    first = "text" if "0" in names else "comment_text"
    assert labels_of(load(delimited(rows, (first, *names)))) == named(names)


def test_a_row_whose_marks_are_all_empty_is_reported(load):
    data = load("text,a,b\nfirst one,x,\nsecond one,x,x\nthird one,,\nfourth one,,x\n")
    assert [labels for _, labels in examples(data.train)] == [("a",), ("a", "b"), ("b",)]
    assert [(row.line, row.reason) for row in data.reading.skipped] == [(4, "no label")]


@every_format
def test_exactly_one_mark_in_each_row_gives_one_label_a_text(load, save):
    labels = ["billing", "urgent", "urgent", "legal"] * 3
    data = load(save(pd.get_dummies(labels).assign(text=TEXTS[:12])))
    assert (labels_of(data), data.reading.multi_label) == (labels, False)


@every_format
def test_an_object_of_marks(load, save):
    cats = [dict(zip(NAMES, map(float, row), strict=True)) for row in MARKS]
    frame = with_labels(cats, "cats")
    assert labels_of(load(save(frame))) == named(NAMES)
    assert labels_of(load(save(frame), label_column="cats")) == named(NAMES)


def test_spacys_pairs_of_a_text_and_its_marks(load):
    cats = [{"cats": dict(zip(NAMES, row, strict=True))} for row in MARKS]
    assert labels_of(load(json.dumps(list(zip(TEXTS, cats, strict=True))))) == named(NAMES)


def test_json_of_columns_whose_vectors_all_differ(load):
    marks = [list(map(int, f"{n:05b}")) for n in range(len(TEXTS))]
    assert labels_of(load(json.dumps({"text": TEXTS, "labels": marks}))) == named("01234", marks)


def test_a_parquet_map_of_marks_beside_other_columns(load):
    cats = pa.array(
        [list(zip(NAMES, row, strict=True)) for row in MARKS], pa.map_(pa.string(), pa.int8())
    )
    table = pa.table({"text": TEXTS, "cats": cats, "seen": [True, False] * 10})
    assert labels_of(load(binary(lambda file: parquet.write_table(table, file)))) == named(NAMES)


def test_marks_beside_another_possible_label_need_the_flag(load):
    frame = pd.DataFrame(MARKS, columns=NAMES).assign(text=TEXTS, team=["a", "b"] * 10)
    with pytest.raises(InputError, match="--label-column, once for each column"):
        load(frame.to_csv())
    assert labels_of(load(frame.to_csv(), label_column=NAMES)) == named(NAMES)
    assert labels_of(load(frame.to_csv(), label_column="urgent"))[:2] == ["1", "0"]


def test_a_mark_is_not_taken_for_the_label_by_a_part_of_its_name(load):
    frame = pd.DataFrame(MARKS, columns=["off_topic", "bug", "spam"]).assign(text=TEXTS)
    with pytest.raises(InputError, match="--label-column, once for each column"):
        load(frame.to_csv())


def test_a_stray_word_among_marks_is_refused_with_its_line(load):
    frame = pd.DataFrame([["n/a", 0, 1], *MARKS[1:]], columns=NAMES).assign(text=TEXTS)
    with pytest.raises(InputError, match="line 2: the mark for the label 'billing' is 'n/a'"):
        load(frame.to_csv())


def test_a_column_named_label_is_not_one_mark_among_others(load):
    frame = pd.DataFrame(MARKS, columns=["label", "seen", "paid"]).assign(text=TEXTS)
    assert labels_of(load(frame.to_csv())) == [str(row[0]) for row in MARKS]


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("labels", [[0, 1, 1], [1, 0]], "neither label ids nor equally long"),
        ("labels", [[-1, 1, 1], [1, -1, 1]], "neither label ids nor equally long"),
        ("labels", [[0.2, 0.8], [1, 0]], "must be 0 or 1"),
        ("cats", [{"a": 1, "b": 0}, {"a": 0.5, "b": 1}], "line 2: the mark for the label 'a'"),
    ],
)
def test_numbers_that_are_neither_ids_nor_marks_are_refused(load, name, cells, message):
    with pytest.raises(InputError, match=message):
        load(FORMATS["JSON Lines"](with_labels(cells, name)))
