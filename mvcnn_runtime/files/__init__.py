"""Users' files, opened as rows of cells without TensorFlow.

A reader takes only what it recognises. Where it would have to guess, or to leave out labelled rows,
it raises an `InputError` that names the flag which settles the matter.

1. `formats` opens a file as a `Sheet` of cells. A new format is a function that returns one, and
   a line in `formats.open_sheet`.
2. `layout` finds the sheet's `header` and its text and label `columns`.
3. `unlabelled` streams the texts. `mvcnn_runtime.examples` collects labelled examples.
"""
