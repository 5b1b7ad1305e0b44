"""Fine-tunes a sentence encoder on labelled texts, under a head that starts from a probe."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mvcnn_runtime.errors import import_extra
from mvcnn_tf.training.probe import fit_probe
from mvcnn_tf.training.teaching.progress import progress_bar

_RATE, _AT_WIDTH = 1e-4, 384  # A wider encoder takes a lower rate, by the square of its width.
_RATE_OF_THE_HEAD = 1e-3
_WARM_UP_SHARE = 0.1
_PROBED_TEXTS = 4000
_BATCHES_SORTED_TOGETHER = 8
_TEXTS_ANSWERED_AT_ONCE = 2048
_STEP_OF_WIDTHS = 8  # tokens. PyTorch keeps code and memory for each shape of batch that it meets.


class Labelled(NamedTuple):
    """What an encoder is tuned on, and for how long. `targets` is `[texts, classes]`."""

    texts: Sequence[str]
    targets: np.ndarray
    weights: np.ndarray
    multi_label: bool
    epochs: int
    batch_size: int = 16


class TunedEncoder:
    """Changes `model`, a `SentenceTransformer`. Its table of tokens stays as it is.

    Args:
        model: The encoder.
        prompt: What goes before each text.
        verbose: Whether to show progress bars.
    """

    def __init__(self, model: Any, prompt: str | None, verbose: bool) -> None:
        self._torch = import_extra("torch", "teacher")
        self._model = model
        step = math.gcd(_STEP_OF_WIDTHS, model.max_seq_length)
        padding = {"text": {"pad_to_multiple_of": step}}
        self._reading: dict[str, Any] = {"prompt": prompt, "processing_kwargs": padding}
        self._verbose = verbose

    def fit(self, labelled: Labelled) -> None:
        torch = self._torch
        texts, targets, weights, multi_label, epochs, batch_size = labelled
        rows = np.random.default_rng(0).permutation(len(texts))[:_PROBED_TEXTS]
        vectors = self._vectors([texts[row] for row in rows])
        probe = fit_probe(vectors, targets[rows], weights[rows], multi_label)
        # The head sees vectors that are centred and of length 1 on average, so one rate suits it.
        centre = vectors.mean(0)
        spread = max(float(np.linalg.norm(vectors - centre, axis=1).mean()), 1e-6)
        self._centre, self._spread = self._tensor(centre), spread
        self._kernel = self._tensor(probe.kernel * spread).requires_grad_()
        self._bias = self._tensor(probe.bias + centre @ probe.kernel).requires_grad_()

        batches = list(_batches(np.array([len(text) for text in texts]), batch_size, epochs))
        optimizer, schedule = self._optimizer(vectors.shape[1], len(batches))
        losses = torch.nn.functional
        loss_of = losses.binary_cross_entropy_with_logits if multi_label else losses.cross_entropy
        bar = progress_bar("Tuning the teacher", epochs * len(texts), self._verbose)
        with torch.random.fork_rng(), bar:
            torch.manual_seed(0)
            self._model.train()
            for rows in batches:
                logits = self._logits(self._trainable_vectors([texts[row] for row in rows]))
                each = loss_of(logits, self._tensor(targets[rows]), reduction="none")
                shares = self._tensor(weights[rows] / weights.mean())
                (each.reshape(len(rows), -1).sum(1) * shares).mean().backward()
                torch.nn.utils.clip_grad_norm_(self._model.parameters(), 1.0)
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
                bar.update(len(rows))

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """Returns `[texts, classes]`."""
        parts = [np.zeros((0, len(self._bias)), np.float32)]
        with self._torch.no_grad(), progress_bar("Teacher", len(texts), self._verbose) as bar:
            for start in range(0, len(texts), _TEXTS_ANSWERED_AT_ONCE):
                vectors = self._vectors(texts[start : start + _TEXTS_ANSWERED_AT_ONCE])
                parts.append(self._logits(self._tensor(vectors)).cpu().numpy())
                bar.update(len(vectors))
        return np.concatenate(parts)

    def _optimizer(self, width: int, steps: int) -> tuple[Any, Any]:
        torch = self._torch
        for layer in self._model.modules():
            if isinstance(layer, torch.nn.Embedding):
                layer.requires_grad_(False)
        encoder = [weight for weight in self._model.parameters() if weight.requires_grad]
        groups = [
            {"params": encoder, "lr": _RATE * min(_AT_WIDTH / width, 1) ** 2},
            {"params": [self._kernel, self._bias], "lr": _RATE_OF_THE_HEAD},
        ]
        optimizer, rising = torch.optim.AdamW(groups, fused=True), math.ceil(_WARM_UP_SHARE * steps)
        return optimizer, torch.optim.lr_scheduler.LambdaLR(
            optimizer,
            lambda step: min((step + 1) / rising, (steps - step) / max(steps - rising, 1)),
        )

    def _vectors(self, texts: Sequence[str]) -> np.ndarray:
        with self._quick_products():
            return self._model.encode(list(texts), show_progress_bar=False, **self._reading)

    def _trainable_vectors(self, texts: list[str]) -> Any:
        model = self._model
        features = model.preprocess(texts, **self._reading)
        on_device = import_extra("sentence_transformers.util", "teacher").batch_to_device
        with self._quick_products():
            return model(on_device(features, model.device))["sentence_embedding"].float()

    def _logits(self, vectors: Any) -> Any:
        return (vectors - self._centre) / self._spread @ self._kernel + self._bias

    def _tensor(self, values: np.ndarray) -> Any:
        return self._torch.tensor(values, dtype=self._torch.float32, device=self._model.device)

    def _quick_products(self) -> Any:
        """Returns a context that multiplies in half precision, where the hardware does that."""
        torch, device = self._torch, self._model.device.type
        if device == "cpu":
            is_quick = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
        else:
            is_quick = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast(device, torch.bfloat16) if is_quick else contextlib.nullcontext()


def _batches(lengths: np.ndarray, size: int, epochs: int) -> Iterator[np.ndarray]:
    """Yields random rows, those of one batch of a like length, so that it needs little padding."""
    chance = np.random.default_rng(0)
    for _ in range(epochs):
        rows = chance.permutation(len(lengths))
        groups = np.arange(len(rows)) // (size * _BATCHES_SORTED_TOGETHER)
        rows = rows[np.lexsort((lengths[rows], groups))]
        yield from (rows[at : at + size] for at in chance.permutation(range(0, len(rows), size)))
