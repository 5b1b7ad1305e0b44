"""What the table learns from: one model's sentence vectors, and a larger one's token table."""

import functools
import json
from typing import Any

import torch
from torch.nn import functional

from mvcnn_tf.training.teaching.hub import model_folder
from mvcnn_tf.training.teaching.sentence_encoder import SentenceEncoder

WORD_START = "▁"  # as both mark a piece that begins a word

_SMALL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LARGE = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"


def sentence_vectors(texts: list[str]) -> torch.Tensor:
    """Of length 1."""
    return functional.normalize(torch.as_tensor(_encoder().encode(texts)))


@functools.cache
def pieces() -> dict[str, float]:
    """The models' pieces in the order of their ids, each with its log probability."""
    file = model_folder(_LARGE) / "tokenizer.json"
    return dict(json.loads(file.read_bytes())["model"]["vocab"])


def piece_ids(texts: list[str]) -> list[list[int]]:
    """Without special tokens, whose log probability is given as 0, or a lone `WORD_START`."""
    import transformers

    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(model_folder(_LARGE))
    is_real = [score < 0 and piece != WORD_START for piece, score in pieces().items()]
    return [[n for n in ids if is_real[n]] for ids in tokenizer(texts)["input_ids"]]


def token_table() -> torch.Tensor:
    """Centred, with rows of length 1."""
    import safetensors

    with safetensors.safe_open(model_folder(_LARGE) / "model.safetensors", "pt") as weights:
        table = weights.get_tensor("embeddings.word_embeddings.weight")
    return functional.normalize(table - table.mean(0))


@functools.cache
def _encoder() -> SentenceEncoder:
    return SentenceEncoder(_SMALL)
