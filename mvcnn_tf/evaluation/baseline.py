"""TF-IDF with a linear SVM: what a convolutional model has to beat.

This file is also run as a program, on a core that training leaves idle. So it imports nothing of
this package, which would start TensorFlow.
"""

import functools
import itertools
import json
import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

Names = tuple[str, ...]

_TEXTS_AT_ONCE = 4096
_LONGEST_USUAL_WORD = 12  # a longer mean says that the script has no spaces


class TfidfBaseline:
    """On words, pairs of words and character n-grams, with each class against the rest."""

    def __init__(
        self, texts: Sequence[str], labels: Sequence[Names], multi_label: bool, cost: float = 1.0
    ) -> None:
        self.multi_label = multi_label
        sample = " ".join(texts[:: len(texts) // 1000 + 1])
        spaced = len(sample) <= _LONGEST_USUAL_WORD * len(sample.split())
        characters = TfidfVectorizer(analyzer="char", ngram_range=(1, 3), sublinear_tf=True)
        words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", sublinear_tf=True)
        within_words = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        self.features = make_union(words, within_words) if spaced else characters
        features = self.features.fit_transform(texts)
        marks = MultiLabelBinarizer(sparse_output=True)
        columns = marks.fit_transform(labels).tocsc()
        self._names = marks.classes_

        # Without their zeros, the weights of hundreds of classes fit in memory.
        self.models = []
        for column in range(1 if len(self._names) == 2 and not multi_label else len(self._names)):
            target = columns[:, column].toarray().ravel()
            model = None
            if not target.all():
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    model = LinearSVC(C=cost, random_state=0, tol=0.01).fit(features, target)
                model.sparsify()
            self.models.append(model)

    def margins(self, texts: Sequence[str]) -> np.ndarray:
        features = self.features.transform(texts)
        always = np.ones(len(texts))
        scores = [always if m is None else m.decision_function(features) for m in self.models]
        return np.stack(scores if len(scores) == len(self._names) else [scores[0], -scores[0]], 1)

    def classify(self, texts: Iterable[str]) -> list[Names]:
        rest = iter(texts)
        parts = iter(lambda: list(itertools.islice(rest, _TEXTS_AT_ONCE)), [])
        return [names for part in parts for names in self._decide(self.margins(part))]

    def _decide(self, margins: np.ndarray) -> list[Names]:
        if self.multi_label:
            return [tuple(self._names[row > 0]) for row in margins]
        return [(name,) for name in self._names[margins.argmax(1)]]


def answer_jobs(lines: IO[bytes]) -> list[list[Names]]:
    """Trains a baseline, and answers the texts of each split. Each line is a JSON value.

    The first has the training rows, and for each split its size and its rows' folds, if it is
    scored out of fold. The texts of the splits follow, one a line.
    """
    job = json.loads(lines.readline())

    def trained(rows: list[list]) -> TfidfBaseline:
        _, texts, names = zip(*rows, strict=True)
        return TfidfBaseline(texts, names, job["multi_label"])

    def out_of_fold(texts: list[str], folds: np.ndarray) -> list[Names]:
        by_fold = []
        for fold in range(folds.max() + 1):
            model = trained([row for row in job["train"] if folds[row[0]] != fold])
            by_fold.append(iter(model.classify(itertools.compress(texts, folds == fold))))
        return [next(by_fold[fold]) for fold in folds]

    on_all, answers = functools.cache(lambda: trained(job["train"])), []
    for size, folds in job["splits"]:
        texts = map(json.loads, itertools.islice(lines, size))
        if folds is None:
            answers.append(on_all().classify(texts))
        else:
            answers.append(out_of_fold(list(texts), np.array(folds)))
    return answers


if __name__ == "__main__":
    json.dump(answer_jobs(sys.stdin.buffer), sys.stdout)
