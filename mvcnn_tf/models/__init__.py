"""The classifier, and the format of stored models."""
