"""`mvcnn inspect`."""

import dataclasses
import functools
import json
from argparse import Namespace
from collections import Counter
from typing import Any, TextIO

import numpy as np
import tensorflow as tf

from mvcnn_cli import inputs
from mvcnn_cli.tables import print_table
from mvcnn_tf.channels import coverage
from mvcnn_tf.datasets.examples import as_examples, to_python
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.text import Tokenizer


def run(arguments: Namespace, results: TextIO) -> None:
    data = inputs.load_data(arguments.data, arguments)
    rows = tokenize(as_examples(data.train), Tokenizer())
    shortest, median, longest = map(int, np.percentile(rows.lengths, [0, 50, 100]))
    report: dict[str, Any] = {
        "examples": len(rows),
        "labels": dict(Counter(to_python(rows.labels)).most_common()),
        "lengths": {"min": shortest, "median": median, "max": longest},
        **(dataclasses.asdict(data.reading) if data.reading else {}),
    }
    if arguments.channels:
        # As in the paper's table, over all of a data set's splits.
        splits = [split for split in (data.train, data.validation, data.test) if split is not None]
        texts = functools.reduce(tf.data.Dataset.concatenate, splits)
        report["coverage"] = dataclasses.asdict(coverage(texts, arguments.channels))
    if arguments.json:
        print(json.dumps(report), file=results)
    else:
        _print_tables(report, results)


def _print_tables(report: dict[str, Any], results: TextIO) -> None:
    facts = [
        ("examples", f"{report['examples']:,}"),
        ("tokens a text", "{min} to {max}, median {median}".format(**report["lengths"])),
    ]
    if "label_column" in report:
        facts += [
            ("text column", " + ".join(report["text_columns"])),
            ("label column", report["label_column"]),
            ("rows without a label", f"{len(report['skipped_lines']):,}"),
        ]
    print_table(results, ("data", ""), facts)
    print(file=results)
    print_table(results, ("label", "examples"), report["labels"].items())
    if counts := report.get("coverage"):
        unknown = [(f"unknown to {name}", count) for name, count in counts["unknown"].items()]
        totals = [(key.replace("_", " "), n) for key, n in counts.items() if key != "unknown"]
        print(file=results)
        print_table(results, ("coverage", "words"), unknown + totals)
