"""What other tools export is read rightly, or is refused with the flag that reads it rightly."""

import json
from pathlib import Path

import pandas as pd
import pytest

from mvcnn_runtime.files.sheet import Choices
from mvcnn_runtime.files.unlabelled import read_texts
from mvcnn_tf import InputError, datasets
from tests.conftest import DATA_DIR
from tests.datasets import exports as x
from tests.datasets.exports import NAMES, SPLITS, TAGGED, TEST, TRAIN, VALIDATION
from tests.datasets.saving import delimited, examples, write_tree

SHARED = Path(DATA_DIR) / "exports"
TWO = {"train": TRAIN, "test": TEST}
SORTED = x.by_class(TRAIN)
IDS = [(text, str(number)) for text, number in x.as_ids(TRAIN)]
TEXTS = [text for text, _ in TRAIN]
PLAIN = [(text.replace(",", ""), label) for text, label in TRAIN]
MAPPING = "0\tbilling\n1\tdelivery\n2\tlogin\n"
HEADED = [("text", "label")]


def splits_of(data):
    parts = {"train": data.train, "validation": data.validation, "test": data.test}
    return {split: examples(rows) for split, rows in parts.items() if rows is not None}


@pytest.fixture
def source(tmp_path):
    """Writes a folder from a dictionary of files, and else one file."""

    def write(content):
        if isinstance(content, dict):
            return write_tree(tmp_path, content)
        return write_tree(tmp_path, {"data": content}) / "data"

    return write


def each_split(write, splits=SPLITS):
    return {
        name: file for split, rows in splits.items() for name, file in write(split, rows).items()
    }


def with_mapping(name, content, start=0):
    return x.parallel(x.as_ids(TRAIN, start=start), "text.txt", "labels.txt") | {name: content}


def prodigy(rows, answer="accept"):
    return x.records(rows, answer=answer, _input_hash=1, _task_hash=2)


RASA_EXTRAS = {
    "regex_features": [{"name": "zip", "pattern": "[0-9]{5}"}],
    "entity_synonyms": [{"value": "New York City", "synonyms": ["the big apple"]}],
}
ENTITIES = [{"start": 0, "end": 3, "value": "You", "entity": "who"}]
OPTIONS = [{"id": name, "text": f"It is about {name}"} for name in NAMES]
INTENTS = {
    "intents": [
        {"tag": name, "patterns": [t for t, y in TRAIN if y == name], "responses": ["We will look"]}
        for name in NAMES
    ]
}

READ = {
    "parallel files": (x.parallel(TRAIN, "texts.txt", "labels.txt"), TRAIN),
    "parallel ids": (x.parallel(IDS, "x.txt", "y.txt"), IDS),
    "parallel files with other names": (x.parallel(TRAIN, "fragen.txt", "klassen.txt"), TRAIN),
    "parallel files with headers": (x.parallel(HEADED + TRAIN, "a.text", "a.labels"), TRAIN),
    "parallel files with a blank text": (
        x.parallel([TRAIN[0], ("", "login"), *TRAIN[1:]], "text", "label"),
        TRAIN,
    ),
    "parallel splits": (
        each_split(lambda s, rows: x.parallel(x.as_ids(rows), f"{s}_text.txt", f"{s}_labels.txt"))
        | {"mapping.txt": MAPPING},
        SPLITS,
    ),
    "parallel splits by suffix": (
        each_split(lambda s, rows: x.parallel(rows, f"{s}.src", f"{s}.tgt")),
        SPLITS,
    ),
    "parallel splits in folders": (
        each_split(
            lambda s, rows: (
                x.parallel(rows, f"{s}/seq.in", f"{s}/label")
                | {f"{s}/seq.out": "O O O\n" * len(rows)}
            )
        )
        | {"intent_label.txt": x.lines(NAMES)},
        SPLITS,
    ),
    "parallel files, and test texts alone": (
        x.parallel(TRAIN, "train_text.txt", "train_labels.txt") | {"test_text.txt": x.lines(TEXTS)},
        TRAIN,
    ),
    **{
        f"a mapping such as {content[:14]!r}": (with_mapping(name, content), TRAIN)
        for name, content in [
            ("mapping.txt", "2 login\n0 billing\n1 delivery\n"),
            ("label_map.csv", "id,name\n0,billing\n1,delivery\n2,login\n"),
            ("mapping.tsv", "billing\t0\ndelivery\t1\nlogin\t2\n"),
            ("mapping.csv", '"0.0","billing"\n"1.0","delivery"\n"2.0","login"\n'),
            ("classes.txt", x.lines(NAMES)),
            ("id2label.json", json.dumps(dict(enumerate(NAMES)))),
            ("label2id.json", json.dumps({name: n for n, name in enumerate(NAMES)})),
            ("label_names.json", json.dumps(NAMES)),
        ]
    },
    "classes that count from 1": (
        each_split(lambda s, rows: {f"{s}.csv": delimited(x.as_ids(rows, start=1), ())}, TWO)
        | {"classes.txt": x.lines(NAMES)},
        TWO,
    ),
    "JSON splits of pairs": (json.dumps(SPLITS), SPLITS),
    "JSON splits of records": (
        json.dumps({"v": 1, "data": {"dev": x.records(VALIDATION), "training": x.records(TRAIN)}}),
        {"train": TRAIN, "validation": VALIDATION},
    ),
    "JSON splits of columns": (
        json.dumps({s: pd.DataFrame(x.records(r)).to_dict("list") for s, r in SPLITS.items()}),
        SPLITS,
    ),
    "JSON splits of classes": (
        json.dumps(
            {s: {y: [t for t, own in r if own == y] for y in NAMES} for s, r in TWO.items()}
        ),
        {"train": SORTED, "test": x.by_class(TEST)},
    ),
    "JSON splits in several lists": (
        json.dumps({"train": TRAIN[:20], "test": TEST, "oos_train": TRAIN[20:], "labels": NAMES}),
        TWO,
    ),
    "JSON of pairs under their ids": (json.dumps(dict(enumerate(TRAIN))), TRAIN),
    "a test split that is labelled in part": (
        {"train.csv": delimited(TRAIN), "test.csv": delimited([*TEST, ("it is secret", -1)])},
        TWO,
    ),
    "JSON with only train": (json.dumps({"train": TRAIN}), TRAIN),
    "JSON with an empty split": (json.dumps({"train": TRAIN, "test": []}), TRAIN),
    "JSON of classes": (json.dumps({y: [t for t, o in TRAIN if o == y] for y in NAMES}), SORTED),
    "JSON with a list of the classes": (
        json.dumps({"labels": NAMES, "rows": x.records(TRAIN)}),
        TRAIN,
    ),
    "pandas's table": (pd.DataFrame(x.records(TRAIN)).to_json(orient="table"), TRAIN),
    "records deep inside": (
        json.dumps({"hits": {"total": 30, "hits": [{"_source": r} for r in x.records(TRAIN)]}}),
        TRAIN,
    ),
    "Rasa": (
        json.dumps(
            {
                "rasa_nlu_data": RASA_EXTRAS
                | {"common_examples": x.records(TRAIN, label="intent", entities=ENTITIES)}
            }
        ),
        TRAIN,
    ),
    "LUIS": (
        json.dumps(
            {
                "name": "help desk of the shop",
                "intents": [{"name": name} for name in NAMES],
                "utterances": x.records(TRAIN, label="intent"),
            }
        ),
        TRAIN,
    ),
    "lists of words": (x.json_lines({"tokens": t.split(), "label": y} for t, y in TRAIN), TRAIN),
    "Hugging Face": (
        {
            "README.md": "about",
            "data/train-00000-of-00002.parquet": x.hugging_face(x.as_ids(TRAIN[:9])),
            "data/train-00001-of-00002.parquet": x.hugging_face(x.as_ids(TRAIN[9:])),
            "data/test-00000-of-00001.parquet": x.hugging_face(
                x.as_ids(TEST, NAMES[::-1]), x.class_label(NAMES[::-1])
            ),
        },
        TWO,
    ),
    "Hugging Face, with hidden test labels": (
        {
            "train.parquet": x.hugging_face([*x.as_ids(TRAIN), ("not yet labelled", -1)]),
            "test.parquet": x.hugging_face([(text, -1) for text, _ in TEST]),
        },
        TRAIN,
    ),
    "hidden test labels in JSON": (
        {
            "train.jsonl": x.json_lines(x.records(x.as_ids(TRAIN))),
            "test.jsonl": x.json_lines({"text": text, "label": -1} for text, _ in TEST),
        },
        IDS,
    ),
    "hidden lists of test labels": (
        json.dumps({"train": x.records(TAGGED), "test": x.records((t, []) for t in TEXTS)}),
        TAGGED,
    ),
    "Hugging Face, with any name for the label": (
        x.hugging_face(x.as_ids(TRAIN), column="queue", site=["a", "b"] * 15),
        TRAIN,
    ),
    "Hugging Face, with several labels": (
        x.hugging_face(
            [(t, [[*NAMES, "urgent"].index(y) for y in labels]) for t, labels in TAGGED],
            {"feature": x.class_label([*NAMES, "urgent"]), "_type": "List"},
        ),
        TAGGED,
    ),
    "Hugging Face's save_to_disk": (
        each_split(
            lambda s, rows: {
                f"{s}/data-00000-of-00001.arrow": x.hugging_face(x.as_ids(rows), stream=True),
                f"{s}/state.json": "{}",
                f"{s}/dataset_info.json": "{}",
            }
        )
        | {"dataset_dict.json": "{}"},
        SPLITS,
    ),
    "a competition's test file": (
        {
            "train.csv": delimited(
                [(n, "ab"[n % 2], *row) for n, row in enumerate(TRAIN)],
                ("id", "place", "text", "target"),
            ),
            "test.csv": delimited(
                [(n, "ab"[n % 2], t) for n, (t, _) in enumerate(TEST)], ("id", "place", "text")
            ),
            "sample_submission.csv": delimited([(n, 0) for n in range(6)], ("id", "target")),
        },
        TRAIN,
    ),
    "Prodigy": (
        x.json_lines(prodigy(TRAIN) + prodigy(TEST, "reject") + prodigy(VALIDATION, "ignore")),
        TRAIN,
    ),
    "Prodigy as a table": (
        pd.DataFrame(prodigy(TEST, " Reject") + prodigy(TRAIN)).to_csv(index=False),
        TRAIN,
    ),
    "Prodigy's choices": (
        x.json_lines(
            x.records(TAGGED, label="accept", options=OPTIONS, answer="accept", _view_id="choice")
            + x.records([("skip this one", [])], label="accept", options=OPTIONS, answer="ignore")
        ),
        TAGGED,
    ),
    "Label Studio": (json.dumps(x.label_studio(TAGGED)), TAGGED),
    "Label Studio, with predictions and open tasks": (
        json.dumps(
            [
                *x.label_studio(TRAIN, predictions=[{"result": [x.choice("login")]}]),
                x.task("nobody has labelled this", predictions=[{"result": [x.choice("login")]}]),
                x.task("a skipped one")
                | {"annotations": [{"was_cancelled": True, "result": [x.choice("login")]}]},
            ]
        ),
        TRAIN,
    ),
    "Label Studio, with annotators who agree": (
        json.dumps([x.task(t, [x.choice(y)], [x.choice(y[::-1])]) for t, y in TAGGED]),
        TAGGED,
    ),
    "Label Studio, with a label from before": (
        json.dumps(
            [x.task(t, [x.choice(y)]) | {"data": {"note": t, "label": "old"}} for t, y in TRAIN]
        ),
        TRAIN,
    ),
    "Label Studio's short JSON": (
        json.dumps(
            [
                {"text": t, "id": n, "team": x.choices_cell(y), "annotator": n % 2}
                for n, (t, y) in enumerate(TAGGED)
            ]
        ),
        TAGGED,
    ),
    **{
        f"Label Studio's CSV by {write.__name__}": (
            delimited(
                [
                    (n % 2, t, write(x.choices_cell(y)).strip("\"'"))
                    for n, (t, y) in enumerate(TAGGED)
                ],
                ("annotator", "text", "choice"),
            ),
            TAGGED,
        )
        for write in (json.dumps, repr)
    },
    "doccano's JSON": (x.json_lines(x.records(TAGGED, text="data", Comments=[])), TAGGED),
    "a folder of unlabelled texts": (
        x.class_folders(TRAIN, "train/")
        | x.class_folders(TEST, "test/")
        | {"train/unsup/1.txt": "who knows", "train/urls.txt": "http://a\n", "all.vocab": "a\nb\n"},
        {"train": SORTED, "test": x.by_class(TEST)},
    ),
    "a file of unlabelled texts": (x.class_files(TRAIN) | {"unlabeled.txt": "a b\n"}, SORTED),
    "a class about labels": (
        x.class_files([(t, y.replace("login", "how_to_label")) for t, y in TRAIN]),
        [(t, y.replace("login", "how_to_label")) for t, y in SORTED],
    ),
    "a class named train": (
        x.class_files([(t, y.replace("login", "train")) for t, y in TRAIN]),
        [(t, y.replace("login", "train")) for t, y in SORTED],
    ),
    "fastText in several files": (
        {
            f"{name}.txt": x.lines(f"__label__{y} {t}" for t, y in rows)
            for name, rows in [("april", TRAIN[:9]), ("may", TRAIN[9:])]
        },
        TRAIN,
    ),
    "tables named .txt": (
        {"a.txt": delimited(TRAIN[:15], (), delimiter="\t"), "b.txt": delimited(TRAIN[15:])},
        TRAIN,
    ),
    **{
        f"__label__ in a table with {delimiter!r}, {header} and order {order}": (
            delimited(
                [(f"__label__{y}", t.replace(" my ", "\nmy "))[::order] for t, y in TRAIN],
                header[::order],
                delimiter=delimiter,
            ),
            [(t.replace(" my ", "\nmy "), y) for t, y in TRAIN],
        )
        for delimiter in "\t,;"
        for header in [(), ("label", "text")]
        for order in (1, -1)
    },
    "__label__ and a comma, unquoted": (x.lines(f"__label__{y},{t}" for t, y in TRAIN), TRAIN),
    "fastText with tabs": (
        x.lines("".join(f"__label__{y}\t" for y in labels) + t for t, labels in TAGGED),
        TAGGED,
    ),
    "Qualtrics": (delimited(x.survey(TRAIN, x.QUESTIONS, x.IMPORT_IDS), ()), TRAIN),
    "Qualtrics's workbook": (x.workbook(Sheet0=x.survey(TRAIN, x.QUESTIONS)), TRAIN),
    "Qualtrics under a title": (
        "Our survey,,,,\n"
        + delimited(
            (*row, "Finished" if n < 2 else "True")
            for n, row in enumerate(x.survey(TRAIN, x.QUESTIONS))
        ).partition("\n")[2],
        TRAIN,
    ),
    "pairs whose first label is rare": (
        json.dumps([("Thanks a lot", "rare"), *TRAIN]),
        [("Thanks a lot", "rare"), *TRAIN],
    ),
    "a test file whose first label is rare there": (
        {"train.csv": delimited(TRAIN, ()), "test.csv": delimited([TEST[0], *[TEST[1]] * 9], ())},
        {"train": TRAIN, "test": [TEST[0], *[TEST[1]] * 9]},
    ),
    "Qualtrics, two questions": (
        delimited([x.QUESTIONS[3:], x.IMPORT_IDS[3:], *(r[::-1] for r in TRAIN)], ("Q1", "Q2")),
        TRAIN,
    ),
    "Jira": (x.tracker("Labels", "Labels"), TAGGED),
    "Jira through pandas": (x.tracker("Labels", "Labels.1"), TAGGED),
    "a rare label under a header": (
        delimited([("Thanks", "rare"), *TRAIN]),
        [("Thanks", "rare"), *TRAIN],
    ),
    "a title with a comma above a header": ("Tickets, by team\n" + delimited(TRAIN), TRAIN),
    "names in another language": (delimited(TRAIN, ("Anliegen", "Bereich")), TRAIN),
    "a model's guess beside the label": (
        delimited([(*r, NAMES[n % 2]) for n, r in enumerate(TRAIN)], ("x", "y", "predicted_label")),
        TRAIN,
    ),
    "sheets that are splits": (x.workbook(Test=HEADED + TEST, Train=HEADED + TRAIN), TWO),
    "a sheet of notes": (
        x.workbook(Notes=[("label", "count"), *((y, 10) for y in NAMES)], All=HEADED + TRAIN),
        TRAIN,
    ),
    **{
        f"the labels {labels}": (delimited(rows), rows)
        for labels in [
            ("very good", "good", "very bad", "bad"),
            ("spam", "not spam"),
            ("C", "C#", "C++"),
            ("Sci/Tech", "World", "Arts, Culture"),
            ("-1", "0", "1"),
        ]
        for rows in [[(text, labels[n % len(labels)]) for n, text in enumerate(TEXTS)]]
    },
}


@pytest.mark.parametrize("kind", READ)
def test_an_export_is_read_rightly(source, kind):
    content, expected = READ[kind]
    expected = expected if isinstance(expected, dict) else {"train": expected}
    assert splits_of(datasets.load(source(content))) == expected


def relabelled(*labels):
    return [(text, labels[n % len(labels)]) for n, text in enumerate(TEXTS)]


NO_HEADER = delimited(TRAIN, ())
TWO_TEXTS = [(f"About the thing {n}", *row) for n, row in enumerate(TRAIN)]
FILE, FOLDER = {"label_column": "file"}, {"label_column": "folder"}

# The flag that the refusal names, and where there is one, the arguments that give the right rows.
ASKED = {
    "parallel files of different lengths": (
        {"text.txt": x.lines(TEXTS), "labels.txt": x.lines(y for _, y in TRAIN[1:])},
        "30 lines .* has 29",
    ),
    "two files of labels": (
        x.parallel(TRAIN, "text.txt", "labels.txt") | {"fine_labels.txt": x.lines(NAMES * 10)},
        "--label-column file",
    ),
    "a mapping that lacks an id": (with_mapping("mapping.txt", "0\ta\n1\tb\n"), "no name for"),
    "a mapping under comments": (
        with_mapping("mapping.txt", f"# ours\n# of March\n{MAPPING}"),
        "which of its 5 names",
    ),
    "names that may count from 0 or 1": (
        with_mapping("classes.txt", x.lines([*NAMES, "other"]), start=1),
        "which of its 4 names",
    ),
    "classes named text and labels": (
        x.class_folders(relabelled("labels", "text")),
        "--label-column 'folder'",
        FOLDER,
        x.by_class(relabelled("labels", "text")),
    ),
    "classes named like splits": (
        x.class_files(relabelled("test", "train")),
        "no column of labels|--label-column file",
        FILE,
        x.by_class(relabelled("test", "train")),
    ),
    "labels named like splits": (
        delimited(relabelled("test", "train")),
        "named like splits.*--label-column",
        {"label_column": "label"},
        relabelled("test", "train"),
    ),
    "labels named like files": (delimited(relabelled("a.txt", "b.txt")), "like files"),
    "a test file beside the classes": (
        x.class_files(TRAIN) | {"test.txt": "who knows\n"},
        "'test' is named like a split",
    ),
    "a class named like a mapping": (
        x.class_files(relabelled("books", "maps", "toys")),
        "--label-column file",
        FILE,
        x.by_class(relabelled("books", "maps", "toys")),
    ),
    "a folder of texts and one of labels": (
        {f"{name}/{n}": row[at] for n, row in enumerate(TRAIN) for at, name in enumerate("ab")},
        "the class 'b', such as 'billing', look like labels",
    ),
    "parallel files with ids": (
        x.parallel([(f"{n} {t}", f"{n} {y}") for n, (t, y) in enumerate(TRAIN)], "text", "labels"),
        "the same id",
    ),
    "parallel files of an unknown split": (
        each_split(
            lambda s, rows: x.parallel(rows, f"{s}_text.txt", f"{s}_labels.txt"),
            TWO | {"eval": VALIDATION},
        ),
        "'eval_labels.txt' and 'eval_text.txt'.*--add",
    ),
    "one table in two formats": (
        {"train.csv": delimited(TRAIN), "train.jsonl": x.json_lines(x.records(TRAIN))},
        "'train' in several formats",
    ),
    "Label Studio before any labelling": (
        json.dumps([x.task(t) | {"data": {"text": t, "site": y}} for t, y in TRAIN]),
        "no row with a label",
    ),
    "Prodigy's spans": (
        x.json_lines({"text": t, "spans": [{"label": y}], "answer": "accept"} for t, y in TRAIN),
        "no column of labels",
    ),
    "types under the names": (
        delimited([("string", "string"), *TRAIN]),
        "--header-rows 2",
        {"header_rows": 2},
        TRAIN,
    ),
    "numbered parts": (
        {"part1.txt": x.lines(TEXTS[:9]), "part2.txt": x.lines(TEXTS[9:])},
        "--label-column file",
    ),
    "a file of lines in each class's folder": (
        x.class_files(TRAIN, "{}/all.txt"),
        "only 3 texts.*--label-column 'folder'",
    ),
    "a table for each class": (
        {f"{y}.csv": delimited([(t,) for t, o in TRAIN if o == y], ["text"]) for y in NAMES},
        "--label-column file",
        FILE,
        SORTED,
    ),
    "a table for each class, with a column that repeats": (
        {
            f"{y}.csv": delimited([(t, y[0]) for t, o in TRAIN if o == y], ["text", "source"])
            for y in NAMES
        },
        "--label-column file",
        FILE,
        SORTED,
    ),
    "a folder for each language": (
        x.class_folders(TRAIN, "en/") | x.class_folders(TEST, "de/"),
        "--label-column folder",
    ),
    "a folder of tables for each task": (
        {"a/train.csv": delimited(TRAIN), "b/train.csv": delimited(TEST)},
        "--label-column folder",
    ),
    "splits inside each class": (
        {f"{y}/{s}.txt": x.lines(t for t, o in r if o == y) for y in NAMES for s, r in TWO.items()},
        "--label-column folder",
    ),
    **{
        f"{name} beside train": (
            {"train.csv": delimited(TRAIN), name: delimited(VALIDATION)} | more,
            f"{name}.*--add",
        )
        for name, more in [("eval.csv", {}), ("extra.txt", {"test.csv": delimited(TEST)})]
    },
    "splits without train": ({"dev.csv": delimited(TRAIN), "test.csv": delimited(TEST)}, "`train`"),
    "test beside other data": ({"all.csv": delimited(TRAIN), "test.csv": delimited(TEST)}, "--add"),
    "a table beside the classes": (x.class_folders(TRAIN) | {"new.csv": delimited(TEST)}, "--add"),
    "ids in the test split": (
        {"train.csv": delimited(TRAIN), "test.csv": delimited(x.as_ids(TEST))},
        "the test split has the labels '0'",
    ),
    "only -1": (delimited(relabelled("-1")), "every label is -1"),
    "-1 among ids": (
        delimited(relabelled("0", "1", "2", "-1")),
        "--label-column",
        {"label_column": "label"},
        relabelled("0", "1", "2", "-1"),
    ),
    "an id without a name": (x.hugging_face([("a b", 0), ("c d", 3)]), "row 2: the label is 3"),
    "JSON with an unknown split": (
        json.dumps({"train": TRAIN[:9], "test": TEST, "holdout": TRAIN[9:]}),
        "--records",
        {"records": ["train", "holdout"]},
        TRAIN,
    ),
    "JSON with two lists": (
        json.dumps({"a": {"old": x.records(TEST), "new": x.records(TRAIN)}}),
        "'a.old' and 'a.new'.*--records",
        {"records": "a.new"},
        TRAIN,
    ),
    "JSON of columns beside other fields": (
        json.dumps({"name": "a", "texts": TEXTS, "tags": [y for _, y in TAGGED]}),
        "--records",
    ),
    "a file for each text": (
        {f"{n}.txt": f"{text}\nRegards\n" for n, text in enumerate(TEXTS)},
        "--label-column 'file'",
    ),
    "test labels in a table of their own": (
        {
            "train.csv": delimited(TRAIN),
            "test.csv": delimited(enumerate(TEXTS), ("id", "text")),
            "test_labels.csv": delimited(enumerate(NAMES * 10), ("id", "label")),
        },
        "--label-column",
    ),
    "Hugging Face, with two columns of classes": (
        x.hugging_face(x.as_ids(TRAIN), column="queue", topic=["a", "b"] * 15),
        "'queue' and 'topic'.*--label-column",
        {"label_column": "queue"},
        TRAIN,
    ),
    "JSON with train and eval": (json.dumps({"train": TRAIN, "eval": TEST}), "--records"),
    "JSON splits without labels": (json.dumps({"train": TEXTS, "test": TEXTS[:5]}), "no column"),
    "texts in a list for each class": (
        json.dumps(INTENTS),
        "--records",
        {"records": "intents.patterns", "text_column": "patterns"},
        SORTED,
    ),
    "records in a list for each class": (
        x.json_lines(
            {"intent": y, "examples": [{"text": t} for t, o in TRAIN if o == y]} for y in NAMES
        ),
        "--records",
        {"records": "examples"},
        SORTED,
    ),
    "Rasa's YAML": (
        "version: '3.1'\nnlu:\n"
        + x.lines(f"- intent: {y}\n  examples: |\n  - {t}" for t, y in TRAIN),
        "YAML",
    ),
    "Prodigy with one label": (
        x.json_lines(
            prodigy(relabelled("SPAM")[:9])
            + prodigy(relabelled("SPAM")[9:], "reject")
            + prodigy([("no idea", "SPAM")], "ignore")
        ),
        "--label-column answer",
        {"label_column": "answer"},
        [(text, "accept" if n < 9 else "reject") for n, text in enumerate(TEXTS)],
    ),
    "Prodigy with a mistyped answer": (
        x.json_lines(prodigy(TRAIN) + prodigy(TEST, "rejct")),
        "line 31: the answer 'rejct'",
    ),
    "Label Studio with two questions": (
        json.dumps([x.task(t, [x.choice(y), x.choice(t[-1], "topic")]) for t, y in TRAIN]),
        "'team' and 'topic'.*--label-column",
        {"label_column": "team"},
        TRAIN,
    ),
    "Label Studio with annotators who disagree": (
        json.dumps([*x.label_studio(TRAIN), x.task("hm", [x.choice("a")], [x.choice("b")])]),
        "task 31: its annotations disagree",
    ),
    "marks on words": (
        x.json_lines({"text": text, "label": [[0, 3, y], [4, 8, y]]} for text, y in TRAIN),
        "--label-column",
    ),
    "one mark on words": (
        x.json_lines({"text": text, "label": [[0, 3, y]]} for text, y in TRAIN),
        "--label-column",
    ),
    "doccano with open rows": (
        x.json_lines(x.records([("not yet", []), *((t, [y]) for t, y in TRAIN)])),
        "line 1: .*--unlabelled",
        {"unlabelled": True},
        TRAIN,
    ),
    **{
        f"labels joined by {mark!r}": (
            x.joined(mark),
            "--label-separator",
            {"label_separator": mark},
            TAGGED,
        )
        for mark in ["#", "|", ";", ",", ", ", " ", "/", "+", " & ", "||", "::", "\n", " and ", "_"]
    },
    "labels in numbered columns": (
        x.tracker("label1", "label2"),
        "--label-column",
        {"label_column": ["label1", "label2"]},
        TAGGED,
    ),
    "a second column of labels": (x.tracker("Label", "Label 2"), "--label-column"),
    "labels in columns without a name": (
        x.lines(",".join((t.replace(",", ""), *y)) for t, y in TAGGED),
        "--label-column",
        {"label_column": [2, 3]},
        [(t.replace(",", ""), y) for t, y in TAGGED],
    ),
    "labels before the text, without quotes": (
        "label,text\n" + x.lines(",".join((*y, t.replace(",", ""))) for t, y in TAGGED),
        "--label-column",
    ),
    "questions under the names": (
        delimited([x.QUESTIONS[3:], *(row[::-1] for row in TRAIN)], ("Q1", "Q2")),
        "--header-rows 2",
        {"header_rows": 2},
        TRAIN,
    ),
    "kinds of answer under the questions": (
        delimited(x.survey(TRAIN, ("", "", "", "Response", "Open-Ended Response")), ()),
        "--header-rows 2",
        {"header_rows": 2},
        TRAIN,
    ),
    **{
        f"the title {title!r}": (f"{title}\n{NO_HEADER}", "--header", {"header": True}, TRAIN)
        for title in ["Sent on Monday, for the team.", "Tickets of March,2024", "Shop,secret"]
    },
    **{
        f"the first row {row}": (
            delimited([row, *TRAIN], ()),
            "--no-header",
            {"header": False},
            [row, *TRAIN],
        )
        for row in [
            ("Cannot sign in", "rare"),
            ("Thanks", "praise"),
            ("Where is it", "question"),
            ("Wrong item", "feedback"),
            ("Refund", "request"),
            ("Wrong item", "product issue"),
        ]
    },
    "a year over labels that are ids": (
        "Tickets of March,2024\n" + delimited(IDS, ()),
        "--header",
        {"header": True},
        IDS,
    ),
    "a title over a few rows": (
        "Sent on Monday, for the team\n" + delimited(TRAIN[:3], ()),
        "--header",
        {"header": True},
        TRAIN[:3],
    ),
    "a tab and a comma": (
        x.lines(t.replace(" ", "\t", 1) + f", {y}" for t, y in PLAIN),
        "--delimiter",
        {"delimiter": ","},
        [(t.replace(" ", "\t", 1), y) for t, y in PLAIN],
    ),
    "a comma and a semicolon": (
        x.lines(f"{t},{y};{'ab'[n % 2]}" for n, (t, y) in enumerate(PLAIN)),
        "--delimiter",
    ),
    "two columns of prose": (
        delimited(TWO_TEXTS, ("headline", "story", "label")),
        "--text-column",
        {"text_column": "story"},
        TRAIN,
    ),
    "a text in only the other column": (
        delimited([*TWO_TEXTS, ("It says it all", "", "login")], ("summary", "body", "label")),
        "line 32: .*--text-column",
        {"text_column": "body"},
        TRAIN,
    ),
    "texts and their ids": (delimited(enumerate(TEXTS), ("id", "text")), "--label-column"),
    "two stray quotes": (
        "text,label\n"
        + x.lines(f"{t},{y}" for t, y in [('"Hi', "login"), *PLAIN[:3], ('5"', "login"), *PLAIN]),
        "line 2 holds whole rows",
    ),
    "a sheet for each month": (
        x.workbook(March=HEADED + TRAIN, April=HEADED + TEST[:2]),
        "--sheet",
        {"sheet": "March"},
        TRAIN,
    ),
}


@pytest.mark.parametrize("kind", ASKED)
def test_a_doubt_is_refused_with_the_flag_that_settles_it(source, kind):
    content, message, *settled = ASKED[kind]
    path = source(content)
    with pytest.raises(InputError, match=message):
        datasets.load(path)
    if settled:
        arguments, expected = settled
        assert splits_of(datasets.load(path, **arguments)) == {"train": expected}


def test_an_example_is_not_counted_among_the_header_rows(source):
    with pytest.raises(InputError, match=r"line 2: .* --header-rows 2 would leave it out"):
        datasets.load(source(delimited(TRAIN)), header_rows=2)


def test_rows_that_are_left_out_are_reported(source, caplog):
    datasets.load(source(READ["Prodigy"][0]))
    assert "skipped 12 rows that hold a label that was rejected or ignored (lines 31" in caplog.text


def test_a_split_without_labels_is_reported(source, caplog):
    datasets.load(source(READ["hidden test labels in JSON"][0]))
    assert "the test split has no labels" in caplog.text


@pytest.mark.parametrize(
    "files",
    [
        *(
            x.class_folders(TRAIN) | {f"{name}/1.txt": "who knows"}
            for name in ("unsup", "to_label", "Not labeled", "un-labelled", "toBeAnnotated")
        ),
        x.class_files(TRAIN) | {"unlabelled.txt": "who knows\n"},
        {"train.parquet": x.hugging_face([*x.as_ids(TRAIN), ("who knows", -1)])},
        {
            "train.parquet": x.hugging_face(x.as_ids(TRAIN)),
            "unsupervised.parquet": x.hugging_face([("who knows", -1)]),
        },
    ],
)
def test_texts_without_labels_are_kept_when_asked_for(source, files):
    data = datasets.load(source(files), unlabelled=True)
    assert sorted(examples(data.train)) == sorted(TRAIN)
    assert list(data.unlabelled.as_numpy_iterator()) == [b"who knows"]


def test_ids_that_a_model_knows_are_not_renamed(source):
    path = source(with_mapping("mapping.txt", MAPPING))
    assert examples(datasets.load(path, labels=["0", "1", "2"]).train) == IDS


@pytest.mark.parametrize(
    "kind",
    ["Rasa", "Qualtrics", "Qualtrics's workbook", "Label Studio", "Jira", "records deep inside"],
)
def test_the_same_texts_are_read_without_their_labels(source, kind):
    _, rows = read_texts(source(READ[kind][0]), Choices())
    assert [text for _, text in rows] == TEXTS


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        (json.dumps(SPLITS), "--records"),
        (json.dumps(INTENTS), "--records"),
        ("label\n" + x.lines(NAMES * 3), "--text-column"),
        (ASKED["two columns of prose"][0], "--text-column"),
        (ASKED["the first row ('Thanks', 'praise')"][0], "--no-header"),
        (ASKED["a tab and a comma"][0], "--delimiter"),
        ("id,sent\n1,2024-01-15\n2,2024-02-20\n", "--text-column"),
    ],
)
def test_texts_without_labels_follow_the_same_rule(source, content, flag):
    with pytest.raises(InputError, match=flag):
        read_texts(source(content), Choices())


def shared_cases():
    listing = SHARED / "expected.jsonl"
    if not listing.is_file():
        return [pytest.param(None, marks=pytest.mark.skip(reason="set MVCNN_DATA_DIR"))]
    cases = map(json.loads, listing.read_text("utf-8").splitlines())
    return [pytest.param(case, id=case["path"]) for case in cases]


@pytest.mark.parametrize("case", shared_cases())
def test_the_shared_exports(case):
    def plain(rows):
        return sorted((text, y if isinstance(y, str) else sorted(y)) for text, y in rows)

    try:
        found = splits_of(datasets.load(SHARED / case["path"], **case["arguments"]))
    except InputError as error:
        assert case["may_be_refused"], error
        assert " --" in str(error)
    else:
        assert {split: plain(rows) for split, rows in found.items()} == {
            split: plain(rows) for split, rows in case["rows"].items()
        }
