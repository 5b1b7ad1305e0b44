import numpy as np
import pytest

from mvcnn_runtime.labels import Labels
from mvcnn_tf.evaluation import audit
from mvcnn_tf.evaluation.auditing import findings
from tests.toy import TAGS, TEXTS, quick_model


def test_a_missing_tag_and_a_wrong_one_come_first():
    tags = [list(row) for row in TAGS]
    tags[8].remove("long")
    tags[20].append("pos")
    rows = audit(lambda: quick_model(learning_rate=0.1), (TEXTS, tags), 2, epochs=8, verbose=0)
    assert sorted(row["line"] for row in rows) == list(range(1, 161))
    assert {row["line"] - 1 for row in rows[:2]} == {8, 20}
    for row in rows[:2]:
        assert row["text"] == TEXTS[row["line"] - 1] and row["label"] == tags[row["line"] - 1]
        assert sorted(row["suggested_label"]) == sorted(TAGS[row["line"] - 1])
    assert not any(row["suspect"] for row in rows[6:])


def test_a_row_is_suspect_when_another_label_is_as_sure_as_usual():
    first = np.array([0.9, 0.8, 0.45, 0.05, 0.2, 0.1])
    marks = np.array([0, 0, 0, 0, 1, 1])[:, None] == [0, 1]
    found = findings(np.stack([first, 1 - first], 1), marks, Labels(["a", "b"]))
    assert found.order.tolist() == [3, 2, 1, 4, 0, 5]
    assert found.label_probabilities[2:5] == pytest.approx([0.45, 0.05, 0.8])
    assert found.suspects.tolist() == [False, False, False, True, False, False]
    assert found.suggested_labels == [*"aabbbb"]
