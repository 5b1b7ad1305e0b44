"""Checks the contents of a model file, and turns its operations into the kernel's steps.

The kernel checks nothing again, so every size that it relies on is established here.
"""

from mvcnn_runtime.planning.network import Plan, plan
from mvcnn_runtime.planning.stored import BadContents

__all__ = ["BadContents", "Plan", "plan"]
