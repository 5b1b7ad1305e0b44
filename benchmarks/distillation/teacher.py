"""Fine-tunes a transformer on a folder's labelled rows, and writes its logits for the other texts.

This file needs PyTorch and transformers, and nothing else of the project, so that it can run on
another machine. It takes minutes on a GPU, and about a day on two cores.
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

MODEL = "FacebookAI/roberta-base"

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_LONGEST_TEXT = 96  # word pieces
_LEARNING_RATE = 3e-5
_WARM_UP_SHARE = 0.06
_STEPS = 2400
_MOST_EPOCHS = 8
_LARGEST_BATCH = 256
_SMALLEST_BATCH = 32
_ANSWERED_AT_ONCE = 2048


def teach(folder: Path, start: str = MODEL) -> None:
    """Reads `train.tsv`, `validation.tsv` and `texts.txt`; writes `logits.npy`, `teacher.json`."""
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(start)

    def encoded(texts: list[str]) -> list[list[int]]:
        spaced = [f" {text}" for text in texts]  # so that a first word has its usual pieces
        return tokenizer(spaced, truncation=True, max_length=_LONGEST_TEXT)["input_ids"]

    texts, labels = _labelled(folder / "train.tsv")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        start, num_labels=int(labels.max()) + 1
    ).to(_DEVICE)
    _fine_tune(model, encoded(texts), labels)

    texts, labels = _labelled(folder / "validation.tsv")
    accuracy = float(np.mean(_logits(model, encoded(texts)).argmax(1) == labels))
    (folder / "teacher.json").write_text(json.dumps({"validation_accuracy": accuracy}))
    print(f"{folder.name}: the teacher's validation accuracy is {accuracy:.2%}", flush=True)
    np.save(folder / "logits.npy", _logits(model, encoded(lines(folder / "texts.txt"))))


def _fine_tune(model: Any, rows: list[list[int]], labels: np.ndarray) -> None:
    size = int(np.clip(2 * len(rows) // _STEPS, _SMALLEST_BATCH, _LARGEST_BATCH))
    epochs = int(np.clip(round(_STEPS * size / len(rows)), 1, _MOST_EPOCHS))
    batches = [batch for epoch in range(epochs) for batch in _shuffled(rows, size, epoch)]
    optimizer = torch.optim.AdamW(model.parameters(), _LEARNING_RATE, fused=True)
    rate = transformers.get_linear_schedule_with_warmup(
        optimizer, round(_WARM_UP_SHARE * len(batches)), len(batches)
    )
    model.train()
    for batch in batches:
        logits = _forward(model, [rows[number] for number in batch])
        wanted = torch.from_numpy(labels[batch]).to(_DEVICE)
        torch.nn.functional.cross_entropy(logits, wanted).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        rate.step()


def _shuffled(rows: list[list[int]], size: int, seed: int) -> Iterator[list[int]]:
    order = random.Random(seed).sample(range(len(rows)), len(rows))
    return (order[first : first + size] for first in range(0, len(order), size))


@torch.inference_mode()
def _logits(model: Any, rows: list[list[int]]) -> np.ndarray:
    model.eval()
    logits = np.zeros((len(rows), model.config.num_labels), np.float16)
    by_length = np.argsort([len(row) for row in rows])
    for batch in np.array_split(by_length, len(rows) // _ANSWERED_AT_ONCE + 1):
        logits[batch] = _forward(model, [rows[number] for number in batch]).cpu().numpy()
    return logits


def _forward(model: Any, rows: list[list[int]]) -> torch.Tensor:
    padding = model.config.pad_token_id
    padded = np.full((len(rows), max(map(len, rows))), padding)
    for number, row in enumerate(rows):
        padded[number, : len(row)] = row
    ids = torch.from_numpy(padded).to(_DEVICE)
    with torch.autocast(_DEVICE, torch.bfloat16, enabled=_DEVICE == "cuda"):
        return model(input_ids=ids, attention_mask=ids != padding).logits.float()


def _labelled(path: Path) -> tuple[list[str], np.ndarray]:
    labels, texts = zip(*(line.split("\t") for line in lines(path)), strict=True)
    return list(texts), np.array(labels, np.int64)


def lines(path: Path) -> list[str]:
    return path.read_bytes().decode().split("\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--start", default=MODEL, help="a repository on the hub, or a folder")
    chosen = parser.parse_args()
    for folder in chosen.folders:
        teach(folder, chosen.start)


if __name__ == "__main__":
    main()
