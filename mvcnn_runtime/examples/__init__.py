"""The rows that `mvcnn_runtime.files` reads, turned into labelled examples.

1. `table` collects the labelled rows of a file, and `folders` those of several files.
   `splits` finds which of them belong to each split.
2. `review` turns their cells into labels of one spelling, and reports what was left out.
3. `outcome` refuses examples that show a misreading.
4. `additions` merges further files into the table.
"""
