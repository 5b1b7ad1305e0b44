"""TF-IDF with a linear SVM: what a convolutional model has to beat."""

import itertools
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from mvcnn_tf.evaluation.scores import Names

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
