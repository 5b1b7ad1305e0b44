"""Makes a runtime file fit a size, with as little change to its answers as it can.

An error in a weight costs the divergence of the answers that it causes: how often its row is read
(`usage.py`), times how far the answers move with it (`sensitivity.py`). One price of a bit then
decides for every table what is kept, and how finely (`rounding.py`). `fitting.py` finds the price
at which the file fits, and `exporting.py` checks and writes the result.
"""

from mvcnn_tf.shrinking.exporting import abstains, check_options, export_within, needs_labels
from mvcnn_tf.shrinking.fitting import Shrinker

__all__ = ["Shrinker", "abstains", "check_options", "export_within", "needs_labels"]
