"""Keeps the classes that a later `fit` has no rows of.

The steps leave such a class out, but the others go on learning and come to outbid it on its own
texts. That is mostly a shift of its logit, and little loss of what it knew. So the shift is
measured on made-up texts, and taken back.
"""

import numpy as np
from scipy import special

from mvcnn_tf.datasets.targets import class_totals
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.network import Network
from mvcnn_tf.training.calibration import mixed_logits, paths_of
from mvcnn_tf.training.data import FitData

_MOST_SCORES = 4_000_000
_MOST_WORDS_TRIED = 20_000
_WORDS_OF_A_CLASS = 100
_PROBES_OF_A_CLASS = 400
_MOST_ROWS_CHECKED = 2000
_LONGEST_PROBE = 64
# A class may win this share of the other classes' rows beyond what it did before, up to the second.
_ROWS_TAKEN_OVER, _MOST_ROWS_TAKEN_OVER = 0.02, 0.2


class AbsentClasses:
    """Made before training, while the network still answers as it did.

    A probe is a text of words from the data, some of which are replaced by words that speak for
    the class. Afterwards the class has to win as many of its probes as it does now.
    """

    def __init__(self, network: Network, data: FitData, trained_classes: int) -> None:
        self._network = network
        self._is_present = class_totals(data.targets, len(data.labels)) > 0
        self._columns = np.flatnonzero(~self._is_present[:trained_classes])
        if not (len(self._columns) and self._is_present.any()):
            self._columns = self._columns[:0]
            return
        self._rows = data.train[:: len(data.train) // _MOST_ROWS_CHECKED + 1]
        self._probes = _probes(network, self._rows, self._columns, trained_classes)
        old_rivals = self._is_present & (np.arange(len(self._is_present)) < trained_classes)
        self._shares_won = (self._margins_on_probes(old_rivals) > 0).mean(1)
        self._rows_won = (self._margins(self._rows, old_rivals) > 0).mean(0) * old_rivals.any()

    def shifts(self) -> np.ndarray:
        """Returns what to add to each class's calibrated logit, after training."""
        shifts = np.zeros(len(self._is_present), np.float32)
        if not len(self._columns):
            return shifts
        on_probes = self._margins_on_probes(self._is_present)
        on_rows = self._margins(self._rows, self._is_present).T
        for at, column in enumerate(self._columns):
            wanted = -np.quantile(on_probes[at], 1 - self._shares_won[at])
            share = min(self._rows_won[at] + _ROWS_TAKEN_OVER, _MOST_ROWS_TAKEN_OVER)
            shifts[column] = max(min(wanted, -np.quantile(on_rows[at], 1 - share)), 0)
        return shifts

    def _margins_on_probes(self, rivals: np.ndarray) -> np.ndarray:
        """Returns `[absent classes, probes]`, each class's margins on its own."""
        count = len(self._columns)
        margins = self._margins(self._probes, rivals).reshape(count, -1, count)
        return margins[np.arange(count), :, np.arange(count)]

    def _margins(self, texts: Tokenized, rivals: np.ndarray) -> np.ndarray:
        """Returns `[texts, absent classes]`: how far each beats the rivals, or the threshold."""
        network = self._network
        logits = mixed_logits(network, paths_of(network, texts))
        if network.labels.multi:
            return logits[:, self._columns] - special.logit(network.threshold)
        return logits[:, self._columns] - logits[:, rivals].max(1, initial=-np.inf, keepdims=True)


def _probes(network: Network, rows: Tokenized, columns: np.ndarray, classes: int) -> Tokenized:
    most_rows = _MOST_SCORES // len(network.labels)
    words = list(dict.fromkeys([*rows.words, *network.vocabulary.words[:_MOST_WORDS_TRIED]]))
    of_the_data = np.unique(rows.own_tokens())[:_MOST_WORDS_TRIED]
    tried = np.append(of_the_data, np.arange(len(rows.words), len(words)))[:most_rows]
    alone = _texts(words, tried, np.ones(len(tried), np.int64))
    logits = mixed_logits(network, paths_of(network, alone))[:, :classes]
    scores = logits if network.labels.multi else special.log_softmax(logits, axis=1)
    telling = tried[np.argsort(-scores[:, columns], axis=0)[:_WORDS_OF_A_CLASS].T]

    random = np.random.default_rng(network.seed)
    each = max(min(_PROBES_OF_A_CLASS, most_rows // len(columns)), 1)
    lengths = np.clip(random.choice(rows.lengths, each * len(columns)), 2, _LONGEST_PROBE)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    shares = random.uniform(0, 0.5, len(lengths))
    own = telling[owners // each, random.integers(telling.shape[1], size=len(owners))]
    common = random.choice(np.append(rows.own_tokens(), 0), len(owners))
    tokens = np.where(random.random(len(owners)) < shares[owners], own, common)
    return _texts(words, tokens, lengths)


def _texts(words: list[str], tokens: np.ndarray, lengths: np.ndarray) -> Tokenized:
    starts, ones = lengths.cumsum() - lengths, np.ones(len(lengths), np.float32)
    return Tokenized(words, tokens.astype(np.int32), starts, lengths, ones, ones)
