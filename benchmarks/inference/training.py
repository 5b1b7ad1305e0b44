"""Makes each contender's files. A function returns the seconds that its training took."""

import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from sklearn.pipeline import make_pipeline

import zoo
from benchmarks.defaults import train_fasttext
from benchmarks.inference.serving import DISTILBERT, PLAIN_LENGTH
from benchmarks.plain_mvcnn import plain_mvcnn
from benchmarks.training import plain_fit, splits
from mvcnn_tf.evaluation.baseline import TfidfBaseline
from mvcnn_tf.evaluation.scores import Names, read_rows

_PLAIN_EPOCHS = 2


def _rows() -> tuple[list[str], list[Names]]:
    texts, labels = read_rows(splits("sst2").train)
    return texts, [(label,) for label in labels]


def _seconds(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def mvcnn_plus(folder: Path) -> float:
    """The shipped weights are served. A fresh model is trained as they were, for the time."""
    ready, data = zoo.build("mvcnn_plus", weights="sst2"), splits("sst2")
    ready.save(folder / "model.keras")
    for format in ("savedmodel", "onnx", "litert"):
        ready.export(folder / format, format)
        ready.export(folder / f"{format}-int8", format, quantize=True)
    return _seconds(lambda: plain_fit(zoo.build("mvcnn_plus", seed=0), data))


def _paper_model(name: str) -> Callable[[Path], float]:
    def train(folder: Path) -> float:
        model, data = zoo.build(name, seed=0), splits("sst2")
        seconds = _seconds(lambda: plain_fit(model, data))
        model.export(folder / "savedmodel")
        return seconds

    return train


def fasttext(folder: Path) -> float:
    rows, trained = _rows(), []
    seconds = _seconds(lambda: trained.append(train_fasttext(*rows)))
    trained[0].save_model(str(folder / "model.bin"))
    return seconds


def tfidf(folder: Path) -> float:
    rows = _rows()
    trained: list[Any] = []
    seconds = _seconds(lambda: trained.append(TfidfBaseline(*rows, multi_label=False)))
    # As plain scikit-learn, so that serving it does not load TensorFlow.
    pipeline = make_pipeline(trained[0].features, trained[0].models[0].densify())
    (folder / "model.pickle").write_bytes(pickle.dumps(pipeline))
    return seconds


def plain(folder: Path) -> float:
    texts, labels = _rows()
    vectorizer = keras.layers.TextVectorization(
        standardize="lower", output_sequence_length=PLAIN_LENGTH
    )
    vectorizer.adapt(np.array(texts, object), batch_size=4096)
    model = plain_mvcnn(vectorizer.vocabulary_size(), PLAIN_LENGTH, classes=2)
    model.compile("adam", "sparse_categorical_crossentropy")  # two epochs of AdaGrad learn little
    ids, targets = vectorizer(texts), np.array(labels)[:, 0] == "positive"
    seconds = _seconds(lambda: model.fit(ids, targets, 50, _PLAIN_EPOCHS, verbose=0))
    model.save_weights(folder / "model.weights.h5")
    (folder / "words.txt").write_text("\n".join(vectorizer.get_vocabulary()[2:]), "utf-8")
    return seconds


def distilbert(folder: Path) -> None:
    """Its authors trained it."""
    import torch
    import transformers
    from onnxruntime.quantization import quantize_dynamic

    tokenizer = transformers.AutoTokenizer.from_pretrained(DISTILBERT)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        DISTILBERT, attn_implementation="eager"
    )
    for part in (tokenizer, model):
        part.save_pretrained(folder / "float32")
    tokenizer.save_pretrained(folder / "int8")
    names = ["input_ids", "attention_mask"]
    example = tokenizer(["a fine film", "dull"], padding=True, return_tensors="pt")
    torch.onnx.export(
        model,
        tuple(example[name] for name in names),
        folder / "float32.onnx",
        input_names=names,
        dynamic_axes={name: {0: "batch", 1: "time"} for name in names},
        dynamo=False,
    )
    quantize_dynamic(folder / "float32.onnx", folder / "int8" / "model.onnx")


TRAINERS: dict[str, Callable[[Path], float | None]] = {
    "mvcnn_plus": mvcnn_plus,
    "mvcnn": _paper_model("mvcnn"),
    "dcnn": _paper_model("dcnn"),
    "plain": plain,
    "fasttext": fasttext,
    "tfidf": tfidf,
    "distilbert": distilbert,
}
