"""Loads each contender, importing only what it needs. As a script, it measures one of them."""

import json
import pickle
import re
import runpy
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Classify = Callable[[list[str]], Sequence[Any]]

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
PLAIN_LENGTH = 56  # the treebank's longest sentence

_LABELS = np.array(["negative", "positive"])
_TRANSFORMER_BATCH = 32
_SECONDS_OF_BATCHES = 4
_SINGLE_TEXTS = 400


def _saved_model(path: Path) -> Classify:
    """Through a session, as TF Serving runs it."""
    import tensorflow as tf

    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        graph = tf.compat.v1.saved_model.load(session, ["serve"], str(path))
    signature = graph.signature_def["serving_default"]
    run = session.make_callable(signature.outputs["label"].name, [signature.inputs["text"].name])
    return lambda texts: [label.decode() for label in run(np.array(texts, object))]


def _keras_model(path: Path) -> Classify:
    from mvcnn_tf import load_model

    return load_model(path).classify


def _portable(path: Path) -> Classify:
    (rules,) = path.glob("*.json")
    loader = runpy.run_path(str(path / "mvcnn_loader.py"))
    return loader["Classifier"](rules.with_suffix("")).classify


def _plain(path: Path) -> Classify:
    import keras
    import tensorflow as tf

    from benchmarks.plain_mvcnn import plain_mvcnn

    words = (path / "words.txt").read_text("utf-8").split("\n")
    vectorizer = keras.layers.TextVectorization(
        standardize="lower", output_sequence_length=PLAIN_LENGTH, vocabulary=words
    )
    model = plain_mvcnn(vectorizer.vocabulary_size(), PLAIN_LENGTH, classes=2)
    model.optimizer = None
    model.load_weights(path / "model.weights.h5")
    run = tf.function(lambda x: model(vectorizer(x)), [tf.TensorSpec([None], tf.string)])
    return lambda texts: _LABELS[run(tf.constant(texts)).numpy().argmax(1)].tolist()


def _fasttext(path: Path) -> Classify:
    """The treebank has spaces around punctuation, so lower-casing is all that is left to do."""
    import fasttext

    model = fasttext.load_model(str(path))
    return lambda texts: [
        label.removeprefix("__label__") for (label,) in model.predict([x.lower() for x in texts])[0]
    ]


def _tfidf(path: Path) -> Classify:
    is_negative = pickle.loads(path.read_bytes())
    return lambda texts: _LABELS[1 - is_negative.predict(texts)].tolist()


def _by_length(logits: Callable[[list[str]], np.ndarray]) -> Classify:
    def classify(texts: list[str]) -> list[str]:
        order, tops = np.argsort([len(text) for text in texts]), np.zeros(len(texts), int)
        for rows in np.split(order, range(_TRANSFORMER_BATCH, len(texts), _TRANSFORMER_BATCH)):
            tops[rows] = logits([texts[row] for row in rows]).argmax(1)
        return _LABELS[tops].tolist()

    return classify


def _distilbert(path: Path) -> Classify:
    import torch
    import transformers

    torch.set_grad_enabled(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(path)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(path)
    return _by_length(lambda x: model(**tokenizer(x, padding=True, return_tensors="pt"))[0].numpy())


def _distilbert_int8(path: Path) -> Classify:
    import onnxruntime
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(path / "tokenizer.json"))
    session = onnxruntime.InferenceSession(path / "model.onnx")

    def logits(texts: list[str]) -> np.ndarray:
        rows = [tokenizer.encode(text).ids for text in texts]
        width = max(map(len, rows))
        ids = np.array([row + [0] * (width - len(row)) for row in rows], np.int64)
        return session.run(None, {"input_ids": ids, "attention_mask": np.sign(ids)})[0]

    return _by_length(logits)


# Each one's files, under the folder of its trainer, and how to load them.
CONTENDERS: dict[str, tuple[str, Callable[[Path], Classify]]] = {
    "mvcnn_plus": ("mvcnn_plus/savedmodel", _saved_model),
    "fastText": ("fasttext/model.bin", _fasttext),
    "DistilBERT": ("distilbert/float32", _distilbert),
    "DistilBERT int8": ("distilbert/int8", _distilbert_int8),
    "mvcnn_plus int8": ("mvcnn_plus/savedmodel-int8", _saved_model),
    "mvcnn_plus classify": ("mvcnn_plus/model.keras", _keras_model),
    "mvcnn_plus ONNX int8": ("mvcnn_plus/onnx-int8", _portable),
    "mvcnn_plus LiteRT int8": ("mvcnn_plus/litert-int8", _portable),
    "mvcnn": ("mvcnn/savedmodel", _saved_model),
    "dcnn": ("dcnn/savedmodel", _saved_model),
    "plain Keras": ("plain", _plain),
    "TF-IDF": ("tfidf/model.pickle", _tfidf),
}


def _timed(classify: Classify, texts: list[str]) -> tuple[float, Sequence[Any]]:
    started = time.perf_counter()
    labels = classify(texts)
    return time.perf_counter() - started, labels


def peak_megabytes() -> float:
    """Of this process, on Linux. `getrusage` would include the parent's from before `exec`."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _measure(name: str, folder: Path, texts: list[str], labels: list[str]) -> dict[str, float]:
    files, load = CONTENDERS[name]
    classify = load(folder / files)
    for _ in range(3):
        classify(texts[:_TRANSFORMER_BATCH])
    passes: list[float] = []
    while sum(passes) < _SECONDS_OF_BATCHES:
        seconds, answers = _timed(classify, texts)
        passes.append(seconds)
    singles = [1000 * _timed(classify, [text])[0] for text in texts[:_SINGLE_TEXTS]]
    on_disk = [path for path in (folder / files, *(folder / files).rglob("*")) if path.is_file()]
    return {
        "accuracy": round(100 * float(np.mean(np.array(answers) == labels)), 2),
        "texts_a_second": round(len(texts) / float(np.median(passes))),
        "median_ms": round(float(np.median(singles)), 3),
        "p99_ms": round(float(np.percentile(singles, 99)), 3),
        "peak_mb": round(peak_megabytes()),
        "disk_mb": round(sum(path.stat().st_size for path in on_disk) / 1e6, 1),
    }


if __name__ == "__main__":
    print(json.dumps(_measure(sys.argv[1], Path(sys.argv[2]), *json.load(sys.stdin))))
