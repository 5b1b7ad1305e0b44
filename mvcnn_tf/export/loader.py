"""Runs a classifier that mvcnn-tf exported as ONNX or LiteRT.

It needs numpy, google-re2, and onnxruntime or ai-edge-litert. It needs neither TensorFlow nor
mvcnn-tf. The model's vocabulary and rules are in the `.json` file beside it.

    from mvcnn_loader import Classifier

    Classifier("model.onnx").classify(["a fine film"])

As a script, `python mvcnn_loader.py MODEL` prints a JSON line for each line of standard input.
"""

import functools
import itertools
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import re2

_CHARACTERS_AT_ONCE = 8192
_REMEMBERED_WORDS = 50_000
_NONE = -1  # pads a list of table rows


class Classifier:
    """`labels` are in the order of `predict`'s columns."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._rules = rules = json.loads(Path(f"{path}.json").read_text("utf-8"))
        self._run = _runtime(str(path), rules["runtime"])
        self.labels = rules["labels"]
        self._ids = {word: n for n, word in enumerate(rules["words"], rules["first_word_id"])}
        spelling = (re2.compile(rules["spelling"]), self._respelled)
        self._steps = [*_compiled(rules["escapes"]), spelling, *_compiled(rules["rewrites"])]
        self._split = functools.lru_cache(_REMEMBERED_WORDS)(self._by_the_rules)
        self._hashes = functools.lru_cache(_REMEMBERED_WORDS)(self._word_and_gram_hashes)

    def classify(self, texts: Iterable[str]) -> list[Any]:
        """Each text's most probable label; for a multi-label model, a list of labels."""
        return [self._decide(row) for row in self.predict(texts)]

    def predict(self, texts: Iterable[str]) -> np.ndarray:
        """Probabilities, `[texts, classes]`."""
        if isinstance(texts, str):
            raise TypeError("Expected a list of texts, got one string.")
        rows = [self.tokenize(text) for text in texts]
        sizes = [sum(map(len, row)) + len(row) + 1 for row in rows]
        order = sorted(range(len(rows)), key=sizes.__getitem__)
        probabilities = np.zeros((len(rows), len(self.labels)), np.float32)
        while order:  # in groups of like length
            count = max(_CHARACTERS_AT_ONCE // sizes[order[-1]], 1)
            group, order[-count:] = order[-count:], []
            probabilities[group] = self._run(self.inputs([rows[number] for number in group]))
        return probabilities

    def tokenize(self, text: str) -> list[str]:
        most = self._rules["max_bytes"]
        text = re.sub("[\x00-\x1f\ud800-\udfff]", " ", text[:most])
        runs = text.encode()[:most].decode(errors="ignore").lower().split(" ")
        return [token for run in runs for token in self._split(run)][: self._rules["max_tokens"]]

    def inputs(self, rows: Sequence[list[str]]) -> dict[str, np.ndarray]:
        """What the graph takes for tokenized texts."""
        words = list(dict.fromkeys(itertools.chain([""], *rows)))
        places = {word: place for place, word in enumerate(words)}
        ids = [0, *(self._ids.get(word, self._rules["unknown_id"]) for word in words[1:])]
        inputs = {
            "word_ids": np.array(ids, np.int32),
            "places": _padded([[places[word] for word in row] for row in rows], 0),
        }
        if buckets := self._rules["ngram_buckets"]:
            spelled = (self._hashes(w) if w and w not in self._ids else () for w in words)
            inputs["ngram_rows"] = _padded([[h % buckets for h in row] for row in spelled], _NONE)
        if buckets := self._rules["linear_buckets"]:
            names = ("word_features", "character_features")
            for name, group in zip(
                names, zip(*map(self._features, rows), strict=True), strict=True
            ):
                inputs[name] = _padded([[h % buckets for h in row] for row in group], _NONE)
        return inputs

    def _decide(self, row: np.ndarray) -> Any:
        if self._rules["threshold"] is None:
            return self.labels[row.argmax()]
        least = np.float32(self._rules["threshold"])
        return [self.labels[n] for n in np.argsort(-row, kind="stable") if row[n] >= least]

    def _by_the_rules(self, run: str) -> list[str]:
        for pattern, replacement in self._steps:
            run = pattern.sub(replacement, run)
        return [token for token in run.split(" ") if token]

    def _respelled(self, match: Any) -> str:
        return self._rules["spellings"].get(match[0], match[0])

    def _word_and_gram_hashes(self, word: str) -> list[int]:
        rules = self._rules["hashing"]
        codes = [ord(c) for c in rules["start"] + word[: rules["longest_word"]] + rules["end"]]
        sizes = rules["gram_sizes"] if len(word) > 1 else []
        runs = [codes[n : n + size] for size in sizes for n in range(len(codes) - size + 1)]
        base, prime = rules["base"], rules["prime"]
        return [functools.reduce(lambda h, c: (h * base + c) % prime, r) for r in [codes, *runs]]

    def _features(self, words: list[str]) -> tuple[list[int], list[int]]:
        """The hashes of a text's words, pairs and triples, and those of its character n-grams."""
        rules = self._rules["hashing"]

        def joined(first: int, second: int) -> int:
            return (first * rules["pair_base"] + second + 1) % rules["prime"]

        line = [0, *(self._hashes(word)[0] for word in words), 0] if words else []
        pairs = list(itertools.starmap(joined, itertools.pairwise(line)))
        unspaced = [len(word) == 1 and ord(word) in range(*rules["unspaced"]) for word in words]
        starts = (n for n in range(len(words) - 2) if all(unspaced[n : n + 3]))
        triples = [joined(pairs[n + 1], line[n + 3]) for n in starts]
        distinct = [self._hashes(word) for word in dict.fromkeys(words)]
        of_words = [*{*pairs, *triples}, *(hashes[0] for hashes in distinct)]
        return of_words, [gram for hashes in distinct for gram in hashes[1:]]


def _compiled(rewrites: list[list[str]]) -> list[tuple[Any, Any]]:
    # RE2 writes the whole match as \0, which in Python is a NUL.
    return [(re2.compile(pattern), new.replace(r"\0", r"\g<0>")) for pattern, new in rewrites]


def _padded(rows: Sequence[Sequence[int]], padding: int) -> np.ndarray:
    table = np.full((len(rows), max(1, *map(len, rows))), padding, np.int32)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return table


def _runtime(path: str, name: str) -> Callable[[dict[str, np.ndarray]], np.ndarray]:
    if name == "onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        return lambda inputs: session.run(None, inputs)[0]
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(path).get_signature_runner()
    return lambda inputs: runner(**inputs)["probabilities"]


def _main(path: str) -> None:
    classifier = Classifier(path)
    for line in sys.stdin.buffer:
        (row,) = classifier.predict([line.decode(errors="replace")])
        answer = {"label": classifier.labels[row.argmax()], "probability": float(row.max())}
        if classifier._rules["threshold"] is not None:
            answer["labels"] = classifier._decide(row)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _main(sys.argv[1])
