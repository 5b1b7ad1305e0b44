"""Review files go through a person and a spreadsheet, and change exactly what the person did.

The files are written by the commands' own code, with made-up findings in place of training.
"""

import csv
import datetime
import json

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mvcnn_cli import review_file
from mvcnn_cli.audit_file import write_audit
from mvcnn_cli.commands.suggest import write_suggestions
from mvcnn_cli.review_file import Output
from mvcnn_runtime.files.sheet import Choices
from mvcnn_runtime.files.unlabelled import read_texts
from mvcnn_tf import InputError, datasets
from mvcnn_tf.evaluation.auditing import Findings
from mvcnn_tf.evaluation.scores import read_rows, spooled_rows
from tests.cli.commands import FIXTURES

SAME = "where is it"
ROWS = [
    *[(SAME, "delivery")] * 3,
    (SAME, "login"),
    *[(SAME, "delivery")] * 2,
    ("my bil is wrong", "billing"),
    ("0012345", "billing"),
    ("12345", "login"),
    ("3/4", "delivery"),
    ("@you the café 🙂 is shut", "billing"),
    ("reset my password", "login"),
]
AUDIT_ONLY = ["suggested_label", "label_probability", "suspect"]


def save(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(n for r in rows for n in r)), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for cells in (list(rows[0]), *(list(row.values()) for row in rows)):
            sheet.append(cells)
    book.save(path)
    return path


def opened(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def without(rows, *columns):
    return [{name: cell for name, cell in row.items() if name not in columns} for row in rows]


def one(rows, text, label=None):
    return next(x for x in rows if x["text"].lstrip("'") == text and label in (None, x["label"]))


def changed(rows, changes):
    return [changes.get(number, row) for number, row in enumerate(rows)]


class Project:
    """A folder with a data file, and the review files that are made from it."""

    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "data.csv"
        self.options = {}
        self.files = 0

    def holds(self, rows):
        save(self.data, [{"text": text, "label": label} for text, label in rows])

    def audit(self, *added, path=None):
        """Returns the rows of an audit that reverses the data, and suggests its first label."""
        data = datasets.load(self.data, add=list(map(self.saved, added)), **self.options)
        texts, labels = spooled_rows(data.train)
        count = len(labels)
        found = Findings(
            np.arange(count)[::-1], labels[:1] * count, np.full(count, 0.25), np.zeros(count, bool)
        )
        output = Output(path or self.new_path())
        write_audit(output, data, (texts, labels), found, self.options.get("label_separator"))
        return opened(output.path)

    def suggest(self, pool, labels=(), **choices):
        layout, rows = read_texts(save(self.new_path(), pool), Choices(**choices))
        output = Output(self.new_path())
        write_suggestions(output, layout, list(labels), [row for row, _ in rows])
        return opened(output.path)

    def load(self, *added):
        return datasets.load(self.data, add=list(map(self.saved, added)), **self.options)

    def rows(self, *added):
        return list(zip(*read_rows(self.load(*added).train), strict=True))

    def saved(self, file):
        return save(self.new_path(), file) if isinstance(file, list) else file

    def new_path(self, suffix=".csv"):
        self.files += 1
        return self.folder / f"{self.files}{suffix}"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.holds(ROWS)
    return project


@pytest.fixture(params=["with ids", "without ids"])
def audited(request, project):
    """Without its ids, an audit is as release 40d1bf7 wrote it."""
    dropped = ["mvcnn_id"] * (request.param == "without ids")
    return lambda *added: without(project.audit(*added), *dropped)


# Which row an edit is for.


def test_an_unedited_row_changes_none_of_its_repeats(project, audited):
    rows = audited()
    assert project.rows(rows) == ROWS
    assert project.rows([one(rows, SAME, "login")]) == ROWS


def test_an_edit_changes_one_repeat_and_no_other(project, audited):
    rows = audited()
    next(row for row in rows if row["line"] == "3")["label"] = "Billing "
    assert project.rows(rows) == changed(ROWS, {1: (SAME, "billing")})


def test_a_mended_typo_mends_its_row(project, audited):
    rows = audited()
    one(rows, "my bil is wrong").update(text="my bill is wrong", label="login")
    assert project.rows(rows) == changed(ROWS, {6: ("my bill is wrong", "login")})


def test_edits_find_their_rows_in_data_that_was_sorted_and_has_grown(project, audited):
    rows = audited()
    one(rows, SAME, "login")["label"] = "billing"
    one(rows, "reset my password")["label"] = "billing"
    project.holds(sorted([("a new one", "login"), *ROWS]))
    edited = changed(ROWS, {3: (SAME, "billing"), 11: ("reset my password", "billing")})
    assert sorted(project.rows(rows)) == sorted([("a new one", "login"), *edited])


def test_repeats_in_sorted_data_are_told_apart_by_their_other_cells(project, audited):
    data = [{"id": f"{n:04}", "text": x, "label": y} for n, (x, y) in enumerate(ROWS)]
    save(project.data, data)
    row = next(row for row in audited() if row["id"] == "0001")
    save(project.data, data[::-1])
    expected = changed(ROWS, {1: (SAME, "billing")})[::-1]
    assert project.rows([row | {"id": "1", "label": "billing"}]) == expected


def test_a_repeat_without_an_id_is_refused_where_its_line_no_longer_says_which(project):
    row = one(project.audit(), SAME, "login") | {"label": "delivery"}
    project.holds(sorted(ROWS))
    assert (SAME, "login") not in project.rows([row])
    with pytest.raises(InputError, match=r"line 2: its text is in several rows.*audit again"):
        project.rows(without([row], "mvcnn_id"))


def test_an_unedited_audit_does_not_undo_a_change_in_the_data(project):
    rows = project.audit()
    since = changed(ROWS, {6: ("my bill is wrong", "login"), 11: ("reset my password", "billing")})
    project.holds(since[1:])
    assert project.rows(rows) == since[1:]


def test_an_edit_that_was_also_made_in_the_data_changes_no_second_repeat(project):
    row = next(row for row in project.audit() if row["line"] == "2") | {"label": "billing"}
    project.holds(changed(ROWS, {0: (SAME, "billing")}))
    with pytest.raises(InputError, match="those have changed since the audit"):
        project.rows([row])


def test_an_edit_to_a_row_that_the_data_has_lost_is_refused(project, audited):
    row = one(audited(), "reset my password") | {"label": "billing"}
    project.holds(ROWS[:-1])
    with pytest.raises(InputError, match=r"line 2: .*clear its 'line'"):
        project.rows([row])


def test_inserted_rows_are_new_even_when_they_were_copied_from_another(project, audited):
    rows = audited()
    rows += [one(rows, "3/4") | {"text": "the van is late"}, {"text": SAME, "label": "billing"}]
    assert project.rows(rows) == [*ROWS, ("the van is late", "delivery"), (SAME, "billing")]


def test_rows_that_lacked_a_label_or_a_text_are_added_once(project, audited):
    project.holds([(SAME, ""), ("007", ""), ("", "login"), ("left alone", ""), *ROWS])
    rows = audited()
    one(rows, SAME, "")["label"] = "billing"
    one(rows, "007")["label"] = "login"
    one(rows, "")["text"] = "typed in"
    added = [(SAME, "billing"), ("007", "login"), ("typed in", "login")]
    assert project.rows(rows, rows) == ROWS + added
    project.options = {"unlabelled": True}
    assert list(project.load(rows).unlabelled.as_numpy_iterator()) == [b"left alone"]


@pytest.mark.parametrize("columns", [["line"], ["text"], AUDIT_ONLY, [*AUDIT_ONLY, "mvcnn_id"]])
def test_columns_may_be_deleted(project, columns):
    rows = project.audit()
    one(rows, SAME, "login")["label"] = "billing"
    assert project.rows(without(rows, *columns)) == changed(ROWS, {3: (SAME, "billing")})


# What a spreadsheet does unasked.

MANGLED_TEXTS = {
    "0012345": "12345",
    "3/4": "4-Mar",
    "'@you the café 🙂 is shut": "@you the caf? ?? is shut",
}


def test_mangled_texts_stay_as_the_data_has_them(project, audited):
    rows = [row | {"text": MANGLED_TEXTS.get(row["text"], row["text"])} for row in audited()]
    assert project.rows(rows) == ROWS
    one(rows, "12345", "billing")["label"] = "delivery"
    assert project.rows(rows) == changed(ROWS, {7: ("0012345", "delivery")})


@pytest.mark.parametrize(
    ("label", "saved", "other"),
    [
        ("1.10", "1.1", "1.1"),
        ("1.10", "1,1", "2"),
        ("1.10", "01. Okt", "2"),
        ("007", "7", "7"),
        ("true", "WAHR", "false"),
        ("1-2", "2-Jan", "3-5"),
        ("12E3", "1.20E+04", "x"),
        ("12345678901234567890", "1.23457E+19", "x"),
        ("50%", "0.5", "x"),
        ("Łódź", "?ód?", "x"),
        ("café", "cafÃ©", "x"),
    ],
)
def test_mangled_labels_are_no_edits(project, audited, label, saved, other):
    data = [("a b", label), ("c d", label), ("e f", other), ("g h", "more"), ("i j", label)]
    project.holds(data)
    rows = [{n: saved if cell == label else cell for n, cell in x.items()} for x in audited()]
    assert project.rows(rows) == data
    one(rows, "a b")["label"] = "more"
    assert project.rows(rows) == changed(data, {0: ("a b", "more")})


def test_a_label_that_two_classes_could_have_become_has_to_be_spelled_out(project, audited):
    data = [("a b", "1.10"), ("c d", "1.10"), ("e f", "1.1"), ("g h", "2")]
    project.holds(data)
    rows = audited()
    one(rows, "a b")["label"] = "1.1"
    assert project.rows(rows) == changed(data, {0: ("a b", "1.1")})
    one(rows, "c d")["label"] = one(rows, "g h")["label"] = "1.1"
    with pytest.raises(InputError, match=r'line 2: .* Type \["1.1"\] or \["1.10"\]'):
        project.rows(rows)
    one(rows, "g h")["label"] = '["1.10"]'
    assert project.rows(rows) == changed(data, {3: ("g h", "1.10")})


def test_a_lone_label_that_may_have_been_mangled_is_judged_by_the_rest_of_its_row(project, audited):
    data = [("a b", "1.10"), ("c d", "1.1")]
    project.holds(data)
    row = one(audited(), "a b") | {"label": "1.1"}
    assert project.rows([row | {"suspect": "FALSE"}]) == data
    with pytest.raises(InputError, match="cannot tell which label"):
        project.rows([row])


def test_labels_that_lost_all_their_letters_are_refused(project, audited):
    project.holds([("a b", "退款"), ("c d", "发票")])
    with pytest.raises(InputError, match="CSV UTF-8"):
        project.rows(save(project.new_path(), audited(), "cp1252"))


def test_a_text_that_was_mended_and_lost_letters_is_refused(project, audited):
    rows = audited()
    one(rows, "@you the café 🙂 is shut")["text"] = "@you the caf? ? is shut!"
    with pytest.raises(InputError, match=r"line 3: .* has lost letters"):
        project.rows(rows)


@pytest.mark.parametrize("form", ["workbook", "semicolons", "utf-16", "titled"])
def test_edits_arrive_however_the_file_was_saved(project, audited, form):
    rows = [dict(reversed(row.items())) for row in sorted(audited(), key=lambda row: row["text"])]
    one(rows, "3/4")["label"] = "login"
    path = project.new_path()
    if form == "workbook":
        typed = {"0012345": 12345, "3/4": datetime.date(2026, 3, 4), "false": False}
        save_workbook(path, audit=[{n: typed.get(c, c) for n, c in row.items()} for row in rows])
    elif form == "semicolons":
        project.options = {"encoding": "cp1252"}
        save(path, rows, "cp1252", delimiter=";")
    elif form == "utf-16":
        save(path, rows, "utf-16", delimiter="\t")
    else:
        path.write_bytes(b"Checked in May\r\n\r\n" + save(path, rows).read_bytes())
    assert project.rows(path) == changed(ROWS, {9: ("3/4", "login")})


# Edits in the wrong place.


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"corrected": "login"}, "new column, 'corrected'"),
        ({"mine": "refund"}, "new column, 'mine'"),
        ({"notes": "login"}, "new column, 'notes'"),
        ({"": "login"}, "new column"),
        ({"fixed text": "my bill is wrong"}, "new column, 'fixed text'"),
        ({"label": ""}, "its label was deleted"),
        ({"text": ""}, "(its text was deleted|a label without a text)"),
        ({"label": '["login", "billing"]'}, "a list of labels"),
    ],
)
def test_an_edit_that_cannot_be_used_is_refused_with_its_line(project, audited, edit, message):
    rows = audited()
    one(rows, "my bil is wrong").update(edit)
    with pytest.raises(InputError, match=f"line 7: .*{message}"):
        project.rows(rows)


def test_notes_and_row_numbers_are_no_edits(project, audited):
    rows = [{"": number} | row for number, row in enumerate(audited())]
    rows[0] |= {"Checked": "x", "Anmerkung": "ask the team about this"}
    assert project.rows(rows) == ROWS


def test_an_edit_over_the_suggestion_is_refused_until_the_label_has_it(project):
    rows = project.audit()
    rows[0]["suggested_label"] = "billing"
    with pytest.raises(InputError, match="line 2: 'suggested_label' was changed to 'billing'"):
        project.rows(rows)
    rows[0]["label"] = "billing"
    assert project.rows(rows)[-1] == ("reset my password", "billing")


def test_edits_on_a_second_sheet_are_used_or_refused(project, audited):
    rows, path = audited(), project.new_path(".xlsx")
    copy = [one(rows, "my bil is wrong") | {"text": "my bill is wrong", "label": "login"}]
    save_workbook(path, audit=rows, mine=copy, notes=[{"Labels": "login"}])
    assert project.rows(path) == changed(ROWS, {6: ("my bill is wrong", "login")})

    save_workbook(path, audit=rows, mine=[{"what": "3/4", "should be": "refund"}])
    with pytest.raises(InputError, match="sheet 'mine', line 2: this may hold edits"):
        project.rows(path)
    one(rows, "my bil is wrong")["label"] = "delivery"
    with pytest.raises(InputError, match="changed in different ways"):
        project.rows(save_workbook(path, audit=rows, mine=copy))


def test_sorting_only_some_columns_is_refused(project):
    rows = project.audit()
    moved = sorted(without(rows, "mvcnn_id"), key=lambda row: row["text"])
    with pytest.raises(InputError, match="only some columns are sorted"):
        project.rows([row | other for row, other in zip(rows, moved, strict=True)])


def test_an_audit_of_another_column_is_refused(project):
    save(project.data, [{"text": x, "label": y, "urgent": len(x) % 2} for x, y in ROWS])
    rows = project.audit()
    project.options = {"label_column": "urgent"}
    with pytest.raises(InputError, match="an audit of the column 'label'"):
        project.rows(rows)


# Several rounds.


def test_a_second_untouched_audit_reverts_nothing(project, audited):
    first = audited()
    one(first, SAME, "login")["label"] = "delivery"
    one(first, "my bil is wrong")["text"] = "my bill is wrong"
    expected = changed(ROWS, {3: (SAME, "delivery"), 6: ("my bill is wrong", "billing")})
    for second in (audited(), project.audit(first)):
        assert project.rows(first, second) == project.rows(second, first) == expected


def test_an_audit_shows_the_added_files_and_its_edits_stand_in_any_order(project):
    save(project.data, [{"id": n, "text": x, "label": y} for n, (x, y) in enumerate(ROWS)])
    first = project.audit()
    one(first, "my bil is wrong").update(text="my bill is wrong", label="login")
    labelled = [row | {"label": "login"} for row in project.suggest([{"id": 77, "text": "help"}])]
    second = project.audit(first, labelled)
    assert [(x["text"], x["label"]) for x in second if x["id"] in ("6", "77")] == [
        ("help", "login"),
        ("my bill is wrong", "login"),
    ]
    one(second, "my bill is wrong")["label"] = "billing"
    one(second, "help")["label"] = "delivery"
    expected = [*changed(ROWS, {6: ("my bill is wrong", "billing")}), ("help", "delivery")]
    assert project.rows(first, labelled, second) == expected
    assert project.rows(second, labelled, first) == expected


def test_a_later_audit_says_that_it_does_not_repeat_earlier_edits(project, caplog):
    first = project.audit()
    first[0]["label"] = "billing"
    assert project.rows(project.audit(first)) == ROWS
    assert "1 rows show the edits of earlier files" in caplog.text


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.data())
def test_exactly_the_edited_rows_change(tmp_path_factory, draws):
    project = Project(tmp_path_factory.mktemp("project"))
    project.options = {"text_column": "text", "label_column": "label", "header_rows": 1}
    pairs = st.tuples(st.sampled_from(["a b", "A b", "07", "7", "=c"]), st.sampled_from("xyz"))
    data = draws.draw(st.lists(pairs, min_size=2, max_size=8))
    project.holds(data)
    rows = project.audit()[::-1]
    for number in draws.draw(st.sets(st.sampled_from(range(len(data))))):
        data[number] = (data[number][0], "w")
        rows[number]["label"] = "w"
    mangled = [row | {"text": row["text"].lstrip("0")} for row in rows]
    assert project.rows(draws.draw(st.permutations(mangled))) == data


# Other shapes of data.


def test_lists_of_labels_are_edited_as_a_whole(project):
    project.data = project.folder / "data.jsonl"
    tags = [["x", "y"], ["x"], [], ["u, v", "y"]]
    project.data.write_text("".join(json.dumps({"text": "a b", "tags": x}) + "\n" for x in tags))
    rows = project.audit()[::-1]
    rows[0]["tags"], rows[1]["tags"], rows[2]["tags"] = "y; x", "[]", "y|z"
    assert [y for _, y in project.rows(rows)] == [("x", "y"), (), ("y", "z"), ("u, v", "y")]


def test_a_list_of_numbers_that_was_taken_for_one_number_is_no_edit(project, audited):
    project.options = {"label_separator": ","}
    project.holds([("a b", "1,20"), ("c d", "2"), ("e f", "1")])
    rows = audited()
    one(rows, "a b")["label"], one(rows, "e f")["label"] = "1.2", "2,20"
    assert [y for _, y in project.rows(rows)] == [("1", "20"), ("2",), ("2", "20")]


def test_columns_of_marks_are_edited_and_gain_the_labels_of_added_files(project, audited):
    project.options = {"label_column": ["x", "y"]}
    project.data.write_text("text,x,y\na b,true,false\na b,true,true\nc d,false,true\n")
    rows = [
        {n: {"true": "WAHR", "false": "FALSCH"}.get(c, c) for n, c in x.items()} for x in audited()
    ]
    rows[1]["x"] = "0"
    more = [{"text": "e f", "label": "x|z"}]
    expected = [("x",), ("y",), ("y",), ("x", "z")]
    assert [y for _, y in project.rows(rows, more)] == expected
    second = project.audit(rows, more)
    second[1]["z"] = "1"
    assert [y for _, y in project.rows(rows, more, second)] == changed(expected, {2: ("y", "z")})
    with pytest.raises(InputError, match="new column, 'z'"):
        project.rows([rows[0] | {"z": "1"}])


@pytest.mark.parametrize("names", [("Labels", "Labels"), ("tag 1", "tag 2")])
def test_labels_that_are_named_in_several_columns_are_edited(project, names):
    project.options = {"text_column": "text", "label_column": [2, 3]}
    project.data.write_text(f"text,{','.join(names)}\na b,x,007\nc d,y,\ne f,x,y\n")
    project.audit(path=(path := project.new_path()))
    path.write_text(path.read_text().replace(",007,", ",7,").replace("c d,y,", "c d,y,x"))
    assert [y for _, y in project.rows(path)] == [("x", "007"), ("y", "x"), ("x", "y")]


def test_a_text_in_two_columns_keeps_the_part_that_nobody_changed(project, audited):
    project.options = {"text_column": ["subject", "body"], "label_column": "label"}
    project.data.write_text("subject,body,label\n0012,is lat again,a\n0013,is lost,b\n")
    rows = [row | {"subject": row["subject"].lstrip("0")} for row in audited()]
    rows[1]["body"] = "is late again"
    assert project.rows(rows) == [("0012 is late again", "a"), ("0013 is lost", "b")]
    assert project.audit(rows)[1]["subject"] == "0012"


def test_a_changed_weight_is_an_edit(project):
    project.options = {"weight_column": "weight"}
    project.data.write_text("text,label,weight\na b,x,1.50\nc d,y,2\n")
    rows = project.audit()
    rows[0]["weight"], rows[1]["weight"] = "0.25", "1.5"
    assert [row[2] for row in project.load(rows).train.as_numpy_iterator()] == [1.5, 0.25]


def test_a_folder_is_edited_by_file(project, audited):
    project.data = project.folder / "texts"
    for name in ("a/1.txt", "a/2.txt", "b/1.txt"):
        (project.data / name).parent.mkdir(parents=True, exist_ok=True)
        (project.data / name).write_text(SAME)
    rows = audited()
    assert project.rows(rows[:1]) == [(SAME, "a"), (SAME, "a"), (SAME, "b")]
    assert project.rows([rows[1] | {"label": "b"}]) == [(SAME, "a"), (SAME, "b"), (SAME, "b")]


def test_a_benchmark_is_edited_over_two_rounds(project, monkeypatch):
    benchmark = datasets.load(project.data).train
    monkeypatch.setattr(
        "mvcnn_tf.datasets.benchmarks.read_benchmark", lambda *_: (benchmark, None, None)
    )
    project.data = "trec"
    first = project.audit()
    one(first, "my bil is wrong")["text"] = "my bill is wrong"
    one(first, "3/4")["label"] = "login"
    second = project.audit(first)
    one(second, "3/4")["label"] = "billing"
    expected = changed(ROWS, {6: ("my bill is wrong", "billing"), 9: ("3/4", "billing")})
    assert project.rows(first, second) == expected


def test_a_file_without_a_header_and_with_spilled_texts_is_edited(project):
    lines = [f"{n},{'ab'[n % 2]},other words {n}{', and more' * (n < 2)}\n" for n in range(20)]
    project.data.write_text("".join(lines))
    rows = project.audit()
    rows[-1]["label"] = "b"
    assert project.rows(rows) == changed(project.rows(), {0: ("other words 0, and more", "b")})


def test_an_audit_can_be_the_data_itself(project):
    data = [(f"={text}", label) for text, label in ROWS]
    save(project.data, [{"words": text, "team": label} for text, label in data])
    project.data = project.saved(project.audit())
    assert project.rows() == data[::-1]
    again = project.audit()
    again[0]["team"] = "other"
    assert project.rows(again) == changed(data, {0: (data[0][0], "other")})[::-1]


# Files from `suggest`.


def test_suggested_rows_are_added_with_the_texts_that_were_written(project):
    texts = ["0099", "1/2", "naïve", "a tpyo", "left blank", SAME]
    pool = [{"summary": x, "body": "a much longer text", "team": "login"} for x in texts]
    rows = project.suggest(pool, text_column="summary")
    assert project.rows(rows) == ROWS
    for row, saved in zip(rows, ["99", "2-Jan", "naÃ¯ve", "a typo", "", SAME], strict=True):
        row.update({"summary": saved, "label": "billing"} if saved else {})
    added = [(text, "billing") for text in ["0099", "1/2", "naïve", "a typo", SAME]]
    assert project.rows(rows) == project.rows(rows, rows) == ROWS + added


def test_a_suggested_row_that_the_data_has_gained_is_not_added_twice(project):
    rows = [row | {"label": "login"} for row in project.suggest([{"text": "help me"}])]
    project.holds([*ROWS, ("help me", "login")])
    assert project.rows(rows) == [*ROWS, ("help me", "login")]


def test_a_suggested_text_that_lost_its_letters_is_refused_if_it_has_a_label(project):
    rows = project.suggest([{"text": "где заказ?"}, {"text": "where is it now?"}])
    rows[1]["label"] = "login"
    assert project.rows(save(project.new_path(), rows, "ascii"))[-1] == (
        "where is it now?",
        "login",
    )
    rows[0]["label"] = "login"
    with pytest.raises(InputError, match=r"line 2: .* has lost letters"):
        project.rows(save(project.new_path(), rows, "ascii"))


def test_a_pool_may_have_columns_that_are_named_like_ours(project):
    pool = [{"text": "help me", "line": "9", "suggested_label": "billing", "suspect": "no"}]
    rows = [row | {"label": "login"} for row in project.suggest(pool)]
    assert project.rows(rows) == [*ROWS, ("help me", "login")]


# Stored files, and replacing one.


@pytest.mark.parametrize("version", ["review-0", "review-1"])
def test_the_review_files_of_every_release_are_read(project, version):
    folder = FIXTURES / version
    project.data = folder / "data.csv"
    assert project.rows(folder / "audit.csv", folder / "next.csv") == [
        (SAME, "delivery"),
        (SAME, "login"),
        (SAME, "delivery"),
        ("my bill is wrong", "billing"),
        ("0012345", "billing"),
        ("=reset my password", "login"),
        ("the café is shut", "delivery"),
        ("I cannot sign in", "login"),
    ]


def test_only_an_untouched_review_file_is_replaced(project):
    path = project.new_path()
    rows = project.audit(path=path)
    assert project.audit(path=path) == rows
    written = path.read_bytes()
    lines = written.splitlines(keepends=True)
    for content in (written.replace(b"login", b"logon", 1), b"".join(lines[:2] + lines[3:]), b"x"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"has been edited.*--overwrite"):
            review_file.check_output(Output(path), [])
        with pytest.raises(InputError, match="--overwrite"):
            project.audit(path=path)
        assert path.read_bytes() == content
        review_file.check_output(Output(path, overwrite=True), [])
