"""The word pieces that ship with the package, and which of them some texts need.

The rows are in groups: symbols, English, the rest of the Latin script, and each other script.
A model takes whole groups, so that it knows the words that its training texts lack.
"""

import functools
import hashlib
import logging
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from mvcnn_runtime.atomic import staged
from mvcnn_runtime.hashing import word_hashes
from mvcnn_runtime.pieces import phrase_rows, piece_rows
from mvcnn_tf.quantization import Quantized
from mvcnn_tf.text.piece_vectors import PieceTable

logger = logging.getLogger(__name__)

PATH = Path(__file__).with_name("weights") / "pieces.npz"
ENCODER_PATH = PATH.with_name("pieces_encoder.npz")
SYMBOLS, ENGLISH = "symbols", "english"

_SHARE_OF_A_TEXTS_WORDS = 0.3  # from which the text counts as being in a group
_SHARE_OF_THE_TEXTS = 0.05  # from which a model takes the group
_WORDS_THAT_TELL_THE_LANGUAGE = 10_000


def extended(held: np.ndarray, sentences: Iterable[Sequence[str]]) -> PieceTable | None:
    """A table with the groups of the keys `held` and of the texts, or None if that adds none.

    Keys that are not whole groups come from another table, whose rows would not mix with these.
    """
    before = {group for group, keys in _keys().items() if np.isin(keys, held).all()}
    if sum(len(_keys()[group]) for group in before) < len(held):
        return None
    if not (added := groups_of(sentences) - before):
        return None
    logger.info("Starting from the shipped word pieces for: %s.", ", ".join(sorted(added)))
    return read(before | added | {SYMBOLS, ENGLISH})


def groups_of(sentences: Iterable[Sequence[str]]) -> set[str]:
    """The groups, other than English, that a fair share of these tokenized texts are in."""
    groups_in = _group_finder()
    votes: Counter[str] = Counter()
    texts = 0
    for sentence in sentences:
        words = list(filter(None, map(groups_in, sentence)))
        counts = Counter(group for of_word in words for group in of_word - {ENGLISH})
        votes.update(g for g, n in counts.items() if n >= _SHARE_OF_A_TEXTS_WORDS * len(words))
        texts += bool(words)
    return {group for group, count in votes.items() if count >= _SHARE_OF_THE_TEXTS * texts}


def is_foreign(counts: Mapping[str, int]) -> bool:
    """Whether a text with these words, the most frequent first, is not English.

    Under a tenth of English tokens have a piece of another group, and 38% of French ones do.
    """
    groups_in = _group_finder()
    words = list(filter(groups_in, islice(counts, _WORDS_THAT_TELL_THE_LANGUAGE)))
    foreign = sum(counts[word] for word in words if groups_in(word) - {ENGLISH})
    return foreign > _SHARE_OF_A_TEXTS_WORDS * sum(counts[word] for word in words)


def _group_finder() -> Callable[[str], set[str]]:
    """From a word to the groups of its pieces, leaving out the symbols."""
    names = groups()
    numbers = {key: n for n, keys in enumerate(_keys().values()) for key in keys.tolist()}
    return functools.cache(lambda word: {names[n] for n in piece_rows(word, numbers)} - {SYMBOLS})


def groups() -> list[str]:
    return list(_keys())


def text_vectors(pieces: PieceTable, sentences: Iterable[Sequence[str]]) -> np.ndarray:
    """What a model with these pieces makes of each tokenized text: a vector of length 1, or 0."""
    rows = {key: row for row, key in enumerate(pieces.keys.tolist())}
    of_word = functools.cache(lambda word: piece_rows(word, rows))
    sums = []
    for words in sentences:
        found = phrase_rows([word_hashes(word)[0] for word in words], rows)
        sums.append(pieces.table.values[[*found, *chain(*map(of_word, words))]].sum(0))
    vectors = np.array(sums, np.float32) * pieces.table.scales
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def read(names: Iterable[str]) -> PieceTable:
    """These groups as one table, in NumPy arrays."""
    chosen = sorted(names)
    with np.load(PATH) as stored:
        scales = stored["scales"]
        blocks = [np.frombuffer(zlib.decompress(stored[f"{g}.columns"]), np.int8) for g in chosen]
    values = np.concatenate([block.reshape(scales.size, -1).T for block in blocks])
    keys = np.concatenate([_keys()[group] for group in chosen])
    order = np.argsort(keys)
    return PieceTable(keys[order], Quantized(np.ascontiguousarray(values)[order], scales))


def write(by_group: Mapping[str, tuple[np.ndarray, np.ndarray]], scales: np.ndarray) -> None:
    """Each group is its ascending keys and their int8 rows. `scales` is `[1, dim]`."""
    arrays = {"scales": scales.astype(np.float32)}
    for group, (keys, values) in by_group.items():
        # The values have no repeats worth finding, and deflate does worse when it looks for some.
        packer = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
        packed = packer.compress(values.T.tobytes()) + packer.flush()
        arrays[f"{group}.columns"] = np.frombuffer(packed, np.uint8)
        arrays[f"{group}.key_steps"] = np.diff(keys, prepend=0).astype(np.int32)
    with staged(PATH) as draft:
        np.savez_compressed(draft, allow_pickle=False, **arrays)
    _keys.cache_clear()


def encoder_in_place_of(english: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns the weights that read the pieces too, or none unless `english` are their model's."""
    with np.load(ENCODER_PATH) as stored:
        if str(stored["replaces"]) != _digest(english):
            return {}
        return {name: stored[name].astype(np.float32) for name in stored if name != "replaces"}


def write_encoder(weights: Mapping[str, np.ndarray], english: Mapping[str, np.ndarray]) -> None:
    arrays = {name: values.astype(np.float16) for name, values in weights.items()}
    with staged(ENCODER_PATH) as draft:
        np.savez_compressed(draft, allow_pickle=False, replaces=_digest(english), **arrays)


def _digest(weights: Mapping[str, np.ndarray]) -> str:
    arrays = (weights[name].astype("<f4").tobytes() for name in sorted(weights))
    return hashlib.sha256(b"".join(arrays)).hexdigest()


@functools.cache
def _keys() -> dict[str, np.ndarray]:
    with np.load(PATH) as stored:
        names = [name for name in stored if name.endswith(".key_steps")]
        return {name.split(".")[0]: stored[name].cumsum(dtype=np.int32) for name in names}
