"""Two sentence encoders' vectors for the first texts of each kind. They are kept as they come."""

from collections.abc import Callable

import numpy as np

from benchmarks.shipping.knowledge import corpus

# Each encoder's repository and prompt, and how many texts of each kind it describes.
_FOR_BOTH = {"requests": 14_000, "questions": 4000, "phrases": 20_000, "wikipedia": 20_000}
_FOR_BOTH |= {"everyday": 20_000}
ENCODERS = {
    "e5": ("intfloat/e5-small-v2", "query: ", {"tweets": 45_000, "reviews": 5000, **_FOR_BOTH}),
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", "", {**_FOR_BOTH, "tweets": 15_000}),
}
_BATCH = 64
_MOST_TOKENS = 48


def vectors(encoder: str) -> dict[str, np.ndarray]:
    """Returns them by kind."""
    repository, prompt, counts = ENCODERS[encoder]
    paths = {kind: corpus.FOLDER / f"{encoder}.{kind}.npy" for kind in counts}
    missing = [kind for kind, path in paths.items() if not path.exists()]
    if missing:
        encode = _load(repository)
        for kind in missing:
            texts = corpus.texts()[kind][: counts[kind]]
            np.save(paths[kind], encode([prompt + corpus.in_words(text) for text in texts]))
    return {kind: np.load(path).astype(np.float32) for kind, path in paths.items()}


def _load(repository: str) -> Callable[[list[str]], np.ndarray]:
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    model = transformers.AutoModel.from_pretrained(repository, dtype=torch.bfloat16)

    @torch.inference_mode()
    def encode(texts: list[str]) -> np.ndarray:
        ids = tokenizer(texts, truncation=True, max_length=_MOST_TOKENS)["input_ids"]
        order = np.argsort([len(row) for row in ids])
        found = np.zeros((len(texts), model.config.hidden_size), np.float16)
        for rows in np.array_split(order, len(order) // _BATCH):
            batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
            states = model(**batch).last_hidden_state.float() * batch["attention_mask"][..., None]
            found[rows] = torch.nn.functional.normalize(states.sum(1)).numpy()
        return found

    return encode
