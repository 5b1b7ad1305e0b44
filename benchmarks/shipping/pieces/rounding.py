"""Puts the rows in their groups, and rounds them as far as the package's size demands."""

import numpy as np

from benchmarks.shipping.pieces.entries import Entry
from mvcnn_tf.channels import piece_table

_STEPS_IN_A_SPREAD = 3
_FEWEST_ROWS = 200  # in a script's group


def write_rounded(entries: list[Entry], table: np.ndarray, english_rows: np.ndarray) -> None:
    keys = np.array([entry.key for entry in entries], np.int32)
    groups = np.array([entry.script.lower() for entry in entries], object)
    in_english = np.isin(np.arange(len(keys)), english_rows)
    groups[in_english & (groups == "latin")] = piece_table.ENGLISH
    step = table.std() / _STEPS_IN_A_SPREAD
    values = np.rint(table / step).clip(-127, 127).astype(np.int8)
    rows = {group: np.flatnonzero(groups == group) for group in sorted(set(groups))}
    kept = {group: (keys[at], values[at]) for group, at in rows.items() if len(at) >= _FEWEST_ROWS}
    piece_table.write(kept, np.full((1, table.shape[1]), step))
