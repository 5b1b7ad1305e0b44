"""ONNX and LiteRT. Neither has an operator that rewrites a string, so a loader tokenizes."""

import contextlib
import json
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from mvcnn_runtime import rules
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import import_extra
from mvcnn_tf.export.quiet import quiet_tensorflow
from mvcnn_tf.models.word_tables import FoldedTables, Rows
from mvcnn_tf.text import spelling
from mvcnn_tf.text.vocabulary import RESERVED, UNKNOWN

if TYPE_CHECKING:
    from mvcnn_tf.models.network import TextNetwork

SUFFIXES = {"onnx": ".onnx", "litert": ".tflite"}
_LOADER_FILE = "mvcnn_loader.py"
_ONNX_OPSET = 18


def export_portable(
    model: "TextNetwork", path: str | os.PathLike[str], runtime: str, quantize: bool
) -> Path:
    """`path` is the model's file, or a folder for it. Its rules and the loader go beside it."""
    file = Path(path)
    if file.suffix != SUFFIXES[runtime] or file.is_dir():
        file = file / f"model{SUFFIXES[runtime]}"
    tables = FoldedTables(model, quantize, cache_scores=False)
    graph = _graph(model, tables)
    with quiet_tensorflow():
        converted = _to_onnx(graph) if runtime == "onnx" else _to_litert(graph)
    with contextlib.ExitStack() as outputs:
        names = (file.name, f"{file.name}.json", _LOADER_FILE)
        drafts = [outputs.enter_context(staged(file.with_name(name))) for name in names]
        drafts[0].write_bytes(converted)
        described = _rules(model, tables, runtime)
        drafts[1].write_text(json.dumps(described, separators=(",", ":")), "utf-8")
        shutil.copyfile(Path(__file__).with_name("loader.py"), drafts[2])
    return file


def _graph(model: "TextNetwork", tables: FoldedTables) -> Any:
    """From what `loader.Classifier.inputs` gives to probabilities."""
    names = ["word_ids", "places"]
    names += ["ngram_rows"] if tables.ngrams else []
    names += ["word_features", "character_features"] if tables.linear else []

    def answer(*values: tf.Tensor) -> dict[str, tf.Tensor]:
        given = dict(zip(names, values, strict=True))
        vectors, places = tables.vectors(given["word_ids"]), given["places"]
        if tables.ngrams:
            count = tf.reduce_sum(tf.cast(given["ngram_rows"] >= 0, tf.float32), 1, keepdims=True)
            spelled = _summed(tables.ngrams, given["ngram_rows"]) / tf.sqrt(tf.maximum(count, 1))
            vectors += spelled @ tables.ngram_kernel
        logits = model._head(model.encoder(tf.gather(vectors, places), mask=places > 0))
        sums = None
        if tables.linear:
            sums = tf.stack([_summed(tables.linear_rows, given[name]) for name in names[-2:]], 1)
        return {"probabilities": model._activate(model._from_sums(logits, sums))}

    shapes = {name: [None] if name == "word_ids" else [None, None] for name in names}
    signature = [tf.TensorSpec(shape, tf.int32, name) for name, shape in shapes.items()]
    return tf.function(answer, signature, autograph=False)


def _summed(table: Rows, rows: tf.Tensor) -> tf.Tensor:
    """The sum over each list of `rows`, which is padded with -1."""
    real = tf.expand_dims(tf.cast(rows >= 0, tf.float32), 2)
    return tf.reduce_sum(table(tf.maximum(rows, 0)) * real, 1)


def _to_onnx(graph: Any) -> bytes:
    tf2onnx = import_extra("tf2onnx", "onnx")
    converted, _ = tf2onnx.convert.from_function(graph, graph.input_signature, opset=_ONNX_OPSET)
    return converted.SerializeToString()


def _to_litert(graph: Any) -> bytes:
    function, holder = graph.get_concrete_function(), tf.Module()
    holder.read = list(function.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], holder)
    return converter.convert()


def _rules(model: "TextNetwork", tables: FoldedTables, runtime: str) -> dict[str, Any]:
    return {
        "runtime": runtime,
        "labels": model.labels,
        "threshold": model.threshold if model.multi_label else None,
        "tokenizer_version": rules.VERSION,
        "max_tokens": model.tokenizer.max_tokens,
        "max_bytes": rules.BYTES_PER_TOKEN * model.tokenizer.max_tokens,
        "escapes": rules.ESCAPES,
        "spelling": rules.SPELLING,
        "rewrites": rules.REWRITES,
        "hashing": {
            "base": spelling.BASE,
            "pair_base": spelling.PAIR_BASE,
            "prime": spelling.PRIME,
            "start": spelling.START,
            "end": spelling.END,
            "longest_word": spelling.LONGEST_WORD,
            "gram_sizes": spelling.GRAM_SIZES,
            "unspaced": (spelling.UNSPACED.start, spelling.UNSPACED.stop),
        },
        "ngram_buckets": tables.ngram_buckets if tables.ngrams else 0,
        "linear_buckets": tables.linear_buckets if tables.linear else 0,
        "unknown_id": UNKNOWN,
        "first_word_id": RESERVED,
        "spellings": rules.spellings(),
        "words": model._vocabulary.words,
    }
