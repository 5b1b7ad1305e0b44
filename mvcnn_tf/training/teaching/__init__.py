"""Learning from unlabelled text. Start reading at `fit` in `taught_fit.py`."""
