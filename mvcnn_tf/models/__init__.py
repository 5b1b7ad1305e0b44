"""Kept for the pickles of earlier releases, which name `mvcnn_tf.models.classifier`."""
