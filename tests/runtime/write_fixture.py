"""Stores a tiny `model.safetensors` with TensorFlow's answers, for later releases to open.

Run `python -m tests.runtime.write_fixture tests/fixtures/runtime-N` for each new format N.
With a size after the folder, as for `packed-N`, it stores a pruned file and that file's answers.
"""

import json
import sys
from pathlib import Path

import mvcnn_runtime
from tests.fixtures.write import QUESTIONS
from tests.toy import TAGS, scrambled

if __name__ == "__main__":
    folder, model = Path(sys.argv[1]), scrambled(TAGS, max_tokens=4)
    if sizes := sys.argv[2:]:
        model.export(folder, "runtime", max_size=sizes[0])
        model = mvcnn_runtime.load(folder)
    else:
        model.export(folder, "runtime")
    answers = {
        "texts": QUESTIONS,
        "probabilities": model.assess(QUESTIONS).probabilities.tolist(),
        "labels": model.classify(QUESTIONS),
    }
    (folder / "answers.json").write_text(json.dumps(answers) + "\n", "utf-8")
