"""Makes every row with one small network, so that few texts teach it about all the rows."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from benchmarks.shipping.pieces import encoder
from benchmarks.shipping.pieces.entries import Entry, as_counts
from benchmarks.shipping.pieces.languages import SYMBOLS, UNSPACED_SCRIPTS

Encode = Callable[[list[str]], torch.Tensor]

_MOST_RARITY_TO_ENCODE = 0.9


class FirstGuess(torch.nn.Module):
    """A row is the encoder's vector for it alone plus a linear map of its tokens, each weighted.

    The two weights follow from what kind of entry it is, so frequent words can count for little.
    """

    def __init__(self, entries: list[Entry], encode: Encode) -> None:
        super().__init__()
        self.alone = _alone(entries, encode)
        ids = {piece: number for number, piece in enumerate(encoder.pieces())}
        cut = iter(encoder.piece_ids([entry.text for entry in entries if entry.piece is None]))
        lists = [next(cut) if entry.piece is None else [ids[entry.piece]] for entry in entries]
        counts = as_counts(lists, len(ids))
        self.tokens = functional.normalize(torch.as_tensor(counts @ encoder.token_table().numpy()))

        lengths, scripts = np.array([len(e.text) for e in entries]), [e.script for e in entries]
        sizes, unspaced = self.alone.norm(dim=1).numpy(), np.isin(scripts, ("CJK", "THAI"))
        facts = [  # each scaled to about 1
            sizes > 0,
            3 * sizes - 1,
            (np.clip(counts @ list(encoder.pieces().values()), -30, 0) + 12) / 4,
            counts.getnnz(1) > 1,
            unspaced,
            unspaced & (lengths > 1),
            np.isin(scripts, SYMBOLS),
            np.log1p(lengths) - 1.5,
            np.log([entry.rarity + 1e-4 for entry in entries]) / 2 + 1,
        ]
        self.facts = torch.as_tensor(np.stack(facts, 1), dtype=torch.float)

        self.to_row = torch.nn.Parameter(torch.zeros(self.tokens.shape[1], self.alone.shape[1]))
        self.to_facts = torch.nn.Parameter(torch.zeros(self.tokens.shape[1], 16))
        layers = (torch.nn.Linear(len(facts) + 16, 32), torch.nn.Tanh(), torch.nn.Linear(32, 2))
        self.weigh = torch.nn.Sequential(*layers, torch.nn.Softplus())

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        tokens = self.tokens[rows]
        weights = self.weigh(torch.cat([self.facts[rows], tokens @ self.to_facts], 1))
        return weights[:, :1] * self.alone[rows] + weights[:, 1:] * (tokens @ self.to_row)


def _alone(entries: list[Entry], encode: Encode) -> torch.Tensor:
    """Centred in each script. Rare entries, and those that only go on a word, get zeros."""

    def is_encoded(entry: Entry) -> bool:
        starts_a_word = entry.piece is None or entry.piece.startswith(encoder.WORD_START)
        stands_alone = starts_a_word or entry.script in (*UNSPACED_SCRIPTS, SYMBOLS)
        return bool(entry.text) and stands_alone and entry.rarity <= _MOST_RARITY_TO_ENCODE

    rows = np.flatnonzero(list(map(is_encoded, entries)))
    vectors, scripts = encode([entries[n].text for n in rows]), [entries[n].script for n in rows]
    alone = torch.zeros(len(entries), vectors.shape[1])
    for script in set(scripts):
        same = np.isin(scripts, script)
        alone[rows[same]] = vectors[same] - vectors[same].mean(0)
    return alone
