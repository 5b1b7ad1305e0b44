"""The flags that say how to read a user's file. Each is an argument of `datasets.load`."""

import argparse


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("files", "C is a name, or a position from 1.").add_argument
    add("--text-column", action="append", metavar="C", help="repeatable; the texts are joined")
    add("--label-column", action="append", metavar="C", help="repeatable, for labels in several")
    add("--weight-column", metavar="C", help="holds a weight for each example")
    add("--group-column", metavar="C", help="rows with one value stay on one side of every split")
    add("--time-column", metavar="C", help="holds numbers or dates; the latest rows validate")
    add("--label-separator", metavar="S", help="between the labels of a multi-label text")
    add("--delimiter", metavar="D", help="of a CSV file: one character, or tab; default: detected")
    add("--header", action=argparse.BooleanOptionalAction, help="whether row 1 names the columns")
    add("--header-rows", type=int, metavar="N", help="how many rows the header takes")
    add("--sheet", metavar="C", help="of a workbook; default: the one that has the examples")
    add("--records", action="append", metavar="PATH", help="in a JSON file, such as data.rows")
    add("--encoding", help="default: detected")
