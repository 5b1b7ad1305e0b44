"""A transformer that turns texts into vectors. Only training uses it."""

import functools
import importlib.util
from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from mvcnn_runtime.errors import InputError, import_extra
from mvcnn_tf.training.teaching.encoder_files import encoder_folder, read_settings
from mvcnn_tf.training.teaching.vector_cache import VectorCache

_CHARACTERS_IN_A_BATCH = 4096
_MOST_CHARACTERS_A_TOKEN = 16
_TEXTS_BETWEEN_SAVES = 512


class SentenceEncoder:
    """The encoder in a folder, or in OWNER/REPO[@REVISION]. Loading it runs no code from there.

    A text goes through the transformer once: its vector is kept in the cache folder.
    """

    def __init__(self, name: str, verbose: bool = True) -> None:
        self.name, self._verbose = f"hf:{name}", verbose
        for module in ("torch", "transformers"):  # before any download; importing them is slow
            if not importlib.util.find_spec(module):
                import_extra(module, "teacher")
        folder = encoder_folder(name)
        try:
            self._settings = read_settings(folder)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"Cannot use {self.name} as a teacher: {error!s:.300}.") from error
        # The hub's folder is named after its commit. Any other may change where it stands.
        files = sorted(folder.rglob("*")) if folder.parent.name != "snapshots" else []
        changes = [(file.name, file.stat().st_mtime_ns) for file in files if file.is_file()]
        self._cache = VectorCache(repr((self._settings, changes)))

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """`[texts, width]`."""
        vectors = self._cache.read(texts)
        missing = sorted(set(texts) - vectors.keys(), key=lambda text: (len(text), text))
        quiet = not (self._verbose and missing)
        with tqdm(desc="Teacher", total=len(missing), unit=" texts", disable=quiet) as progress:
            for start in range(0, len(missing), _TEXTS_BETWEEN_SAVES):
                part = missing[start : start + _TEXTS_BETWEEN_SAVES]
                size = max(_CHARACTERS_IN_A_BATCH // max(len(part[-1]), 32), 4)
                made = [self._run(part[at : at + size]) for at in range(0, len(part), size)]
                vectors |= self._cache.write(part, np.concatenate(made))
                progress.update(len(part))
        return np.array([vectors[text] for text in texts], np.float32)

    def _run(self, texts: list[str]) -> np.ndarray:
        torch, settings = import_extra("torch", "teacher"), self._settings
        tokenizer, model, dense_layers = self._parts
        limit = min(tokenizer.model_max_length, settings.max_tokens)
        texts = [settings.prompt + text[: limit * _MOST_CHARACTERS_A_TOKEN] for text in texts]
        texts = [text.lower() for text in texts] if settings.lower_case else texts
        batch = tokenizer(texts, padding=True, truncation=True, max_length=limit)
        inputs = {name: torch.tensor(values) for name, values in batch.items()}
        mask = np.array(batch["attention_mask"], bool)
        if settings.prompt and not settings.pools_prompt:  # less the token that ends a text
            mask &= mask.cumsum(1) > len(tokenizer(settings.prompt)["input_ids"]) - 1
        with torch.inference_mode():
            tokens = model(**inputs)[0].numpy()
            vectors = torch.tensor(np.hstack([pooled(tokens, mask, p) for p in settings.poolings]))
            for layer in dense_layers:
                vectors = layer(vectors)
        return vectors.numpy()

    @functools.cached_property
    def _parts(self) -> tuple[Any, Any, list[Any]]:
        """The tokenizer, the transformer, and the layers after the pooling."""
        torch, transformers = (import_extra(name, "teacher") for name in ("torch", "transformers"))
        folder, safe = self._settings.transformer, {"trust_remote_code": False}
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safe)
            model = transformers.AutoModel.from_pretrained(
                folder, use_safetensors=True, dtype=torch.float32, **safe
            )
            layers = [_layer(torch, step) for step in self._settings.after_pooling]
        except Exception as error:  # Those of torch, tokenizers and safetensors share no other.
            raise InputError(
                f"Could not load {self.name}, which has to be a sentence encoder with safetensors "
                f"weights: {error!s:.300}"
            ) from error
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer, model.get_encoder() if model.config.is_encoder_decoder else model, layers


def pooled(tokens: np.ndarray, mask: np.ndarray, pooling: str) -> np.ndarray:
    """`[texts, time, width]` to `[texts, width]`. Padding may be on either side."""
    places = mask.cumsum(1) * mask
    if pooling == "max":
        return np.where(mask[..., None], tokens, tokens.min()).max(1)
    if pooling in ("cls", "lasttoken"):
        return tokens[np.arange(len(tokens)), (mask if pooling == "cls" else places).argmax(1)]
    weights = (places if pooling == "weightedmean" else mask).astype(np.float32)
    totals = weights.sum(1, keepdims=True).clip(1)
    sums = np.einsum("btw,bt->bw", tokens, weights)
    return sums / (np.sqrt(totals) if pooling == "mean_sqrt_len_tokens" else totals)


def _layer(torch: Any, step: tuple[Any, str] | None) -> Any:
    functional = torch.nn.functional
    if step is None:
        return functional.normalize
    stored = import_extra("safetensors.torch", "teacher").load_file(step[0])
    weights = [stored[name].float() for name in ("linear.weight", "linear.bias") if name in stored]
    activation = getattr(torch.nn, step[1])()
    return lambda vectors: activation(functional.linear(vectors, *weights))
