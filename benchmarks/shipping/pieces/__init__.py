"""Rebuilds the multilingual table: `python -m benchmarks.shipping.pieces`."""
