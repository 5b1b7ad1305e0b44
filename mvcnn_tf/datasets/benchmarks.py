"""Prepares the benchmarks' builders and reads their splits."""

import contextlib
import io
import sys

import filelock
import tensorflow as tf
import tensorflow_datasets as tfds

from mvcnn_runtime.errors import InputError
from mvcnn_tf.cache import cache_dir, writing_cache
from mvcnn_tf.datasets import builders

_ROWS_WORTH_CACHING = 200_000
_BUILDERS = {
    "sst2": (builders.MvcnnSst, "binary"),
    "sst5": (builders.MvcnnSst, "fine"),
    "subj": (builders.MvcnnSubj, None),
    "sentiment140": (builders.MvcnnSentiment140, None),
    "trec": (builders.MvcnnTrec, "coarse"),
    "trec50": (builders.MvcnnTrec, "fine"),
}


def read_benchmark(name: str, sentences_only: bool, fold: int) -> list[tf.data.Dataset | None]:
    """The training, validation and test sets."""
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
    rows = builder.as_dataset(split, as_supervised=True, read_config=config)
    if len(rows) < _ROWS_WORTH_CACHING:
        return rows
    # Parsing costs most of a pass, and a run makes several. Batched, the cache is compact.
    return (
        rows.batch(4096).cache().unbatch().apply(tf.data.experimental.assert_cardinality(len(rows)))
    )
