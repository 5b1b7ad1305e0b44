"""From another tool's export to a served answer that has the right class names."""

import json

import pytest

from tests.cli.commands import QUICK
from tests.cli.servers import PREDICT, serving
from tests.datasets import exports as x
from tests.datasets.saving import write_tree

BACKWARDS = x.NAMES[::-1]
EXPORTS = {
    "hub": {
        "hub/README.md": "about",
        "hub/data/train-00000-of-00001.parquet": x.hugging_face(x.as_ids(x.TRAIN)),
        "hub/data/validation-00000-of-00001.parquet": x.hugging_face(
            x.as_ids(x.VALIDATION, BACKWARDS), x.class_label(BACKWARDS)
        ),
        "hub/data/test-00000-of-00001.parquet": x.hugging_face([(t, -1) for t, _ in x.TEST]),
    },
    "project.json": {
        "project.json": json.dumps([*x.label_studio(x.TRAIN), x.task("not labelled yet")]),
        "more.json": json.dumps(x.label_studio(x.VALIDATION)),
    },
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_trained_on_and_served(mvcnn, tmp_path, name):
    write_tree(tmp_path, EXPORTS[name])
    run = tmp_path / "run"
    # Validation data spares the folds.
    validation = [] if name == "hub" else ["--validation", tmp_path / "more.json"]
    mvcnn("train", tmp_path / name, "--out", run, *validation, *QUICK)
    with serving(run, tmp_path / "log") as server:
        status, answer = server.ask(PREDICT, {"instances": [text for text, _ in x.TEST]})
    assert status == 200
    assert [each["label"] for each in answer["predictions"]] == [label for _, label in x.TEST]
