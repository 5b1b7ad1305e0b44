"""`mvcnn compare`."""

import json
from argparse import Namespace
from typing import TextIO

from mvcnn_cli.answering import open_answerer
from mvcnn_cli.commands.flags import scored_data, scoring_options
from mvcnn_cli.tables import headline, print_table
from mvcnn_runtime.scoring.comparing import Comparison, account, check_output, compare

_MOST_CLASSES_SHOWN = 20


def run(arguments: Namespace, results: TextIO) -> None:
    sources = [arguments.old, arguments.new]
    if arguments.output:
        check_output(arguments.output, sources, [arguments.data, *arguments.exclude])
    old, new = map(open_answerer, sources)
    data = scored_data(arguments, arguments.data, arguments.new)
    options = scoring_options(arguments, arguments.new)
    result = compare(old, new, data, output=arguments.output, **options)
    if arguments.json:
        print(json.dumps(result), file=results)
    else:
        _print_tables(result, results)


def _print_tables(result: Comparison, results: TextIO) -> None:
    rows, sides = [], {"old": result["old"], "new": result["new"]}
    known = {name for scores in sides.values() for name in scores}
    for side, scores in sides.items():
        row = {"model": side, "id": scores["id"]} | headline(scores, "micro_f1" in known)
        if "coverage" in known:
            row["coverage"] = scores.get("coverage", 1.0)
            row["precision"] = scores.get("precision", scores["accuracy"])
        rows.append(row)
    print_table(results, list(rows[0]), [list(row.values()) for row in rows])

    if moved := [(name, *row.values()) for name, row in result["classes"].items()]:
        print(file=results)
        header = ("label", "old F1", "new F1", "difference", "examples")
        print_table(results, header, moved[:_MOST_CLASSES_SHOWN])
    if more := len(moved[_MOST_CLASSES_SHOWN:]):
        print(f"{more:,} more classes moved less. --json lists them.", file=results)
    print(f"\nThe answer changed on {result['changed']:,} rows.\n{account(result)}", file=results)
