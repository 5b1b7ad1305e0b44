"""The edits that a person has made to a review file, which `audit` or `suggest` wrote.

1. `row_ids` gives each written row an id, which says what row it is and what it held.
2. `review_sheets` reads the file back, and refuses edits that stand where none are read.
3. `typed_labels` and `mangling` tell what a person changed from what a spreadsheet changed.
4. `by_id` finds the data's row for each edit, and `by_line` does so for rows without an id.
5. `editing` makes the edits, and records them for the next file and the next audit.
"""
