"""The rows that `mvcnn_runtime.files` reads, turned into labelled examples.

1. `table` collects the labelled rows of a file, and `folders` does so for a folder.
2. `review` turns their cells into labels of one spelling, and reports what was left out.
3. `additions` merges further files into the table.
"""

import sys

from mvcnn_runtime.files import (
    columns,
    delimited,
    formats,
    header,
    layout,
    records,
    sheet,
    text_file,
    unlabelled,
)

# The paths that these modules had in release 0.1.0.
sys.modules["mvcnn_tf.datasets.text_file"] = text_file
for _module in (columns, delimited, formats, header, layout, records, sheet, unlabelled):
    sys.modules[f"{__name__}.{_module.__name__.rpartition('.')[2]}"] = _module
