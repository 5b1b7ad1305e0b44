"""One small set of tickets, and ways to write it as other tools export it."""

import json

import pandas as pd
import pyarrow as pa
from pyarrow import ipc, parquet

from tests.datasets.saving import binary, delimited

NAMES = ["billing", "delivery", "login"]
OPENINGS = ["You took my money twice for", "Nobody has delivered", "I am locked out, so where is"]
THINGS = ["lamp", "sofa", "mug", "rug", "desk", "fan", "pan", "vase", "clock", "chair", "bell"]
THINGS += ["stool", "shelf", "towel"]
ALL = [(f"{OPENINGS[n]} my {thing}", NAMES[n]) for thing in THINGS for n in range(3)]
TRAIN, VALIDATION, TEST = ALL[:30], ALL[30:36], ALL[36:]
SPLITS = {"train": TRAIN, "validation": VALIDATION, "test": TEST}
TAGGED = [(x, (y, "urgent") if n % 4 == 0 else (y,)) for n, (x, y) in enumerate(TRAIN)]


def as_ids(rows, names=NAMES, start=0):
    return [(text, names.index(label) + start) for text, label in rows]


def lines(values):
    return "".join(f"{value}\n" for value in values)


def json_lines(records):
    return lines(map(json.dumps, records))


def records(rows, text="text", label="label", **more):
    return [{text: x, label: y, **more} for x, y in rows]


def parallel(rows, texts, labels):
    return {texts: lines(x for x, _ in rows), labels: lines(y for _, y in rows)}


def class_folders(rows, under=""):
    return {f"{under}{label}/{n:02}.txt": text for n, (text, label) in enumerate(rows)}


def class_files(rows, pattern="{}.txt"):
    return {pattern.format(y): lines(x for x, own in rows if own == y) for _, y in rows}


def by_class(rows):
    return sorted(rows, key=lambda row: row[1])


def workbook(**sheets):
    def write(file):
        with pd.ExcelWriter(file) as book:
            for name, rows in sheets.items():
                pd.DataFrame(rows).to_excel(book, sheet_name=name, index=False, header=False)

    return binary(write)


def class_label(names=NAMES):
    return {"names": names, "_type": "ClassLabel"}


def hugging_face(rows, feature=None, column="label", stream=False, **more):
    features = {"text": {"dtype": "string", "_type": "Value"}, column: feature or class_label()}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    columns = {"text": [x for x, _ in rows], column: [y for _, y in rows], **more}
    table = pa.table(columns).replace_schema_metadata(metadata)

    def write_stream(file):
        with ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)

    return binary(write_stream if stream else lambda file: parquet.write_table(table, file))


def choice(labels, control="team"):
    labels = [labels] if isinstance(labels, str) else list(labels)
    return {"value": {"choices": labels}, "from_name": control, "to_name": "x", "type": "choices"}


def task(text, *annotations, **more):
    """Each of `annotations` is a list of results."""
    done = [{"completed_by": n, "result": result} for n, result in enumerate(annotations)]
    return {"id": len(text), "data": {"text": text}, "annotations": done, **more}


def label_studio(rows, **more):
    return [task(text, [choice(labels)], **more) for text, labels in rows]


def choices_cell(labels):
    return labels[0] if len(labels) == 1 else {"choices": list(labels)}


def survey(rows, *under):
    """With the rows `under` its header."""
    body = [(f"2024-03-01 10:{n:02}:00", 100, f"R_{n}x", y, x) for n, (x, y) in enumerate(rows)]
    return [("StartDate", "Progress", "ResponseId", "Q1", "Q2"), *under, *body]


QUESTIONS = ("Start Date", "Progress", "Response ID", "Which team?", "Tell us what went wrong.")
IMPORT_IDS = tuple(json.dumps({"ImportId": name}) for name in "abcde")


def tracker(*names, summary="Summary"):
    rows = [(x, f"A-{n}", *y, "")[:4] for n, (x, y) in enumerate(TAGGED)]
    return delimited(rows, (summary, "Issue key", *names))


def joined(mark):
    return delimited((text, mark.join(labels)) for text, labels in TAGGED)
