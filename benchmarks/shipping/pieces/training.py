"""Trains rows so that each text's sum of them points the way that its target does."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

# The rows that a batch uses, its cosines as a function of their values, and the run's share left.
Step = tuple[torch.Tensor, Callable[[torch.Tensor], torch.Tensor], float]


def from_network(
    network: torch.nn.Module, counts: sparse.csr_matrix, targets: torch.Tensor, epochs: int
) -> torch.Tensor:
    """Trains a network that gives the values of any rows, and returns its whole table."""
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    for rows, cosines, left in _steps(counts, targets, epochs, size=256):
        optimizer.param_groups[0]["lr"] = 0.01 * left
        optimizer.zero_grad()
        (-cosines(network(rows)).mean()).backward()
        optimizer.step()
    with torch.no_grad():
        return torch.cat([network(rows) for rows in torch.arange(counts.shape[1]).split(20_000)])


def tuned(
    start: torch.Tensor,
    counts: sparse.csr_matrix,
    targets: torch.Tensor,
    epochs: int,
    rate: float,
    size: int,
) -> torch.Tensor:
    """Each row on its own, by AdaGrad with one accumulator a row."""
    table, squares = start.clone(), torch.full((len(start), 1), 0.1)
    for rows, cosines, left in _steps(counts, targets, epochs, size):
        values = table[rows].requires_grad_()
        (gradient,) = torch.autograd.grad(cosines(values).sum(), values)
        squares[rows] += gradient.square().sum(1, keepdim=True)
        table[rows] += rate * left * squares[rows].rsqrt() * gradient
    return table


def _steps(
    counts: sparse.csr_matrix, targets: torch.Tensor, epochs: int, size: int
) -> Iterator[Step]:
    chance = np.random.default_rng(0)
    order = np.concatenate([chance.permutation(len(targets)) for _ in range(epochs)])
    batches = order[: len(order) // size * size].reshape(-1, size)

    def step(texts: np.ndarray, left: float) -> Step:
        part = counts[texts]
        rows, places = map(torch.as_tensor, np.unique(part.indices, return_inverse=True))
        starts, weights = torch.as_tensor(part.indptr[:-1]).long(), torch.as_tensor(part.data)

        def cosines(values: torch.Tensor) -> torch.Tensor:
            sums = functional.embedding_bag(
                places, values, starts, mode="sum", per_sample_weights=weights
            )
            return functional.cosine_similarity(sums, targets[texts], eps=0.1)

        return rows.long(), cosines, left

    return (step(texts, 1 - number / len(batches)) for number, texts in enumerate(batches))
