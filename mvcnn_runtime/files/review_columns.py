"""The columns that `audit` and `suggest` add to the rows that they write."""

import re
from collections.abc import Sequence

SUGGESTED_LABEL = "suggested_label"
AUDIT_COLUMNS = ("line", SUGGESTED_LABEL, "label_probability", "suspect")  # which `audit` adds
ROW_ID = "mvcnn_id"  # which both add last
RENAMED = "new_"  # goes before an added column's name, for as long as the file has one of its own


def review_column(header: Sequence[str], name: str) -> int | None:
    """Where the column is that `audit` or `suggest` added last under this name."""
    pattern = re.compile(f"({RENAMED})*{name}", re.IGNORECASE)
    found = [number for number, own in enumerate(header) if pattern.fullmatch(own)]
    return max(found, key=lambda number: len(header[number]), default=None)
