"""Trains the TF-IDF baseline beside a model, on as much of the data as is quick."""

import contextlib
import json
import logging
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from mvcnn_runtime.atomic import tidied_by
from mvcnn_runtime.labels import as_set, label_name
from mvcnn_runtime.scoring.marks import Names
from mvcnn_runtime.spool import TextSpool
from mvcnn_tf.evaluation.scores import spooled_rows

logger = logging.getLogger(__name__)

# It trains on a sample if bytes times (1 + classes / 10) would come to more. Its features take
# about 170 times the text's size, so few classes count as 20.
_BUDGET = 12_000_000
_FEWEST_COUNTED_CLASSES = 20
_MOST_BYTES_TO_SCORE = 100_000_000  # More would take longer than the training did.
_MOST_BYTES_WITHOUT_A_PROCESS = 20_000  # once scikit-learn has been imported
_PROGRAM = Path(__file__).with_name("baseline.py")

Split = tuple[TextSpool, np.ndarray | None]  # its texts, and their folds if it is the training data


@dataclass(frozen=True)
class Baseline:
    """`predicted` has its answers by split, and is empty if the data was too large for it."""

    training_rows: int
    trained_on: int
    predicted: dict[str, list[Names]]


class BaselineJob:
    """A baseline that is being trained. Where the model is scored out of fold, so is this."""

    def __init__(
        self, train: Any, splits: Mapping[str, Split], stack: contextlib.ExitStack
    ) -> None:
        texts, labels = (TextSpool(), []) if train is None else spooled_rows(train)
        self._rows, self._size = len(texts), _sample_size(texts, labels)
        self._names = list(splits)
        self._job: IO[bytes] | None = None
        self._process: subprocess.Popen[bytes] | None = None
        scored_bytes = sum(part.bytes for part, _ in splits.values())
        if not (splits and texts.bytes) or scored_bytes > _MOST_BYTES_TO_SCORE:
            return
        self._job = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        _write_job(self._job, texts, labels, self._size, splits)
        if "sklearn" not in sys.modules or texts.bytes > _MOST_BYTES_WITHOUT_A_PROCESS:
            self._process = _start(self._job)
            stack.enter_context(self._process)
            stack.enter_context(tidied_by(self._process.kill))

    def result(self) -> Baseline:
        """Waits for it."""
        if self._job is None:
            return Baseline(self._rows, self._size, {})
        if self._process is None:
            from mvcnn_tf.evaluation.baseline import answer_jobs

            answers = answer_jobs(self._job)
        else:
            output, errors = self._process.communicate()
            if self._process.returncode:  # The trained model is still worth keeping.
                cause = errors.decode(errors="replace").strip().rpartition("\n")[2] or "killed"
                logger.warning("The TF-IDF baseline failed (%.200s), so it has no score.", cause)
                return Baseline(self._rows, self._size, {})
            answers = [list(map(tuple, split)) for split in json.loads(output)]
        return Baseline(self._rows, self._size, dict(zip(self._names, answers, strict=True)))


@contextlib.contextmanager
def baseline_beside(train: Any, splits: Mapping[str, Split]) -> Iterator[BaselineJob]:
    """Starts the baseline on the examples `train`, and stops it if the block ends first."""
    with contextlib.ExitStack() as stack:
        yield BaselineJob(train, splits, stack)


def _sample_size(texts: TextSpool, labels: list[Any]) -> int:
    classes = len({label for row in set(labels) for label in as_set(row)})
    work = texts.bytes * (1 + max(classes, _FEWEST_COUNTED_CLASSES) / 10)
    size = min(len(texts), int(len(texts) * _BUDGET / max(work, 1)) + 2)
    # Under a tenth is no fair match in any case, and memory is already short.
    return size // 2 + 1 if size < len(texts) / 10 else size


def _write_job(
    file: IO[bytes], texts: TextSpool, labels: list[Any], size: int, splits: Mapping[str, Split]
) -> None:
    rows = sorted(random.Random(0).sample(range(len(texts)), size))
    job = {
        "train": [(row, texts[row], list(map(label_name, as_set(labels[row])))) for row in rows],
        "multi_label": any(isinstance(label, tuple) for label in labels),
        "splits": [(len(x), None if f is None else f.tolist()) for x, f in splits.values()],
    }
    file.write(f"{json.dumps(job)}\n".encode())
    for part, _ in splits.values():
        file.writelines(f"{json.dumps(text)}\n".encode() for text in part)
    file.seek(0)


def _start(job: IO[bytes]) -> "subprocess.Popen[bytes]":
    """-P keeps this folder's modules from hiding others of the same name."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    pipes: Any = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-P", _PROGRAM], stdin=job, env=environment, **pipes)
