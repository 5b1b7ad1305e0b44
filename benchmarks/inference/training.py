"""Makes each contender's files. A function returns the CPU seconds that its training took."""

import json
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import zoo
from benchmarks.defaults import train_fasttext
from benchmarks.inference import contenders
from benchmarks.inference.contenders import DISTILBERT, ENCODER, PLAIN_LENGTH
from benchmarks.plain_mvcnn import plain_mvcnn
from benchmarks.training import plain_fit, splits
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.scoring.marks import Names
from mvcnn_tf import load_model
from mvcnn_tf.evaluation.baseline import TfidfBaseline
from mvcnn_tf.evaluation.scores import read_rows

OURS = ("mvcnn_plus", "mvcnn", "dcnn")

_PLAIN_EPOCHS = 2
_FASTTEXT_ROWS = 29_000  # which take about 2 MB, quantised


def _rows(sentences_only: bool = False) -> tuple[list[str], list[Names]]:
    texts, labels = read_rows(splits("sst2", sentences_only).train)
    return texts, [(label,) for label in labels]


def _seconds(job: Callable[[], object]) -> float:
    started = time.process_time()
    job()
    return time.process_time() - started


def _ours(name: str) -> Callable[[Path], float]:
    def train(folder: Path) -> float:
        weights = None if name == "dcnn" else "default"  # as the DCNN's paper does on SST
        model, data = zoo.build(name, weights=weights, seed=0), splits("sst2")
        seconds = _seconds(lambda: plain_fit(model, data))
        model.save(folder / "model.keras")
        return seconds

    return train


def export(name: str, folder: Path) -> None:
    """`mvcnn_plus` is served with its shipped weights. It was trained only for the time."""
    is_shipped = name == "mvcnn_plus"
    model = zoo.build(name, weights="sst2") if is_shipped else load_model(folder / "model.keras")
    with staged(folder / "exports") as exports:
        model.save(exports / "model.keras")
        model.export(exports, "runtime")
        model.export(exports / "savedmodel")
        for format in ("runtime", "savedmodel", "onnx", "litert") if is_shipped else ():
            model.export(exports / f"{format}-int8", format, quantize=True)
        for size in contenders.MAX_SIZES if is_shipped else ():
            model.export(exports / size, "runtime", max_size=size, texts=_rows(True)[0])


def _fit_regression(vectors: contenders.Rows, folder: Path, sentences_only: bool = False) -> float:
    (texts, labels), model = _rows(sentences_only), LogisticRegression(C=10, max_iter=1000)
    seconds = _seconds(lambda: model.fit(vectors(texts), np.ravel(labels) == "positive"))
    np.save(folder / "regression.npy", np.append(model.coef_, model.intercept_).astype(np.float32))
    return seconds


def model2vec(folder: Path) -> float:
    """Static vectors, distilled from the encoder with the library's defaults."""
    from model2vec.distill import distill

    distill(ENCODER).save_pretrained(folder / "model")
    return _fit_regression(contenders.static_vectors(folder / "model"), folder / "model")


def encoder(folder: Path) -> float:
    """Frozen, and on whole sentences only: they are a tenth of the phrases."""
    import transformers

    for kind in (transformers.AutoTokenizer, transformers.AutoModel):
        kind.from_pretrained(ENCODER).save_pretrained(folder / "model")
    vectors = contenders.encoder_vectors(folder / "model")
    return _fit_regression(vectors, folder / "model", sentences_only=True)


def fasttext(folder: Path) -> float:
    rows, trained = _rows(), []
    seconds = _seconds(lambda: trained.append(train_fasttext(*rows)))
    trained[0].save_model(str(folder / "model.bin"))
    trained[0].quantize(cutoff=_FASTTEXT_ROWS, qnorm=True)
    trained[0].save_model(str(folder / "model.ftz"))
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
    (folder / "model").mkdir(exist_ok=True)
    model.save_weights(folder / "model" / "model.weights.h5")
    (folder / "model" / "words.txt").write_text("\n".join(vectorizer.get_vocabulary()[2:]), "utf-8")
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
    **{name: _ours(name) for name in OURS},
    "plain": plain,
    "fasttext": fasttext,
    "tfidf": tfidf,
    "model2vec": model2vec,
    "encoder": encoder,
    "distilbert": distilbert,
}


def prepare(folder: Path, trainers: list[str]) -> None:
    """Makes the texts and the trainers' models if `folder` lacks them, and exports ours."""
    if not (folder / "texts.json").exists():
        test, labels = read_rows(splits("sst2").test)
        texts = {"test": test, "labels": labels, "others": _rows(sentences_only=True)[0]}
        with staged(folder / "texts.json") as draft:
            draft.write_text(json.dumps(texts))
    for trainer in trainers:
        if not (kept := folder / f"{trainer}.json").exists():
            (folder / trainer).mkdir(exist_ok=True)
            seconds = TRAINERS[trainer](folder / trainer)
            kept.write_text(json.dumps(seconds and round(seconds)))
        if trainer in OURS:
            export(trainer, folder / trainer)


if __name__ == "__main__":
    prepare(Path(sys.argv[1]), sys.argv[2:])
