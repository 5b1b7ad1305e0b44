"""`mvcnn explain`."""

import dataclasses
import io
import json
import sys
from argparse import Namespace
from typing import TextIO, cast

from rich.console import Console

from mvcnn_cli.answering import open_model
from mvcnn_cli.commands.flags import data_reader
from mvcnn_cli.tables import print_table
from mvcnn_cli.text_input import decoded

_SHOWN = 8


def run(arguments: Namespace, results: TextIO) -> None:
    model = open_model(arguments.model)
    if arguments.filters:
        filters = model.top_ngrams(data_reader(arguments, arguments.model).texts(arguments.filters))
        if arguments.json:
            print(json.dumps(list(map(dataclasses.asdict, filters))), file=results)
        else:
            rows = [(n, f.size, " | ".join(f.ngrams)) for n, f in enumerate(filters, 1)]
            print_table(results, ("filter", "size", "n-grams"), rows)
        return

    text = arguments.text
    if text is None:
        stream = cast(io.BufferedReader, sys.stdin.buffer)
        text = "".join(decoded(stream, arguments.encoding)).rstrip("\r\n")
    why = model.explain(text, arguments.label)
    if arguments.json:
        print(json.dumps(dataclasses.asdict(why)), file=results)
        return
    print_table(results, ("label", "probability"), [(str(why.label), why.probability)])
    print(file=results)
    Console(file=results).print(why, soft_wrap=True)
    strongest = sorted(why.words, key=lambda word: -abs(word.score))[:_SHOWN]
    for kind, spans in (
        ("word", sorted(strongest, key=lambda w: -w.score)),
        ("phrase", why.phrases),
    ):
        if spans:
            print(file=results)
            rows = [(span.text, span.score, span.start, span.end) for span in spans]
            print_table(results, (kind, "score", "start", "end"), rows)
