"""`load(add=...)`: files that a person has edited in a spreadsheet."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvcnn_runtime.files.formulas import guarded, unguarded
from mvcnn_tf import InputError, datasets
from mvcnn_tf.evaluation.scores import read_rows

DATA = "id,words,team\n1,my bill,billing\n2,@you where is it,billing\n3,café 🙂 shut,billing\n"
DATA += "4,lost parcel,delivery\n"
EDITED = pd.DataFrame(
    {
        "id": [2, 3, 9, 10],
        "words": ["'@you where  is it", "café 🙂 shut", "'=a new one", "left blank"],
        "team": ["Delivery ", "delivery", "billing", None],
        "line": [3, 4, None, None],
        "suggested_label": ["billing"] * 4,
        "label_probability": [0.1, 0.2, None, None],
        "suspect": [True, False, None, None],
    }
)
SAVES = {
    "utf-8": lambda path: EDITED.to_csv(path, index=False, encoding="utf-8-sig"),
    "windows": lambda path: EDITED.to_csv(
        path, sep=";", decimal=",", encoding="cp1252", errors="replace", lineterminator="\r\n"
    ),
    "unicode text": lambda path: EDITED.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "workbook": lambda path: EDITED.to_excel(path, index=False, engine="openpyxl"),
    "reordered": lambda path: EDITED.iloc[::-1, ::-1].to_csv(path, index=False),
    "a pool's names": lambda path: EDITED.rename(columns={"words": "text", "team": "label"}).to_csv(
        path, index=False
    ),
}


@pytest.fixture
def merged(tmp_path):
    def load(data, *files, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(files) + 1)]
        for path, content in zip(paths, (data, *files), strict=True):
            content(path) if callable(content) else path.write_text(content, "utf-8")
        rows = datasets.load(paths[0], add=paths[1:], **options).train
        return list(zip(*read_rows(rows), strict=True))

    return load


@pytest.mark.parametrize("save", SAVES)
def test_corrections_and_new_rows_arrive_however_the_file_was_saved(merged, save):
    flags = {"text_column": "words", "label_column": "team", "delimiter": ","}
    flags |= {"encoding": "cp1252"} if save == "windows" else {}
    assert merged(DATA, SAVES[save], **flags) == [
        ("my bill", "billing"),
        ("@you where is it", "delivery"),
        ("café 🙂 shut", "delivery"),
        ("lost parcel", "delivery"),
        ("=a new one", "billing"),
    ]


def test_an_audit_file_can_be_the_data_itself(merged):
    assert merged(SAVES["utf-8"])[2] == ("=a new one", "billing")


def test_one_corrected_repeat_corrects_all_and_the_last_file_stands(merged):
    data = "text,label\nsame,a\nsame,a\nmixed,a\nmixed,b\nother,b\n"
    first = "text,label\nsame,a\nsame,b\nmixed,a\nmixed,b\nother,a\nnew,a\n"
    assert [y for _, y in merged(data, first, "text,label\nnew,b\n")] == [*"bbabab"]


def test_a_row_is_corrected_though_an_editor_has_curled_its_quotes(merged):
    rows = merged("text,label\nit isn't here,a\nother,b\n", "text,label\nit isn\u2019t here,b\n")
    assert rows == [("it isn't here", "b"), ("other", "b")]


def test_a_mistyped_label_is_named_and_lost_zeros_come_back(merged, caplog):
    rows = merged("text,label\na b,007\nc d,billing\n", "text,label\nc d,7\ne f,biling\n")
    assert [label for _, label in rows] == ["007", "007", "biling"]
    assert "line 3: 'biling' is a new label. Did you mean 'billing'?" in caplog.text


@pytest.mark.parametrize(
    "data",
    [
        '{"text": "a b", "tags": ["x"]}\n{"text": "c d", "tags": ["x", "y"]}\n',
        "text,x,y\na b,1,0\nc d,1,1\n",
    ],
)
def test_several_labels_may_be_typed_in_any_usual_way(merged, data):
    added = 'text,label\na b,"x, y"\nc d,[]\ne f,y|x\ng h,"[""y""]"\n'
    options = {} if "{" in data else {"label_column": ["x", "y"]}
    assert [y for _, y in merged(data, added, **options)] == [("x", "y"), (), ("y", "x"), ("y",)]


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ("text,label,line\na b,,2\n", "no row with a label"),
        ("label,line\nx,2\ny,3\n", "no column of texts"),
        ("id,label,line\nT-17,x,2\nT-18,y,3\n", "no column of texts"),
        ("received,label\n2026-01-13,x\n2026-01-14,y\n", "no column of texts"),
        ("text,label\na,\"['x','y']\"\n", "list"),
    ],
)
def test_a_file_that_cannot_be_meant_is_refused(merged, added, message):
    with pytest.raises(InputError, match=message):
        merged("text,label\na b,x\nc d,y\n", added)


@given(st.text("'=-@ \t1a", max_size=5))
def test_a_guarded_cell_is_read_back_as_it_was(text):
    assert unguarded(guarded(text)) == text
    assert not guarded(text).lstrip().startswith(("=", "@", "-a"))
