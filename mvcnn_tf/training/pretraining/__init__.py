"""Pretraining on unlabelled text: the papers' objectives, and the loop that runs them."""
