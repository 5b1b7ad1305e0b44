"""Our model in its three ways, the last release, and the peers."""

import functools
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarks.few_labels.sets import Task

Result = tuple[list[str], float]  # the answers, and the seconds of CPU that training took

_WORKER = Path(__file__).with_name("worker.py")
_ENCODERS = {True: "all-MiniLM-L6-v2", False: "paraphrase-multilingual-MiniLM-L12-v2"}
_LONGEST_USUAL_WORD = 12  # a longer mean says that the script has no spaces


def zoo_model(task: Task, checkout: Path = _WORKER.parents[2], **options: Any) -> Result:
    """`options` are for `fit`."""
    worker = _worker(checkout)
    assert worker.stdout is not None
    print(json.dumps(vars(task) | {"options": options}), file=worker.stdin, flush=True)
    answers, seconds = json.loads(worker.stdout.readline())
    return answers, seconds


def tfidf(task: Task) -> Result:
    """Word and character n-grams under a linear SVM."""
    started, sample = time.process_time(), " ".join(task.texts)
    spaced = len(sample) <= _LONGEST_USUAL_WORD * len(sample.split())
    vectorizer = functools.partial(TfidfVectorizer, sublinear_tf=True)
    features = make_union(
        vectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]"),
        vectorizer(analyzer="char_wb", ngram_range=(2, 5) if spaced else (1, 3)),
    )
    model = make_pipeline(features, LinearSVC(random_state=0)).fit(task.texts, task.labels)
    seconds = time.process_time() - started
    return model.predict(task.questions).tolist(), seconds


def encoder(task: Task, english: bool) -> Result:
    """A frozen sentence encoder under logistic regression."""
    started, encode = time.process_time(), _encoder(english).encode
    model = LogisticRegression(C=10, max_iter=1000).fit(encode(task.texts), task.labels)
    seconds = time.process_time() - started
    return model.predict(encode(task.questions)).tolist(), seconds


@functools.cache
def _encoder(english: bool) -> Any:
    from mvcnn_tf.training.teaching.sentence_encoder import SentenceEncoder  # slow to import

    return SentenceEncoder(f"sentence-transformers/{_ENCODERS[english]}", verbose=False)


@functools.cache
def _worker(checkout: Path) -> subprocess.Popen[str]:
    """It ends when this process does, and closes its input."""
    return subprocess.Popen(
        [sys.executable, "-P", _WORKER],
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
