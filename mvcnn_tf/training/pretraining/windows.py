"""The window language model's examples: true windows of text, and corrupted copies of them."""

import numpy as np

from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.text.vocabulary import Vocabulary

WINDOW = 11
MIDDLE = WINDOW // 2


class WindowSampler:
    """Draws the windows of a corpus.

    Args:
        vocabulary: Gives the words' ids.
        counts: Each id's frequency in the corpus. One with 0 is never in the middle of a window.
        noise: `even` draws the corrupting word evenly from the vocabulary. It is then nearly always
            a rare one, which gives the copy away. `frequency` draws it as often as it is the middle
            of a true window, so that only its context can tell.
        subsampling: A word whose share of the corpus is n times this keeps 1 / √n of its windows
            (Mikolov et al., 2013). 0 keeps all.
    """

    def __init__(
        self, vocabulary: Vocabulary, counts: np.ndarray, noise: str, subsampling: float
    ) -> None:
        self._vocabulary = vocabulary
        self._kept = kept_shares(counts, subsampling)
        weights = counts * self._kept if noise == "frequency" else counts > 0
        self._noise = weights / weights.sum()

    def pairs(self, block: Tokenized, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Shuffled windows `[n, 11]`, each true one followed by its copy, and which are true."""
        random = np.random.default_rng(seed)
        windows = self._true_windows(block, random)
        others = random.choice(len(self._noise), len(windows), p=self._noise)
        # Drawing again for these would make a frequent word rarer in the copies than in the text.
        differs = others != windows[:, MIDDLE]
        paired = np.repeat(windows[differs], 2, axis=0).astype(np.int32)
        paired[1::2, MIDDLE] = others[differs]
        return paired, np.tile(np.array([1, 0], np.int32), len(paired) // 2)

    def _true_windows(self, block: Tokenized, random: np.random.Generator) -> np.ndarray:
        """They are padded with id 0 past their sentence's ends."""
        ids = self._vocabulary.ids(block.words)[block.own_tokens()]
        sentences = np.repeat(np.arange(len(block)), block.lengths)
        # All sentences on one line, with half a window of padding before and after each.
        places = np.arange(len(ids)) + MIDDLE * (sentences + 1)
        line = np.zeros(len(ids) + MIDDLE * (len(block) + 1), np.int32)
        line[places] = ids
        middles = random.permutation(places[random.random(len(ids)) < self._kept[ids]])
        return line[middles[:, None] + np.arange(WINDOW) - MIDDLE]


def kept_shares(counts: np.ndarray, subsampling: float) -> np.ndarray:
    """For each id, the share of its windows that are trained on."""
    counted = counts > 0
    if not subsampling:
        return counted.astype(np.float64)
    # In a small vocabulary every word has a large share, and only those above the mean are thinned.
    most = max(subsampling * counts.sum(), counts[counted].mean())
    return counted * np.sqrt(most / np.maximum(counts, most))
