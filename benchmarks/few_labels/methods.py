"""Our model in its three ways, the last release, and the peers."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarks.few_labels.sets import Task
from mvcnn_runtime.labels import Labels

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
    """A frozen sentence encoder under logistic regression, or with no labels the nearest name."""
    started, encode = time.process_time(), _encoder(english).encode
    if not task.texts:
        from mvcnn_tf.training.class_names import name_texts

        names = encode(name_texts(Labels(task.classes), {}))
        return [task.classes[n] for n in (encode(task.questions) @ names.T).argmax(1)], 0.0
    model = LogisticRegression(C=10, max_iter=1000).fit(encode(task.texts), task.labels)
    seconds = time.process_time() - started
    return model.predict(encode(task.questions)).tolist(), seconds


def tuned_encoder(task: Task, english: bool) -> Result:
    """The same encoder, fine-tuned for three epochs."""
    from mvcnn_tf.training.teaching.fine_tuning import Labelled

    started = time.process_time()
    marks = (np.array(task.labels)[:, None] == task.classes).astype(np.float32)
    examples = Labelled(task.texts, marks, np.ones(len(marks)), False, epochs=3, batch_size=32)
    logits = _encoder(english).tuned_logits(examples, task.questions)
    return [task.classes[n] for n in logits.argmax(1)], time.process_time() - started


def setfit(task: Task, english: bool) -> Result:
    """SetFit on the same encoder, with its paper's 20 pairs of each kind for a text."""
    import datasets
    import setfit

    started = time.process_time()
    model = setfit.SetFitModel.from_pretrained(f"sentence-transformers/{_ENCODERS[english]}")
    rows = datasets.Dataset.from_dict({"text": task.texts, "label": task.labels})
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
        settings = setfit.TrainingArguments(folder, num_iterations=20, seed=task.seed, **quiet)
        setfit.Trainer(model=model, args=settings, train_dataset=rows).train()
    seconds = time.process_time() - started
    return list(map(str, model.predict(task.questions))), seconds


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
