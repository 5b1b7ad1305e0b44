"""Model files with random weights, each with its answer from the equations in plain NumPy."""

import functools
import itertools
import random
from pathlib import Path

import numpy as np

from mvcnn_runtime import model_file
from mvcnn_runtime.hashing import joined
from mvcnn_runtime.tokenizer import tokenize
from tests import equations

FIXTURE = Path(__file__).parents[2] / "fixtures" / "runtime-1"
WORDS = [
    "a",
    "film",
    "good",
    "not",
    "dull",
    ",",
    "好",
    "é",
    "sixteen0letters0",
    "ab" * 12,
    "ab" * 40,
]
UNKNOWN_WORDS = ["b", "plot", "看", "很", "sixteen0letters01", "ab" * 12 + "c", "ab" * 150, "🙂"]
MAX_TOKENS = 80
PIECES = [
    "\2",
    "\2a",
    "\2fil",
    "\2good",
    "ab",
    "ab" * 8,
    "ab" * 9,
    "b",
    "m",
    "t",
    "lot",
    "\2好",
    "🙂",
]
# "很 好 看 很 好 看 很" is too long to count, and "film good a" lacks its start.
PHRASES = [
    "not good",
    "not good ,",
    "a a",
    "film good a",
    *("很 好 看 很 好 看 很"[:n] for n in range(3, 14, 2)),
]


def texts(lengths, seed=0):
    chance = random.Random(seed)
    return [" ".join(chance.choices(WORDS + UNKNOWN_WORDS, k=length)) for length in lengths]


@functools.cache
def _tokenizer_tables():
    return model_file.read(FIXTURE.with_name("runtime-2") / "model.safetensors").arrays["tokenizer"]


def _sum_of_pieces(word, rows):
    total, rest = 0 * rows["b"], "\2" + word[:256]
    while rest:
        longest = max((rest[:n] for n in range(17) if rest[:n] in rows), key=len, default="")
        total, rest = total + rows.get(longest, 0), rest[len(longest) or 1 :]
    return total


def _sum_of_phrases(words, rows):
    runs = (words[first : first + 6] for first in range(len(words)))
    phrases = ([" ".join(run[:n]) for n in range(2, len(run) + 1)] for run in runs)
    return sum(rows[x] for some in phrases for x in itertools.takewhile(rows.__contains__, some))


class Network:
    """A builder adds operations, and sets `encode`: from word vectors to a sentence vector."""

    def __init__(self, dims, classes=3, multi_label=False, quantized=None):
        self.random, self.quantized = np.random.default_rng(0), quantized
        bounds = np.cumsum([0, *(len(word.encode()) for word in WORDS)])
        self.arrays = {
            "tokenizer": _tokenizer_tables(),
            "vocabulary.text": np.frombuffer("".join(WORDS).encode(), np.uint8),
            "vocabulary.bounds": bounds.astype(np.uint32),
        }
        parts = ("words", "spelling", "encoder", "head", "linear", "calibration", "pieces")
        self.description = {part: [] for part in parts} | {"max_tokens": MAX_TOKENS}
        self.description |= {"labels": list(range(classes)), "multi_label": multi_label}
        self.description |= {"threshold": 0.5}
        tables = [self.add("words", "look_up", table=(len(WORDS) + 2, dim)) for dim in dims]
        self.table = np.hstack([table for (table,) in tables])
        self.spelling = self.linear = self.pieces = None

    @property
    def contents(self):
        return model_file.Contents(self.description, self.arrays)

    def add(self, part, kind, settings=None, **shapes):
        """Returns the operation's new arrays."""
        prefix = f"{part}.{len(self.description[part])}."
        self.description[part].append({"kind": kind, **(settings or {})})
        return [self._array(prefix + name, shape) for name, shape in shapes.items()]

    def add_head(self, width):
        classes = len(self.description["labels"])
        self.head = self.add("head", "affine", kernel=(width, classes), bias=(classes,))
        self.description["calibration"].append({"kind": "calibrate"})
        self.arrays["calibration.0.temperature"] = np.array(0.75, np.float32)
        self.arrays["calibration.0.mixture"] = np.array([0.5, 1.25], np.float32)
        return self

    def add_pieces(self, width):
        keys = {piece: equations.spelling_hash(piece) for piece in PIECES}
        for phrase in PHRASES:
            hashes = [equations.word_and_gram_hashes(word)[0] for word in phrase.split()]
            keys[phrase] = functools.reduce(joined, hashes)
        shapes = {"to_words": self.table.shape[1], "to_logits": len(self.description["labels"])}
        shapes = {name: (width, columns) for name, columns in shapes.items()}
        table, *matrices = self.add("pieces", "pieces", table=(len(keys), width), **shapes)
        self.arrays["pieces.0.keys"] = np.array(sorted(keys.values()), np.int32)
        self.pieces = (dict(zip(sorted(keys, key=keys.get), table, strict=True)), *matrices)
        return self

    def answer(self, text):
        words = tokenize(text, self.description["max_tokens"], 3)
        vectors = np.reshape([self._vector(word) for word in words], (-1, self.table.shape[1]))
        more_logits = 0
        if self.pieces:
            rows, to_words, to_logits = self.pieces
            of_words = np.reshape([_sum_of_pieces(x, rows) for x in words], (-1, len(to_words)))
            vectors += of_words @ to_words
            total = of_words.sum(0) + _sum_of_phrases(words, rows)
            more_logits = total / np.sqrt(total @ total + 1e-6) @ to_logits
        logits = self.encode(vectors) @ self.head[0] + self.head[1]
        if self.linear:
            table, idf, bias = self.linear
            more_logits += equations.linear_features(words, idf) @ table + bias
            logits = 0.5 * logits + 1.25 * more_logits
        odds = np.exp(logits / 0.75)
        return odds / (1 + odds if self.description["multi_label"] else odds.sum())

    def _vector(self, word):
        if word in WORDS:
            return self.table[2 + WORDS.index(word)]
        if not self.spelling:
            return self.table[1]
        (table, projection), (whole, grams) = self.spelling, equations.word_and_gram_hashes(word)
        rows = table[np.array([whole, *grams]) % len(table)]
        return self.table[1] + rows.sum(0) / np.sqrt(len(rows)) @ projection

    def _array(self, name, shape):
        spread = (np.prod(shape[:-1]) / np.prod(shape[1:-2])) ** -0.5 if "kernel" in name else 0.5
        values = self.arrays[name] = self.random.normal(0, spread, shape).astype(np.float32)
        if self.quantized and name.endswith(("table", "idf")):
            axis = 0 if name.startswith(("linear", "pieces")) else 1
            scales = np.abs(values).max(axis, keepdims=True) / np.iinfo(self.quantized).max
            self.arrays[name] = np.rint(values / scales).astype(self.quantized)
            self.arrays[f"{name}.scales"], values = scales, self.arrays[name] * scales
        return values.astype(np.float64)

    def convolution(self, depth, sizes, filters, activation):
        shapes = {f"kernel_{n}": (size, depth, filters) for n, size in enumerate(sizes)}
        settings, width = {"activation": activation}, len(sizes) * filters
        *kernels, bias = self.add("encoder", "convolution", settings, **shapes, bias=(width,))
        return kernels, bias

    def k_max(self, k_top, layer, layers):
        settings = {"k_top": k_top, "layer": layer, "total_layers": layers, "text_lengths": True}
        self.add("encoder", "k_max", settings)


def plus(dim=5, sizes=(1, 2, 3), filters=3, classes=3, **options):
    network = Network([dim], classes, **options)
    (table,) = network.add("spelling", "spell", table=(37, 3))
    network.spelling = (table, *network.add("spelling", "affine", kernel=(3, dim)))
    shapes = {"table": (101, classes), "idf": (101,), "bias": (classes,)}
    network.linear = network.add("linear", "linear_ngrams", **shapes)
    gate = network.add("encoder", "gate", kernel=(4 * dim + 2, 2 * dim), bias=(2 * dim,))
    kernels, bias = network.convolution(dim, sizes, filters, "relu")
    network.add("encoder", "max_and_mean")

    def encode(x):
        x, pairs = (
            equations.gated_context(x, *gate),
            zip(kernels, np.split(bias, len(sizes)), strict=True),
        )
        maps = [np.maximum(equations.wide_conv(x, kernel) + b, 0) for kernel, b in pairs]
        means = [each.sum(0) / max(len(x) + max(sizes) - 1, 1) for each in maps]
        return np.hstack([*(each.max(0, initial=0) for each in maps), *means])

    network.encode = encode
    return network.add_head(2 * len(bias))


def plus_pieces(width=3, **options):
    return plus(**options).add_pieces(width)


def mvcnn(dims=(3, 2), sizes=(2, 5), filters=3, layers=2, k_top=3, **options):
    network, depth, convolutions = Network(dims, **options), sum(dims), []
    for layer in range(1, layers + 1):
        convolutions.append(network.convolution(depth, sizes, filters, "tanh"))
        network.k_max(k_top, layer, layers)
        depth = len(sizes) * filters
    network.add("encoder", "flatten")
    shapes = {"kernel": (k_top * depth, 7), "bias": (7,)}
    hidden = network.add("encoder", "affine", {"activation": "tanh"}, **shapes)
    network.encode = lambda x: equations.mvcnn(x, convolutions, hidden, k_top)
    return network.add_head(7)


def dcnn(dim=6, sizes=(3, 2), filters=(2, 9), k_top=2, **options):
    network, rows, maps, blocks = Network([dim], **options), dim, 1, []
    for layer, (size, count) in enumerate(zip(sizes, filters, strict=True), 1):
        settings = {"activation": "linear", "sums_pairs": rows % 2 == 0}
        shape = (size, rows, maps, count)
        (kernel,) = network.add("encoder", "row_convolution", settings, kernel_0=shape)
        if rows % 2:
            network.add("encoder", "sum_row_pairs")
        rows, maps = (rows + 1) // 2, count
        network.k_max(k_top, layer, len(sizes))
        (bias,) = network.add("encoder", "affine", {"activation": "tanh"}, bias=(rows, maps))
        blocks.append((kernel, bias))
    network.add("encoder", "flatten")
    network.encode = lambda x: equations.dcnn(x, blocks, k_top)
    return network.add_head(k_top * rows * maps)


def bag(dim=5, channels=2, **options):
    network = Network([dim] * channels, **options)
    network.add("encoder", "sum_channels", {"channels": channels})
    network.add("encoder", "sum_over_time")
    network.add("encoder", "affine", {"activation": "sigmoid"})
    network.encode = lambda x: 1 / (1 + np.exp(-x.reshape(-1, dim).sum(0)))
    return network.add_head(dim)


# Sizes that do and do not fill the kernel's vectors and tiles.
TEXTS = [*texts([0, *range(15), 0, 23, 61, 200]), "not good , " * 20, "很好看" * 3]
NETWORKS = {
    "plus": plus,
    "plus, one of each": lambda: plus(dim=1, sizes=(2,), filters=1, classes=2),
    "plus, full panels": lambda: plus(dim=32, filters=16, classes=16),
    "plus, ragged panels": lambda: plus(dim=17, sizes=(3, 1), filters=25, classes=41),
    "plus, a long filter": lambda: plus(sizes=(1, 4), filters=9),
    "plus, quantised tags": lambda: plus(multi_label=True, quantized=np.int8),
    "plus, pieces": plus_pieces,
    "plus, quantised pieces": lambda: plus_pieces(33, classes=17, quantized=np.int8),
    "mvcnn": mvcnn,
    "mvcnn, three layers": lambda: mvcnn((17,), (4, 1, 3), 6, layers=3, quantized=np.int16),
    "mvcnn, the maximum": lambda: mvcnn(filters=17, layers=1, k_top=1),
    "mvcnn, a large k": lambda: mvcnn(layers=1, k_top=30),
    "dcnn": dcnn,
    "dcnn, odd rows": lambda: dcnn(dim=9, sizes=(1, 4, 2), filters=(17, 1, 3), k_top=4),
    "bag": bag,
}
IN_BYTES = {
    "one of each": {"dim": 1, "sizes": (2,), "filters": 1, "classes": 2},
    "the default sizes": {"dim": 64, "filters": 64, "classes": 2, "quantized": np.int8},
    "ragged spans": {"dim": 131, "sizes": (3, 1), "filters": 70, "classes": 9},
    "a long filter": {"dim": 20, "sizes": (1, 4), "filters": 9},
}
