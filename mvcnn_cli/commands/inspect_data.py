"""`mvcnn inspect DATA`."""

import dataclasses
import functools
import json
from argparse import Namespace
from collections import Counter
from typing import Any, TextIO

import numpy as np
import tensorflow as tf

from mvcnn_cli.commands.flags import data_reader
from mvcnn_cli.tables import print_table
from mvcnn_runtime.labels import as_set
from mvcnn_runtime.wording import text_key
from mvcnn_tf.channels import coverage
from mvcnn_tf.datasets.duplicates import duplicate_keys
from mvcnn_tf.datasets.examples import as_examples, to_python
from mvcnn_tf.datasets.split import shared_texts, texts_and_labels
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.text import Tokenizer

_FEW = 10
_MOST_ROWS_SHOWN = 100


def run(arguments: Namespace, results: TextIO) -> None:
    data = data_reader(arguments).load(arguments.data)
    rows = tokenize(as_examples(data.train), Tokenizer())
    counts = Counter(label for row in to_python(rows.labels) for label in as_set(row))
    shortest, median, longest = map(int, np.percentile(rows.lengths, [0, 50, 100]))
    report: dict[str, Any] = {
        "examples": len(rows),
        "labels": dict(counts.most_common()),
        "lengths": {"min": shortest, "median": median, "max": longest},
        "near_duplicates": _near_duplicates(data.train),
        **(dataclasses.asdict(data.reading) if data.reading else {}),
    }
    parts = {"validation": data.validation, "test": data.test}
    others = {name: split for name, split in parts.items() if split is not None}
    for name, split in others.items():
        report[name] = {"examples": len(split), "overlap": shared_texts(data.train, split)}
    if len(counts) > 0.8 * len(rows) > _FEW and not (data.reading and data.reading.multi_label):
        print("Almost every text has a label of its own. Are they ids? See --label-column.")
    if arguments.channels:
        # As in the paper's table, over all of a data set's splits.
        splits = [split.map(lambda text, *_: text) for split in (data.train, *others.values())]
        texts = functools.reduce(tf.data.Dataset.concatenate, splits)
        report["coverage"] = dataclasses.asdict(coverage(texts, arguments.channels))
    if arguments.json:
        print(json.dumps(report), file=results)
    else:
        _print_tables(report, results)


def _near_duplicates(dataset: tf.data.Dataset) -> int:
    """How many rows nearly repeat an earlier one, not counting those that repeat it exactly."""
    texts, _ = texts_and_labels(as_examples(dataset))
    distinct = np.unique(np.fromiter(map(text_key, texts), np.uint64))
    return len(distinct) - len(np.unique(duplicate_keys(texts)))


def _print_tables(report: dict[str, Any], results: TextIO) -> None:
    facts = [
        ("examples", f"{report['examples']:,}"),
        ("tokens a text", "{min} to {max}, median {median}".format(**report["lengths"])),
        ("near-duplicates", f"{report['near_duplicates']:,}"),
    ]
    if "label_column" in report:
        facts += [
            ("text column", " + ".join(report["text_columns"])),
            ("label column", report["label_column"]),
            ("header", "yes" if report["header"] else "no"),
            ("rows skipped", f"{len(report['skipped']):,}"),
            ("repeated texts", f"{report['repeated_texts']:,}"),
            ("texts with conflicting labels", f"{report['conflicting_texts']:,}"),
        ]
    for name in filter(report.get, ("validation", "test")):
        facts.append(
            (name, "{examples:,}, of which {overlap:,} are in training".format(**report[name]))
        )
    print_table(results, ("data", ""), facts)
    print(file=results)
    print_table(results, ("label", "examples"), report["labels"].items())
    if skipped := report.get("skipped"):
        print(file=results)
        rows = [tuple(row.values()) for row in skipped[:_MOST_ROWS_SHOWN]]
        print_table(results, ("skipped in", "line", "reason"), rows)
    if counts := report.get("coverage"):
        unknown = [(f"unknown to {name}", count) for name, count in counts["unknown"].items()]
        totals = [(key.replace("_", " "), n) for key, n in counts.items() if key != "unknown"]
        print(file=results)
        print_table(results, ("coverage", "words"), unknown + totals)
