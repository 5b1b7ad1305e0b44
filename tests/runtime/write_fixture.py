"""Stores a tiny `model.safetensors` with TensorFlow's answers, for later releases to open.

Run `python -m tests.runtime.write_fixture tests/fixtures/runtime-N` for each new format N.
"""

import json
import sys
from pathlib import Path

from tests.fixtures.write import QUESTIONS
from tests.toy import TAGS, scrambled

if __name__ == "__main__":
    folder, model = Path(sys.argv[1]), scrambled(TAGS, max_tokens=4)
    model.export(folder, "runtime")
    answers = {
        "texts": QUESTIONS,
        "probabilities": model.predict(QUESTIONS, verbose=0).tolist(),
        "labels": model.classify(QUESTIONS),
    }
    (folder / "answers.json").write_text(json.dumps(answers) + "\n", "utf-8")
