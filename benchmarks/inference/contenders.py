"""Loads each contender, importing only what it needs."""

import functools
import os
import pickle
import runpy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Classify = Callable[[list[str]], Sequence[Any]]
Rows = Callable[[list[str]], np.ndarray]  # a row of numbers for each text

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PLAIN_LENGTH = 56  # the treebank's longest sentence
MAX_SIZES = ("2MB", "500KB")

_LABELS = np.array(["negative", "positive"])
_TRANSFORMER_BATCH = 32
_QUANTIZED = "mvcnn_plus/exports/runtime-int8"


def _runtime(path: Path, threads: int = 2, instructions: str = "") -> Classify:
    import mvcnn_runtime

    os.environ["MVCNN_INSTRUCTIONS"] = instructions
    return mvcnn_runtime.load(path, threads).classify


_on_one_thread = functools.partial(_runtime, threads=1)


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


def _by_length(function: Rows) -> Rows:
    def in_batches(texts: list[str]) -> np.ndarray:
        order = np.argsort([len(text) for text in texts])
        batches = np.split(order, range(_TRANSFORMER_BATCH, len(texts), _TRANSFORMER_BATCH))
        results = [function([texts[row] for row in rows]) for rows in batches]
        return np.concatenate(results)[np.argsort(order)]

    return in_batches


def _most_probable(logits: Rows) -> Classify:
    return lambda texts: _LABELS[_by_length(logits)(texts).argmax(1)].tolist()


def static_vectors(path: Path) -> Rows:
    from model2vec import StaticModel

    return StaticModel.from_pretrained(path).encode


def encoder_vectors(path: Path) -> Rows:
    """The mean of the tokens' vectors, at length 1, as the encoder's card says."""
    import torch
    import transformers

    torch.set_grad_enabled(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(path)
    model = transformers.AutoModel.from_pretrained(path)

    def vectors(texts: list[str]) -> np.ndarray:
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        sums = (model(**batch)[0] * batch["attention_mask"][..., None]).sum(1)
        return torch.nn.functional.normalize(sums).numpy()

    return _by_length(vectors)


def _regression(vectors_from: Callable[[Path], Rows], path: Path) -> Classify:
    """In NumPy, since scikit-learn's checks would take longer than the product."""
    vectors, weights = vectors_from(path), np.load(path / "regression.npy")
    return lambda texts: _LABELS[1 * (vectors(texts) @ weights[:-1] + weights[-1] > 0)].tolist()


def _distilbert(path: Path) -> Classify:
    import torch
    import transformers

    torch.set_grad_enabled(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(path)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(path)
    return _most_probable(
        lambda x: model(**tokenizer(x, padding=True, return_tensors="pt"))[0].numpy()
    )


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

    return _most_probable(logits)


# Each one's files, under the folder of its trainer, and how to load them.
CONTENDERS: dict[str, tuple[str, Callable[[Path], Classify]]] = {
    "fastText": ("fasttext/model.bin", _fasttext),
    "fastText quantised": ("fasttext/model.ftz", _fasttext),
    "mvcnn_plus": ("mvcnn_plus/exports/model.safetensors", _runtime),
    "mvcnn_plus int8": (_QUANTIZED, _runtime),
    "mvcnn_plus int8 one thread": (_QUANTIZED, _on_one_thread),
    "mvcnn_plus int8 one thread AVX2": (
        _QUANTIZED,
        functools.partial(_on_one_thread, instructions="avx2"),
    ),
    **{f"mvcnn_plus {size}": (f"mvcnn_plus/exports/{size}", _on_one_thread) for size in MAX_SIZES},
    "mvcnn_plus SavedModel": ("mvcnn_plus/exports/savedmodel", _saved_model),
    "mvcnn_plus SavedModel int8": ("mvcnn_plus/exports/savedmodel-int8", _saved_model),
    "mvcnn_plus Keras": ("mvcnn_plus/exports/model.keras", _keras_model),
    "mvcnn_plus ONNX int8": ("mvcnn_plus/exports/onnx-int8", _portable),
    "mvcnn_plus LiteRT int8": ("mvcnn_plus/exports/litert-int8", _portable),
    "mvcnn": ("mvcnn/exports/model.safetensors", _runtime),
    "mvcnn SavedModel": ("mvcnn/exports/savedmodel", _saved_model),
    "dcnn": ("dcnn/exports/model.safetensors", _runtime),
    "dcnn SavedModel": ("dcnn/exports/savedmodel", _saved_model),
    "plain Keras": ("plain/model", _plain),
    "TF-IDF": ("tfidf/model.pickle", _tfidf),
    "model2vec": ("model2vec/model", functools.partial(_regression, static_vectors)),
    "MiniLM encoder": ("encoder/model", functools.partial(_regression, encoder_vectors)),
    "DistilBERT": ("distilbert/float32", _distilbert),
    "DistilBERT int8": ("distilbert/int8", _distilbert_int8),
}
