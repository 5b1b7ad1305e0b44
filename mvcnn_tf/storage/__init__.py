"""The stored form of a classifier: a `.keras` archive, with its settings and its named arrays."""
