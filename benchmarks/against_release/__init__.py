"""The speed of this checkout against that of another, in the same run."""
