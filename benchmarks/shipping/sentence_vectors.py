"""A sentence encoder's vectors for unlabelled text, which `mvcnn_plus` learns to match."""

from pathlib import Path

import numpy as np

from benchmarks import unlabelled

ENCODER = "intfloat/e5-small-v2"
_CACHE = Path("runs/sentence-vectors.npz")
_BATCH = 64


def texts_and_vectors() -> tuple[list[str], np.ndarray]:
    if not _CACHE.exists():
        texts = unlabelled.tweets(24_000) + unlabelled.wikipedia_sentences(12_000, longest=20)
        texts.sort(key=len)
        _CACHE.parent.mkdir(exist_ok=True)
        np.savez(_CACHE, texts=texts, vectors=_encode(texts))
    with np.load(_CACHE) as stored:
        return stored["texts"].tolist(), stored["vectors"]


def _encode(texts: list[str]) -> np.ndarray:
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    model = transformers.AutoModel.from_pretrained(ENCODER)
    ids = tokenizer([f"query: {text}" for text in texts], truncation=True)["input_ids"]
    order = np.argsort([len(row) for row in ids])
    vectors = np.zeros((len(texts), model.config.hidden_size), np.float32)
    for rows in np.array_split(order, len(order) // _BATCH):
        batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
        with torch.inference_mode():
            states = model(**batch).last_hidden_state * batch["attention_mask"][..., None]
        vectors[rows] = torch.nn.functional.normalize(states.sum(1)).numpy()
    return vectors
