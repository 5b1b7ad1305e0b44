"""Writes small files as other programs would, and lists what was read from them."""

import csv
import io

from mvcnn_tf.evaluation.scores import read_rows


def examples(data):
    return list(zip(*read_rows(data), strict=True))


def binary(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def delimited(rows, header=("text", "label"), **dialect):
    out = io.StringIO()
    writer = csv.writer(out, **{"lineterminator": "\n", **dialect})
    writer.writerows([header, *rows] if header else rows)
    return out.getvalue()


def write_tree(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root
