"""Scores, explanations and the report."""

from mvcnn_tf.evaluation.auditing import audit
from mvcnn_tf.evaluation.cross_validation import cross_validate
from mvcnn_tf.evaluation.report import write_report
from mvcnn_tf.evaluation.scores import score_model

__all__ = ["audit", "cross_validate", "score_model", "write_report"]
