"""What `--max-size` costs on the practice sets, beside fastText's autotuned, quantised model.

Each set's model is trained once, with all its labels, and kept in the folder. Rows that
`results/sizes.csv` already has are not measured again. On a busy machine fastText's
autotune may never stop, and the script then has to be started again.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import zoo
from benchmarks.defaults import fasttext_lines, tokenized
from benchmarks.few_labels import sets
from benchmarks.records import is_recorded, percent, record
from mvcnn_runtime import Model, model_file
from mvcnn_tf import load_model
from mvcnn_tf.export.runtime import runtime_contents
from mvcnn_tf.shrinking import Shrinker

SIZES = (2_000_000, 500_000)

_SHARE_FOR_AUTOTUNE = 0.1
# These are fixed so that trials are short. A larger table would not survive quantising, and
# fastText divides by zero if its buckets are fixed and its pairs of words are not.
_FASTTEXT_SHAPE = {"dim": 50, "bucket": 200_000, "wordNgrams": 2, "epoch": 25}

Result = tuple[int | str, int, list[Any]]  # the limit, the file's bytes, and the test's answers


def _ours(name: str, folder: Path, is_guided: bool) -> Iterator[Result]:
    (texts, labels), questions = sets.read(name, "train"), sets.read(name, "test")[0]
    if not (file := folder / name / "model.keras").exists():
        model = zoo.build("mvcnn_plus", seed=0)
        model.fit(texts, labels, verbose=0)
        model.save(file)
    full = runtime_contents(load_model(file).folded(), file)
    shrinker = Shrinker(full, texts if is_guided else ())
    for limit in ("", *SIZES):
        contents = shrinker.fit(limit) if isinstance(limit, int) else full
        yield limit, model_file.size_of(contents), Model(contents).classify(questions)


def _fasttext(name: str, seconds: int) -> Iterator[Result]:
    """Autotune searches for `seconds`, and its best model is then quantised to each size.

    Given the size itself, it would quantise in each trial, and have time for only one or two.
    """
    import fasttext

    texts, labels = sets.read(name, "train")
    lines = fasttext_lines(texts, [(label.replace(" ", "\xa0"),) for label in labels])
    held_out, questions = int(_SHARE_FOR_AUTOTUNE * len(lines)), sets.read(name, "test")[0]
    with tempfile.TemporaryDirectory() as scratch:
        train, validation, file = (Path(scratch, x) for x in ("train", "validation", "model.ftz"))
        train.write_text("".join(lines[held_out:]), "utf-8")
        validation.write_text("".join(lines[:held_out]), "utf-8")
        search = {"autotuneValidationFile": str(validation), "autotuneDuration": seconds}
        quiet = {"thread": 1, "verbose": 0}
        best = fasttext.train_supervised(str(train), **search, **_FASTTEXT_SHAPE, **quiet)
        best.save_model(str(whole := Path(scratch, "model.bin")))
        again = {"input": str(train), "retrain": True, "epoch": best.epoch, "lr": best.lr}
        for limit in SIZES:
            model = fasttext.load_model(str(whole))
            # Beside the rows lie 256 centroids and the output matrix. A row has a code for each
            # two dimensions, its norm, and its word or hash.
            room = limit - 4 * best.dim * (256 + len(best.labels)) - 4000
            model.quantize(cutoff=room // (best.dim // 2 + 12), qnorm=True, **again, **quiet)
            model.save_model(str(file))
            marks = (mark for (mark,) in model.predict(tokenized(questions))[0])
            answers = [mark.removeprefix("__label__").replace("\xa0", " ") for mark in marks]
            yield limit, file.stat().st_size, answers


def main() -> None:
    methods = ("with data", "without data", "fastText")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=sets.names())
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--seconds", type=int, default=60, help="for autotune, on each set")
    parser.add_argument("--folder", type=Path, default=Path("runs/sizes"))
    arguments = parser.parse_args()
    for name in arguments.sets:
        for method in arguments.methods:
            if is_recorded("sizes", key := {"set": name, "method": method}):
                continue
            results = _ours(name, arguments.folder, method == "with data")
            if method == "fastText":
                results = _fasttext(name, arguments.seconds)
            truth, started = np.array(sets.read(name, "test")[1]), time.process_time()
            for limit, size, answers in results:
                row = {
                    "limit": limit,
                    "bytes": size,
                    "accuracy": percent(np.mean(truth == answers)),
                }
                record("sizes", key | row | {"cpu_seconds": round(time.process_time() - started)})
                started = time.process_time()


if __name__ == "__main__":
    main()
