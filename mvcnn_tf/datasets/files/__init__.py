"""Users' files, turned into examples in four steps.

1. `formats` opens a file as a `Sheet` of cells. A new format is a function that returns one, and
   a line in `formats.open_sheet`.
2. `layout` finds the sheet's `header` and its text and label `columns`.
3. `table` collects the labelled rows, and `folders` does so for a folder. `unlabelled` streams
   the texts alone.
4. `review` turns `label_cells` into labels of one spelling, and reports what was left out.
"""
