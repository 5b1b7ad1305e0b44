"""The rows that `mvcnn_runtime.files` reads, turned into labelled examples.

1. `table` collects the labelled rows of a file, and `folders` does so for a folder or for splits.
2. `review` turns their cells into labels of one spelling, and reports what was left out.
3. `outcome` refuses examples that show a misreading.
4. `additions` merges further files into the table.
"""
