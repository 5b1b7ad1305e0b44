"""Rebuilds the weights that ship in `zoo/weights/`."""
