"""How good a model's answers are, and whether they are better than another's.

It needs only NumPy, so that a machine which only serves can check a model.
"""
