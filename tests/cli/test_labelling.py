"""From `audit` and `suggest`, through a spreadsheet, to the next model."""

import csv
import io
import json
import re
import sys

import pytest

from mvcnn_runtime.files.review_columns import AUDIT_COLUMNS
from tests.cli.commands import QUICK
from tests.toy import LABELS, TEXTS


def read(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def write(path, rows, **dialect):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


@pytest.mark.thorough
def test_an_audit_finds_a_wrong_label_and_its_correction_trains_the_next_model(mvcnn, tmp_path):
    data, checked, out = tmp_path / "data.csv", tmp_path / "audit.csv", tmp_path / "run"
    rows = [{"note": "=1+1", "body": x, "category": y} for x, y in zip(TEXTS, LABELS, strict=True)]
    rows[0]["note"], rows[1]["category"] = "two\nlines é", ""
    rows[2] |= {"body": "@you a warm film", "category": "neg"}
    rows[3]["category"], rows[4]["category"] = "neg", "wrong"
    write(data, rows, delimiter=";")
    write(earlier := tmp_path / "earlier.csv", [rows[4] | {"category": LABELS[4]}])
    mvcnn("audit", data, "--add", earlier, "--output", checked, "--folds", 3, *QUICK)

    found = read(checked, delimiter=";")
    assert list(found[0])[3:] == [*AUDIT_COLUMNS, "mvcnn_id"]
    assert {row["category"] for row in found} == {"pos", "neg", ""}
    assert checked.read_bytes().startswith(b"\xef\xbb\xbfnote;body;category")
    assert sorted(int(row["line"]) for row in found) == [2, *range(4, 163)]
    guarded, other = sorted(found[:2], key=lambda row: row["line"])
    assert [*guarded.values()][:5] == ["'=1+1", "'@you a warm film", "neg", "5", "pos"]
    assert (other["line"], other["suspect"]) == ("6", "true")
    assert (found[-1]["line"], found[-1]["label_probability"]) == ("4", "")

    guarded["category"] = found[-1]["category"] = "pos"
    write(checked, found)
    table = mvcnn("train", data, "--add", checked, earlier, "--out", out, *QUICK)
    scores = json.loads((out / "metrics.json").read_text())["validation"]
    assert (scores["examples"], scores["folds"], scores["accuracy"]) == (160, 5, 159 / 160)
    assert re.search(r"validation +0.9938 +0.9937 +160 +0.9\d\d to 0.999 ", table)
    assert re.findall(r"<td>(\d+)</td><td[^>]*>data.csv", (out / "report.html").read_text()) == [
        "6"
    ]


def test_suggest_skips_what_has_a_label_and_keeps_the_columns(mvcnn, run, tmp_path):
    pool, output = tmp_path / "pool.csv", tmp_path / "next.csv"
    lines = ["line,words,verdict", f"x,{TEXTS[0].upper()},", "x,so so,pos", "x,So so,", "x,,"]
    pool.write_text("\n".join([*lines, "y,=odd one,", "z,in the test,", "w,=odd one,"]))
    (tmp_path / "test.txt").write_text("in the test\n")
    mvcnn(
        "suggest", run, pool, "--count", 5, "--output", output, "--exclude", tmp_path / "test.txt"
    )
    (row,) = read(output)
    assert row.pop("mvcnn_id")
    assert row == {"line": "y", "words": "'=odd one", "verdict": "", "new_line": "6"}


def test_suggest_reads_a_pipe(mvcnn, run, tmp_path, monkeypatch):
    lines = b"one more good film\n\ngood and bad\n__label__pos good or bad\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(lines))))
    mvcnn("suggest", run, "--count", 1, "--output", tmp_path / "next.csv")
    written = (tmp_path / "next.csv").read_text()
    assert re.fullmatch(r"text,label,line,mvcnn_id\ngood and bad,,3,\S+\n", written)


@pytest.mark.parametrize("command", ["audit", "suggest"])
def test_an_output_that_would_do_harm_is_refused_at_once(mvcnn, run, data, command):
    start, before = [command, *[run] * (command == "suggest"), data], data.read_bytes()
    assert "also an input" in mvcnn(*start, "--output", data, status=2)
    assert "Name a .csv" in mvcnn(*start, "--output", data.with_suffix(".xlsx"), status=2)
    assert "Cannot write" in mvcnn(*start, "--output", data / "inside.csv", status=2)
    assert data.read_bytes() == before


@pytest.mark.parametrize("command", ["audit", "suggest"])
def test_an_edited_output_is_refused_before_any_work(mvcnn, tmp_path, command):
    (edited := tmp_path / "edited.csv").write_text("text,label\nmy work,pos\n")
    missing = [tmp_path / "missing"] * (1 + (command == "suggest"))
    assert "--overwrite" in mvcnn(command, *missing, "--output", edited, status=2)
    assert "missing" in mvcnn(command, *missing, "--output", edited, "--overwrite", status=2)
    assert edited.read_text() == "text,label\nmy work,pos\n"


def test_an_added_file_is_not_replaced_even_with_overwrite(mvcnn, data, tmp_path):
    (edited := tmp_path / "edited.csv").write_text("text,label\nmy work,pos\n")
    flags = ["--add", edited, "--output", edited, "--overwrite"]
    assert "also an input" in mvcnn("audit", data, *flags, status=2)
