"""Runs: from a user's files to a folder that holds a model, its scores and its exports."""
