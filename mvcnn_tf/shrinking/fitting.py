"""Packs a model's contents at a price of a bit, and finds the least price at which they fit."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from mvcnn_runtime import model_file
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.model_file import Contents
from mvcnn_runtime.planning import plan
from mvcnn_runtime.planning.packing import Packed, Rounded, pack_exact, pack_rounded, unpacked
from mvcnn_runtime.planning.stored import string_arrays
from mvcnn_tf.shrinking import usage
from mvcnn_tf.shrinking.rounding import Matrix, in_basis
from mvcnn_tf.shrinking.sensitivity import Probe, spread
from mvcnn_tf.text.vocabulary import RESERVED, UNKNOWN

_WORDS, _SPELLING, _PIECES = "words.0.table", "spelling.0.table", "pieces.0.table"
_LINEAR, _IDF, _KEYS = "linear.0.table", "linear.0.idf", "pieces.0.keys"
_TO_LOGITS, _DRIFT = "pieces.0.to_logits", "drift.0.familiarity"

_LEAST_PRICE, _MOST_PRICE = 1e-14, 2e-7  # Past the second, too little of a model is left.
_MOST_TRIES, _CLOSE_ENOUGH = 12, 0.99
_SPARE_BYTES = 100  # for numbers that are set afterwards, and may then have more digits
_FEWEST_PACKED = 256  # A smaller array takes less than its settings would.
_BITS_OF_A_LETTER, _BITS_OF_A_KEY, _BITS_OF_A_ROW = 4, 20, 7
_SHARE_FOR_DRIFT = 0.05
_IDF_STEP = 0.5
_FACTORS_OF_PIECES = (1.0, 0.96, 0.92, 0.86, 0.78, 0.7, 0.6)
_WORTH_OF_AN_IDF = 3e-4  # the squared distance if a whole group's length were lost
# Errors that go the same way add up faster than chance ones, and small weights round towards zero.
_EMPHASIS_OF_LINEAR, _EMPHASIS_OF_SPELLING, _EMPHASIS_OF_DENSE = 4, 2, 0.4
_COARSEST_DENSE_STEP = 0.5  # of the weights' spread, however little the probes move with them


class Shrinker:
    """Measures a full model once, and then makes it fit any size.

    Args:
        contents: Those of a file that is not quantised.
        texts: Like those that the model will get. There may be none.
    """

    def __init__(self, contents: Contents, texts: Sequence[str] = ()) -> None:
        self._full = full = model_file.with_own_id(_with_plain_tables(contents))
        text, bounds = full.arrays["vocabulary.text"].tobytes(), full.arrays["vocabulary.bounds"]
        self._vocabulary = [text[a:b].decode() for a, b in itertools.pairwise(bounds.tolist())]
        self._usage = usage.estimate(plan(full), self._vocabulary, texts)
        self._probe = probe = Probe(full, self._usage.probes)
        self._matrices = self._word_matrices(probe)
        if _LINEAR in full.arrays:
            self._matrices[_LINEAR] = self._linear_matrix(probe)
        if _PIECES in full.arrays:
            self._matrices[_PIECES] = self._piece_matrix(probe)
        self._exact: dict[str, Packed] = {}
        for name, array in full.arrays.items():
            is_rebuilt = name in (*self._matrices, _IDF, _KEYS) or name.startswith("vocabulary")
            if is_rebuilt or (array.size < _FEWEST_PACKED and name != _TO_LOGITS):
                continue
            if array.dtype == np.float32 and array.ndim > 1:
                rows = array.reshape(-1, array.shape[-1])
                weights = np.full(
                    len(rows), _EMPHASIS_OF_DENSE * probe.of_weights(name) / len(rows)
                )
                self._matrices[name] = Matrix(
                    rows, weights, coarsest=_COARSEST_DENSE_STEP * spread(rows)
                )
            else:
                self._exact[name] = pack_exact(array)

    def fit(self, most_bytes: int) -> Contents:
        """The contents of the most faithful file that takes `most_bytes` at most."""
        room = most_bytes - _SPARE_BYTES
        # A server's measure of drift is not worth much of the model itself.
        keeps_drift = _DRIFT not in self._exact or (
            self._exact[_DRIFT][1].nbytes <= _SHARE_FOR_DRIFT * most_bytes
        )
        best = self._at_price(_MOST_PRICE, keeps_drift=False)
        if (least := model_file.size_of(best)) > room:
            raise InputError(
                f"This model cannot be made as small as {most_bytes:,} bytes. The least is "
                f"{math.ceil((least + _SPARE_BYTES) / 1000)}KB."
            )
        cheap, dear = math.log(_LEAST_PRICE), math.log(_MOST_PRICE)
        for _ in range(_MOST_TRIES):
            middle = (cheap + dear) / 2
            contents = self._at_price(math.exp(middle), keeps_drift)
            size = model_file.size_of(contents)
            if size > room:
                cheap = middle
                continue
            best, dear = contents, middle
            if size >= _CLOSE_ENOUGH * room:
                break
        return self._with_pieces_rescaled(best) if _PIECES in self._matrices else best

    def _with_pieces_rescaled(self, contents: Contents) -> Contents:
        """A text's pieces are scaled to length 1, so dropping dimensions makes the others grow."""
        packed = contents.description["packed"]

        def scaled(factor: float) -> Contents:
            settings = packed[_TO_LOGITS] | {"step": factor * packed[_TO_LOGITS]["step"]}
            changed = {"packed": packed | {_TO_LOGITS: settings}}
            return contents._replace(description=contents.description | changed)

        return min(map(scaled, _FACTORS_OF_PIECES), key=self._probe.distance_to)

    def _at_price(self, price: float, keeps_drift: bool) -> Contents:
        """`price` is the squared distance of the answers that one bit of the file is worth."""
        description, arrays = self._full
        rounded = {name: matrix.rounded(price) for name, matrix in self._matrices.items()}
        shapes = {name: arrays[name].shape for name in rounded}
        exact = self._drop_words(rounded, shapes)
        if _PIECES in rounded:
            rows = rounded[_PIECES].rows
            exact[_KEYS] = arrays[_KEYS][rows if len(rows) else [0]]
            rounded[_PIECES] = rounded[_PIECES]._replace(rows=np.arange(len(rows)))
            shapes[_PIECES] = (len(exact[_KEYS]), shapes[_PIECES][1])
        if _LINEAR in rounded:
            rounded[_IDF], shapes[_IDF] = (
                self._idf(rounded[_LINEAR].rows, price),
                arrays[_IDF].shape,
            )

        packed = self._exact | {name: pack_exact(array) for name, array in exact.items()}
        for name, each in rounded.items():
            packed[name] = pack_rounded(
                each, shapes[name], "int8" if name == _LINEAR else "float32"
            )
        if not keeps_drift:
            packed.pop(_DRIFT, None)
            description = description | {"drift": []}
            arrays = {name: array for name, array in arrays.items() if name != _DRIFT}
        settings = {"byte_products": True, "packed": {n: each[0] for n, each in packed.items()}}
        return Contents(description | settings, arrays | {n: each[1] for n, each in packed.items()})

    def _drop_words(self, rounded: dict[str, Rounded], shapes: dict) -> dict[str, np.ndarray]:
        """Returns the arrays of the words that are kept, which pack best in their own order."""
        table = rounded[_WORDS]
        reserved = np.flatnonzero(table.rows < RESERVED)
        words = [self._vocabulary[row - RESERVED] for row in table.rows[len(reserved) :].tolist()]
        by_letter = sorted(range(len(words)), key=words.__getitem__)
        order = np.concatenate([reserved, len(reserved) + np.array(by_letter, int)])
        rows = np.concatenate([table.rows[reserved], RESERVED + np.arange(len(words))])
        rounded[_WORDS] = Rounded(rows, table.levels[order], table.values[order], *table[3:])
        shapes[_WORDS] = (RESERVED + len(words), shapes[_WORDS][1])
        return string_arrays("vocabulary", [words[at] for at in by_letter])

    def _word_matrices(self, probe: Probe) -> dict[str, Matrix]:
        """A word that is dropped becomes an unknown one, with the vector of its spelling."""
        arrays, rates = self._full.arrays, self._usage.words
        table, matrices = arrays[_WORDS], {}
        metric = probe.of_columns(_WORDS, rates, _most_used(rates))
        as_unknown = table[UNKNOWN]
        if _SPELLING in arrays:
            projection, reads = arrays["spelling.1.kernel"], self._usage.spelling
            # Training has read every row that is not zero, so new texts will too.
            is_trained = arrays[_SPELLING].any(1)
            reads = (reads + is_trained * reads.sum() / max(is_trained.sum(), 1)) / 2
            as_unknown = as_unknown + self._usage.spellings @ arrays[_SPELLING] @ projection
            projected = projection @ metric @ projection.T
            projected += np.eye(len(projected)) * (1e-3 * projected.diagonal().mean() + 1e-20)
            values, basis = in_basis(
                arrays[_SPELLING], reads, projected, np.zeros(len(projected), np.float32)
            )
            matrices[_SPELLING] = Matrix(
                values, _EMPHASIS_OF_SPELLING * reads, basis, bits=_BITS_OF_A_ROW
            )
        errors = (table - as_unknown) @ np.linalg.cholesky(metric).astype(np.float32)
        if_dropped = rates * np.square(errors).sum(1)
        if_dropped[UNKNOWN] = np.inf
        mean = np.average(table, 0, np.sqrt(rates)).astype(np.float32)
        values, basis = in_basis(table, rates, metric, mean)
        letters = np.pad(np.diff(arrays["vocabulary.bounds"]), (RESERVED, 0))
        bits = _BITS_OF_A_ROW + _BITS_OF_A_LETTER * letters
        return matrices | {_WORDS: Matrix(values, rates, basis, if_dropped, bits)}

    def _piece_matrix(self, probe: Probe) -> Matrix:
        table, rates = self._full.arrays[_PIECES], self._usage.pieces
        metric = probe.of_columns(_PIECES, rates, _most_used(rates))
        values, basis = in_basis(table, rates, metric, np.zeros(len(metric), np.float32))
        return Matrix(values, rates, basis, bits=_BITS_OF_A_KEY)

    def _linear_matrix(self, probe: Probe) -> Matrix:
        """Its weights make up for the rounding of the IDF that multiplies them."""
        table, idf = self._full.arrays[_LINEAR], self._full.arrays[_IDF]
        weights = _EMPHASIS_OF_LINEAR * self._usage.linear / 2 * probe.of_weights(_LINEAR)
        values, used = np.zeros(table.shape, np.float32), np.flatnonzero(idf > 0)
        rows = table[used] * (idf[used] / (_IDF_STEP * _idf_steps(idf[used])))[:, None]
        if not self._full.description["multi_label"]:
            # Softmax ignores what all classes share, so most of a row can be zero.
            rows -= np.quantile(rows, 0.5, 1, method="lower", keepdims=True)
        values[used] = rows
        return Matrix(values, weights, bits=2 * _BITS_OF_A_ROW)

    def _idf(self, weighted_rows: np.ndarray, price: float) -> Rounded:
        """A common feature counts in its group's length, even if its weights are dropped."""
        is_kept = self._usage.linear * _WORTH_OF_AN_IDF > price * _BITS_OF_A_ROW
        is_kept[weighted_rows] = True
        rows = np.flatnonzero(is_kept)
        values = _idf_steps(self._full.arrays[_IDF][rows]).astype(np.int8)[:, None]
        return Rounded(rows, np.zeros(len(rows), np.uint8), values, _IDF_STEP)


def _idf_steps(idf: np.ndarray) -> np.ndarray:
    return np.rint(idf / _IDF_STEP).clip(1, 127)


def _most_used(rates: np.ndarray, count: int = 20_000) -> np.ndarray:
    return np.sort(np.argsort(-rates)[:count])


def _with_plain_tables(contents: Contents) -> Contents:
    """A copy that may be written to, with one table of words, and no table of whole numbers."""
    description, arrays = unpacked(contents)
    for name in [name for name in arrays if f"{name}.scales" in arrays]:
        arrays[name] = arrays[name] * arrays.pop(f"{name}.scales")
    channels = [arrays.pop(f"words.{at}.table") for at in range(len(description["words"]))]
    arrays = {name: array.copy() for name, array in arrays.items()} | {_WORDS: np.hstack(channels)}
    return Contents(description | {"words": description["words"][:1]}, arrays)
