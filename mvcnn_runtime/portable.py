"""Runs a classifier that mvcnn-tf exported as ONNX or LiteRT.

It needs numpy, google-re2, and onnxruntime or ai-edge-litert. It needs neither TensorFlow nor
mvcnn-tf. The model's vocabulary and labels are in the `.json` file beside it.

    from mvcnn_loader import Classifier

    Classifier("model.onnx").classify(["a fine film"])

As a script, `python mvcnn_loader.py MODEL` prints a JSON line for each line of standard input.
"""

import base64
import itertools
import json
import logging
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime.abstention import Assessment, is_familiar
from mvcnn_runtime.hashing import text_features, word_hashes
from mvcnn_runtime.labels import Labels
from mvcnn_runtime.pieces import phrase_rows, piece_rows
from mvcnn_runtime.rules import notice_of_cutting
from mvcnn_runtime.tokenizer import is_cut, tokenize

logger = logging.getLogger(__name__)

_CHARACTERS_AT_ONCE = 8192
_NO_ROW = -1  # pads a list of table rows


class Classifier:
    """`labels` are in the order of `predict`'s columns."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._facts = facts = json.loads(Path(f"{path}.json").read_text("utf-8"))
        self._run = _opened(str(path), facts["runtime"])
        self._ids = {word: n for n, word in enumerate(facts["words"], facts["first_word_id"])}
        self._limit = (facts["max_tokens"], facts["tokenizer_version"])
        self._has_cut_a_text = False
        self._pieces = {key: row for row, key in enumerate(facts.get("piece_keys", ()))}
        self.labels = facts["labels"]
        self.multi_label = facts["threshold"] is not None
        self._labels = Labels(self.labels, self.multi_label)
        self._cut = facts["threshold"] if self.multi_label else 0.5
        self.abstain_below = facts.get("abstain_below")  # which an earlier export does not have
        self._familiarity = None
        if packed := facts.get("familiarity"):
            points = np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<i2")
            self._familiarity = points.reshape(2, -1)

    def classify(self, texts: Iterable[str], threshold: float | None = None) -> list[Any]:
        """Each text's most probable label; for a multi-label model, a list of labels.

        It is None where the model abstains. `threshold=0` answers every text.
        """
        return self.assess(texts).decisions(self._labels, self._cut, self.abstain_below, threshold)

    def decide(self, probabilities: np.ndarray, familiar: np.ndarray | None = None) -> list[Any]:
        """The same, from what `assess` gave. Without `familiar`, off-topic texts may pass."""
        assessment = Assessment(probabilities, familiar)
        return assessment.decisions(self._labels, self._cut, self.abstain_below)

    def predict(self, texts: Iterable[str]) -> np.ndarray:
        """Probabilities, `[texts, classes]`."""
        return self.assess(texts).probabilities

    def assess(self, texts: Iterable[str]) -> Assessment:
        """The probabilities, and for a tuned model whether each text is like its own."""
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
        if self._familiarity is None:
            return Assessment(probabilities)
        familiar = [is_familiar(self._familiarity, row) for row in rows]
        return Assessment(probabilities, np.array(familiar, bool))

    def tokenize(self, text: str) -> list[str]:
        may_be_first_cut = not self._has_cut_a_text and len(text) > self._facts["max_tokens"]
        if may_be_first_cut and is_cut(text, *self._limit):
            self._has_cut_a_text = True
            logger.warning(notice_of_cutting(*self._limit))
        return tokenize(text, *self._limit)

    def inputs(self, rows: Sequence[list[str]]) -> dict[str, np.ndarray]:
        """What the graph takes for tokenized texts."""
        words = list(dict.fromkeys(itertools.chain([""], *rows)))
        places = {word: place for place, word in enumerate(words)}
        ids = [0, *(self._ids.get(word, self._facts["unknown_id"]) for word in words[1:])]
        inputs = {
            "word_ids": np.array(ids, np.int32),
            "places": _padded([[places[word] for word in row] for row in rows], 0),
        }
        if buckets := self._facts["ngram_buckets"]:
            spelled = [
                word_hashes(word) if word and word not in self._ids else () for word in words
            ]
            inputs["ngram_rows"] = _table_rows(spelled, buckets)
        if buckets := self._facts["linear_buckets"]:
            features = (text_features(row, self._facts["tokenizer_version"]) for row in rows)
            of_words, of_characters = zip(*features, strict=True)
            inputs["word_features"] = _table_rows(of_words, buckets)
            inputs["character_features"] = _table_rows(of_characters, buckets)
        if self._pieces:
            pieces = [piece_rows(word, self._pieces) if word else [] for word in words]
            hashes = ([word_hashes(word)[0] for word in row] for row in rows)
            inputs["piece_rows"] = _padded(pieces, _NO_ROW)
            inputs["phrase_rows"] = _padded([phrase_rows(x, self._pieces) for x in hashes], _NO_ROW)
        return inputs


def _table_rows(lists: Sequence[Sequence[int]], buckets: int) -> np.ndarray:
    return _padded([[value % buckets for value in hashes] for hashes in lists], _NO_ROW)


def _padded(rows: Sequence[Sequence[int]], padding: int) -> np.ndarray:
    table = np.full((len(rows), max(1, *map(len, rows))), padding, np.int32)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return table


def _opened(path: str, runtime: str) -> Callable[[dict[str, np.ndarray]], np.ndarray]:
    if runtime == "onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        return lambda inputs: session.run(None, inputs)[0]
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(path).get_signature_runner()
    return lambda inputs: runner(**inputs)["probabilities"]


def _main(path: str) -> None:
    classifier = Classifier(path)
    for line in sys.stdin.buffer:
        row, familiar = classifier.assess([line.decode(errors="replace")])
        (decision,) = classifier.decide(row, familiar)
        answer = {"label": classifier.labels[row.argmax()], "probability": float(row.max())}
        if classifier.abstain_below is not None:
            best = answer["label"]
            answer |= {"label": None if decision is None else best, "best_label": best}
        if classifier.multi_label:
            answer["labels"] = decision
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _main(sys.argv[1])
