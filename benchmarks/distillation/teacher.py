"""Fine-tunes a transformer on a folder's labelled rows, and writes its logits for the other texts.

It takes minutes on a GPU, and about a day on two cores.
"""

import json
from pathlib import Path

import numpy as np

from mvcnn_tf.training.teaching.fine_tuning import Labelled
from mvcnn_tf.training.teaching.sentence_encoder import SentenceEncoder

MODEL = "FacebookAI/roberta-base"

_STEPS = 2400
_MOST_EPOCHS = 8
_LARGEST_BATCH = 256
_SMALLEST_BATCH = 32


def teach(folder: Path, start: str = MODEL) -> None:
    """Reads `train.tsv`, `validation.tsv` and `texts.txt`; writes `logits.npy`, `teacher.json`."""
    texts, labels = _labelled(folder / "train.tsv")
    size = int(np.clip(2 * len(texts) // _STEPS, _SMALLEST_BATCH, _LARGEST_BATCH))
    epochs = int(np.clip(round(_STEPS * size / len(texts)), 1, _MOST_EPOCHS))
    marks = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    examples = Labelled(texts, marks, np.ones(len(texts)), False, epochs, size)

    checked, truth = _labelled(folder / "validation.tsv")
    encoder = SentenceEncoder(start, device=None)
    logits = encoder.tuned_logits(examples, checked + lines(folder / "texts.txt"))
    accuracy = float(np.mean(logits[: len(truth)].argmax(1) == truth))
    (folder / "teacher.json").write_text(json.dumps({"validation_accuracy": accuracy}))
    print(f"{folder.name}: the teacher's validation accuracy is {accuracy:.2%}", flush=True)
    np.save(folder / "logits.npy", logits[len(truth) :].astype(np.float16))


def _labelled(path: Path) -> tuple[list[str], np.ndarray]:
    labels, texts = zip(*(line.split("\t") for line in lines(path)), strict=True)
    return list(texts), np.array(labels, np.int64)


def lines(path: Path) -> list[str]:
    return path.read_bytes().decode().split("\n")
