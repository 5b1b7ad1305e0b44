"""ONNX and LiteRT. Neither has an operator that rewrites a string, so a loader tokenizes."""

import base64
import contextlib
import functools
import json
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from mvcnn_runtime import hashing, normalization, rules
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import import_extra
from mvcnn_runtime.portable_files import LOADER_FILE, checked_model_file
from mvcnn_tf.export.loader_source import loader_source
from mvcnn_tf.export.notice import notice_for
from mvcnn_tf.export.quiet import quiet_tensorflow
from mvcnn_tf.network import Folded, lookups, precomputed
from mvcnn_tf.network.padded import encode_padded
from mvcnn_tf.network.predictor import as_probabilities, head_logits
from mvcnn_tf.quantization import row_count, take_rows
from mvcnn_tf.text.piece_vectors import of_length_one
from mvcnn_tf.text.vocabulary import RESERVED, UNKNOWN

_FEATURE_GROUPS = ("word_features", "character_features")
_ONNX_OPSET = 18


def export_portable(
    folded: Folded, path: str | os.PathLike[str], quantize: bool, runtime: str
) -> Path:
    """`path` is the model's file, or a folder for it. Its rules and the loader go beside it."""
    file = checked_model_file(path, runtime)
    folded = precomputed(folded, quantize, most_word_scores=0)
    graph = _graph(folded)
    with quiet_tensorflow():
        converted = _to_onnx(graph) if runtime == "onnx" else _to_litert(graph)
    with contextlib.ExitStack() as outputs:
        names = (file.name, f"{file.name}.json", LOADER_FILE)
        drafts = [outputs.enter_context(staged(file.with_name(name))) for name in names]
        drafts[0].write_bytes(converted)
        drafts[1].write_text(json.dumps(_facts(folded, runtime), separators=(",", ":")), "utf-8")
        drafts[2].write_text(loader_source(), "utf-8")
    return file


def _graph(folded: Folded) -> Any:
    """From what the loader's `Classifier.inputs` gives to probabilities."""
    names = ["word_ids", "places"]
    names += ["ngram_rows"] if folded.spelling else []
    names += _FEATURE_GROUPS if folded.linear else ()
    names += ["piece_rows", "phrase_rows"] if folded.pieces else []

    def answer(*values: tf.Tensor) -> dict[str, tf.Tensor]:
        given = dict(zip(names, values, strict=True))
        vectors = lookups.word_vectors(folded, given["word_ids"])
        vectors *= tf.expand_dims(tf.cast(given["word_ids"] > 0, tf.float32), 1)
        if folded.spelling:
            vectors += _spelled(folded, given["ngram_rows"])
        of_pieces = None
        if folded.pieces:
            take = functools.partial(take_rows, folded.pieces.arrays["table"])
            of_words = _summed(take, given["piece_rows"])
            vectors += tf.matmul(of_words, folded.pieces.arrays["to_words"])
            of_tokens = tf.reduce_sum(tf.gather(of_words, given["places"]), 1)
            of_pieces = of_length_one(of_tokens + _summed(take, given["phrase_rows"]))
        sentences = encode_padded(folded.encoder, vectors, given["places"], portable=True)
        sums = None
        if folded.linear:
            rows = functools.partial(lookups.linear_rows, folded.linear)
            sums = tf.stack([_summed(rows, given[name]) for name in _FEATURE_GROUPS], 1)
        logits = head_logits(folded, sentences, sums, of_pieces)
        return {"probabilities": as_probabilities(folded, logits)}

    shapes = {name: [None] if name == "word_ids" else [None, None] for name in names}
    signature = [tf.TensorSpec(shape, tf.int32, name) for name, shape in shapes.items()]
    return tf.function(answer, signature, autograph=False)


def _spelled(folded: Folded, ngram_rows: tf.Tensor) -> tf.Tensor:
    spell, *rest = folded.spelling
    sums = _summed(functools.partial(take_rows, spell.arrays["table"]), ngram_rows)
    count = tf.reduce_sum(tf.cast(ngram_rows >= 0, tf.float32), 1, keepdims=True)
    return lookups.run_affine(rest, sums / tf.sqrt(tf.maximum(count, 1)))


def _summed(take: Callable[[tf.Tensor], tf.Tensor], rows: tf.Tensor) -> tf.Tensor:
    """The sum over each list of `rows`, which is padded with -1."""
    real = tf.expand_dims(tf.cast(rows >= 0, tf.float32), 2)
    return tf.reduce_sum(take(tf.maximum(rows, 0)) * real, 1)


def _to_onnx(graph: Any) -> bytes:
    tf2onnx = import_extra("tf2onnx", "onnx")
    converted, _ = tf2onnx.convert.from_function(graph, graph.input_signature, opset=_ONNX_OPSET)
    return converted.SerializeToString()


def _to_litert(graph: Any) -> bytes:
    function, holder = graph.get_concrete_function(), tf.Module()
    holder.read = list(function.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], holder)
    return converter.convert()


def _packed(points: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(points.astype("<i2").tobytes())).decode()


def _facts(folded: Folded, runtime: str) -> dict[str, Any]:
    """The loader has its own copy of the rules and the hash. They are here for other languages."""
    tokenizer = folded.tokenizer
    chosen = rules.rules_of(tokenizer.version)
    below, familiarity = folded.abstention or (None, None)
    return {
        "runtime": runtime,
        "notice": notice_for(folded),
        "labels": folded.labels.values,
        "threshold": folded.threshold if folded.labels.multi else None,
        "abstain_below": below,
        "familiarity": None if familiarity is None else _packed(familiarity),
        "tokenizer_version": tokenizer.version,
        "max_tokens": tokenizer.max_tokens,
        "read_bytes": tokenizer.max_bytes,
        "folds": normalization.folds() if chosen.normalizes else None,
        "max_bytes": chosen.kept_bytes * tokenizer.max_tokens,
        "keeps_end": chosen.keeps_end,
        "escapes": rules.ESCAPES,
        "spelling": chosen.spelling,
        "rewrites": chosen.rewrites,
        "hashing": {
            "base": hashing.BASE,
            "pair_base": hashing.PAIR_BASE,
            "prime": hashing.PRIME,
            "start": hashing.START,
            "end": hashing.END,
            "longest_word": hashing.LONGEST_WORD,
            "gram_sizes": hashing.GRAM_SIZES,
            "unspaced": (hashing.UNSPACED.start, hashing.UNSPACED.stop),
            "clustered": [(r.start, r.stop) for r in hashing.CLUSTERED if chosen.clusters],
        },
        "ngram_buckets": row_count(folded.spelling[0].arrays["table"]) if folded.spelling else 0,
        "linear_buckets": row_count(folded.linear.arrays["table"]) if folded.linear else 0,
        "unknown_id": UNKNOWN,
        "first_word_id": RESERVED,
        "spellings": chosen.spellings(),
        "words": folded.vocabulary.words,
        "piece_keys": folded.pieces.arrays["keys"].numpy().tolist() if folded.pieces else [],
    }
