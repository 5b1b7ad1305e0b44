"""Prepares the benchmarks' builders and reads their splits."""

import contextlib
import hashlib
import io
import sys

import filelock
import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils.shard_utils import ShardConfig

from mvcnn_runtime.errors import InputError
from mvcnn_tf.cache import cache_dir, writing_cache
from mvcnn_tf.datasets import builders

_BYTES_AROUND_A_TEXT = 39  # in a serialised example of Sentiment140
_ROWS_IN_A_TURN = 16  # TFDS's `interleave_block_length`
_BUILDERS = {
    "sst2": (builders.MvcnnSst, "binary"),
    "sst5": (builders.MvcnnSst, "fine"),
    "subj": (builders.MvcnnSubj, None),
    "trec": (builders.MvcnnTrec, "coarse"),
    "trec50": (builders.MvcnnTrec, "fine"),
}


def read_benchmark(name: str, sentences_only: bool, fold: int) -> list[tf.data.Dataset | None]:
    """The training, validation and test sets."""
    if name == "sentiment140":
        tweets = builders.MvcnnSentiment140()
        return [_read_unprepared(tweets, "train"), None, _read_unprepared(tweets, "test")]
    splits: tuple[str, str | None, str] = ("train", None, "test")
    if name.startswith("sst"):
        splits = ("train" if sentences_only else "phrases", "validation", "test")
    elif name == "subj":
        if fold not in range(builders.SUBJ_FOLDS):
            raise InputError(f"fold must be from 0 to {builders.SUBJ_FOLDS - 1}, got {fold}.")
        others = (f"fold{other}" for other in range(builders.SUBJ_FOLDS) if other != fold)
        splits = ("+".join(others), None, f"fold{fold}")

    kind, config = _BUILDERS[name]
    offline = tfds.download.DownloadConfig(try_download_gcs=False)
    with (
        writing_cache(cache_dir()),
        filelock.FileLock(cache_dir() / f"{kind.__name__}-{config}.lock"),  # for other workers
        contextlib.redirect_stdout(io.StringIO()),  # TFDS announces its folders there
        # Its progress bars go there, and its own switch for them would hold for the whole process.
        contextlib.redirect_stderr(sys.stderr if sys.stderr.isatty() else io.StringIO()),
    ):
        builder = kind(config=config)
        builder.download_and_prepare(download_config=offline)
    return [split and _read(builder, split) for split in splits]


def _read(builder: tfds.core.DatasetBuilder, split: str) -> tf.data.Dataset:
    config = tfds.ReadConfig(try_autocache=False)
    return builder.as_dataset(split, as_supervised=True, read_config=config)


def _read_unprepared(builder: builders.MvcnnSentiment140, split: str) -> tf.data.Dataset:
    """The rows that `_read` would give, without the minutes that TFDS takes to write them."""
    texts: list[bytes] = []
    labels: list[str] = []
    for text, label in builder.rows(split):
        texts.append(text.encode())
        labels.append(label)
    order = _prepared_order(split, len(texts), sum(map(len, texts)))
    shuffled = (tf.constant(np.array(x, object)[order], tf.string) for x in (texts, labels))
    return tf.data.Dataset.from_tensor_slices(tuple(shuffled))


def _prepared_order(split: str, count: int, text_bytes: int) -> np.ndarray:
    """TFDS's fixed shuffle, on which a seed's results depend. The file itself is sorted by label.

    TFDS sorts the rows by a hash of their numbers, cuts them into shards, and reads those in turn.
    """
    hashes = (hashlib.md5(f"{split}{n}".encode(), usedforsecurity=False) for n in range(count))
    by_hash = np.argsort(np.fromiter((md5.digest() for md5 in hashes), "S16", count))
    size = text_bytes + count * _BYTES_AROUND_A_TEXT
    shards = np.array_split(by_hash, ShardConfig.calculate_number_shards(size, count))
    turns = np.concatenate([np.arange(len(shard)) // _ROWS_IN_A_TURN for shard in shards])
    return by_hash[np.argsort(turns, kind="stable")]
