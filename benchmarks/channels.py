"""Mutual learning on real channels, and the memory that a file of 2 million vectors takes."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.records import RESULTS, record
from benchmarks.settings import SHIPPED_CHANNELS
from benchmarks.unlabelled import texts_of
from mvcnn_tf.channels import Channel, coverage, fill_missing
from mvcnn_tf.channels.loading import EXTRA_WORDS, ChannelSet

_HELD_OUT = 1000
_FILE_ROWS, _FILE_WIDTH = 2_000_000, 300


def _large_file() -> None:
    """First, so that the process's peak memory is this job's, imports included."""
    random = np.random.default_rng(0)
    rows = [" ".join(f"{x:.4f}" for x in random.normal(size=_FILE_WIDTH)) for _ in range(997)]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "vectors.vec")
        with path.open("w") as file:
            file.writelines(f"w{n} {rows[n % len(rows)]}\n" for n in range(_FILE_ROWS))
        started = time.perf_counter()
        channels = ChannelSet([Channel(path)], _FILE_WIDTH, True, EXTRA_WORDS)
        words, _ = channels.load([f"w{n}" for n in range(0, _FILE_ROWS, 100)], list, seed=0)
        row = {
            "file_gb": round(path.stat().st_size / 1e9, 2),
            "rows_kept": len(words),
            "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
            "seconds": round(time.perf_counter() - started),
        }
    record("large_file", row)


def _mutual_learning() -> None:
    """Hides words from one channel at a time, and predicts them from the others."""
    channels = ChannelSet([Channel(source) for source in SHIPPED_CHANNELS], 50, False, EXTRA_WORDS)
    _, tables = channels.load([], list, seed=0)
    treebank = coverage(texts_of("sst2", "train", sentences_only=True), SHIPPED_CHANNELS)
    for number, name in enumerate(SHIPPED_CHANNELS):
        known = np.flatnonzero(~np.isnan(tables[number][:, 0]))
        held = np.random.default_rng(0).choice(known, _HELD_OUT, replace=False)
        truth, hidden = tables[number][held], tables[number].copy()
        hidden[held] = np.nan
        mean = np.nanmean(hidden, 0)
        guess = fill_missing([*tables[:number], hidden, *tables[number + 1 :]])[number][held]
        guess = np.where(np.isnan(guess), mean, guess)
        error = np.square(guess - truth).sum() / np.square(mean - truth).sum()
        nearest = (_unit(guess) @ _unit(truth).T).argmax(1)
        row = {
            "channel": name,
            "sst2_words_lacked": f"{treebank.unknown[name] / treebank.vocabulary:.2f}",
            "explained_by_the_others": f"{_explained(tables, number):.2f}",
            "error_to_mean_vectors": f"{error:.2f}",
            "nearest_is_the_word": f"{(nearest == np.arange(_HELD_OUT)).mean():.2f}",
        }
        record("mutual_learning", row)


def _explained(tables: list[np.ndarray], number: int) -> float:
    """The share of a channel's variance that one linear map of all the others gives."""
    in_all = ~np.isnan(np.hstack(tables)).any(1)
    others = [table[in_all] - table[in_all].mean(0) for table in tables]
    target, inputs = others.pop(number), np.hstack(others)
    errors = target - inputs @ np.linalg.lstsq(inputs, target)[0]
    return float(1 - errors.var() / target.var())


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main() -> None:
    jobs = {"large_file": _large_file, "mutual_learning": _mutual_learning}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=list(jobs), choices=jobs)
    chosen = parser.parse_args().tables
    for table, job in jobs.items():
        if table in chosen:
            (RESULTS / f"{table}.csv").unlink(missing_ok=True)
            job()


if __name__ == "__main__":
    main()
