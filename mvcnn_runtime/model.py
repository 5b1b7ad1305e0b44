"""A trained classifier that answers without TensorFlow."""

import functools
import logging
import numbers
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from mvcnn_runtime import model_file
from mvcnn_runtime.abstention import Assessment, checked_confidence
from mvcnn_runtime.answerer import Answerer
from mvcnn_runtime.cores import usable_cores
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.fields import with_fields_joined
from mvcnn_runtime.inspection import with_its_runs_reading
from mvcnn_runtime.kernel.engine import Engine
from mvcnn_runtime.labels import Label, Threshold, checked_threshold
from mvcnn_runtime.model_file import FILE_NAME, Contents, PathLike
from mvcnn_runtime.planning import BadContents, plan
from mvcnn_runtime.rules import notice_of_cutting
from mvcnn_runtime.run_files import served
from mvcnn_runtime.source import KERAS_FILE, has_changed
from mvcnn_runtime.texts import Lines, as_rows, as_utf8

if TYPE_CHECKING:
    from mvcnn_runtime.labelled_texts import LabelledTexts

logger = logging.getLogger(__name__)

T = TypeVar("T")

_TEXTS_AT_ONCE = 8192  # Python sees Ctrl-C between two calls of the kernel.


class Model:
    """Answers as the `TextClassifier` that it was exported from does. `load` makes one.

    It may be shared between threads, pickled, and used after `fork`.

    Attributes:
        classes: The labels, with their names and the decisions made from their probabilities.
        max_tokens: How many tokens of a text are read. The first longer text brings a notice.
        source: The record of the `model.keras` that it came from, or None.
        notice: The licences of the shipped weights that it holds, if it holds any.
        provenance: Its id, and what it was trained on.
        file: Where it was loaded from, or None.
    """

    def __init__(self, contents: Contents, threads: int | None = None) -> None:
        self.threads = threads
        planned = plan(contents)
        self._contents = contents
        self._engine = Engine(planned)
        self.classes = planned.labels
        self.threshold = planned.threshold
        self.abstain_below = planned.abstain_below
        self._has_familiarity = planned.familiarity is not None
        self._abstains_if_unfamiliar = planned.abstains_if_unfamiliar
        self.max_tokens = planned.max_tokens
        self._tokenizer_version = int(planned.tokenizer_tables[0])
        self._has_cut_a_text = False
        self.source = contents.description.get("source")
        self.notice = str(contents.description.get("notice", ""))
        try:
            self.provenance = model_file.provenance_of(contents)
        except InputError as error:
            raise BadContents(str(error)) from None
        self.file: Path | None = None

    @property
    def fields(self) -> tuple[str, ...]:
        """The text columns of its run's data. It takes a dictionary of those for a text."""
        return self.provenance.fields

    @property
    def labels(self) -> list[Label]:
        """The classes, in the order of `predict`'s columns."""
        return list(self.classes.values)

    @property
    def multi_label(self) -> bool:
        """Whether a text takes every label whose probability reaches `threshold`."""
        return self.classes.multi

    @property
    def threshold(self) -> float:
        return self._threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self._threshold = checked_threshold(value)

    @property
    def abstain_below(self) -> float | None:
        """The confidence under which `classify` gives None. With None, every text is answered."""
        return self._abstain_below

    @abstain_below.setter
    def abstain_below(self, value: float | None) -> None:
        self._abstain_below = checked_confidence(value)

    @property
    def threads(self) -> Any:
        """The most threads that one call uses. Set to None, it is the number of usable cores."""
        return self._threads

    @threads.setter
    def threads(self, value: int | None) -> None:
        if value is not None and not (isinstance(value, numbers.Integral) and value >= 1):
            raise InputError(f"threads must be a whole number from 1 up, or None, not {value!r}.")
        self._asked_threads, self._threads = value, int(value or usable_cores())

    def predict(
        self, texts: Any, batch_size: int | None = None, verbose: int | str = 0
    ) -> np.ndarray:
        """Probabilities, `[texts, classes]`. Keras's two arguments are taken, and do nothing."""
        if type(texts) in (list, Lines) and len(texts) <= _TEXTS_AT_ONCE:
            return self._ask(self._engine.answer, texts, 0)
        return self._answer_in_parts(self._rows(texts))

    def assess(self, texts: Any) -> Assessment:
        """The probabilities, and for a tuned model whether each text is like its own."""
        if self._abstain_below is None or not self._abstains_if_unfamiliar:
            return Assessment(self.predict(texts))
        return self._with_familiarity(texts)

    def _with_familiarity(self, texts: Any) -> Assessment:
        rows = texts if type(texts) in (list, Lines) else self._rows(texts)
        familiar = np.empty(len(rows), bool)
        if len(rows) > _TEXTS_AT_ONCE:
            return Assessment(self._answer_in_parts(rows, familiar), familiar)
        answer = functools.partial(self._engine.answer, familiar=familiar)
        return Assessment(self._ask(answer, rows, 0), familiar)

    def classify(self, texts: Any, threshold: Threshold = None) -> list[Any]:
        """Each text's most probable label, or None where the model abstains.

        It does so on a text that is less probable than `threshold`, by default `abstain_below`,
        and once tuned, on one that is unlike its own. `threshold=0` answers every text.

        A multi-label model gives a list of the labels that reach `threshold`, by default its own.
        It also takes a dictionary by label, and uses its own for any label that is left out.
        """
        if self._abstain_below is None:
            is_plain = threshold is None and not self.classes.multi
            if is_plain and type(texts) is list and len(texts) <= _TEXTS_AT_ONCE:
                labels = self.classes.values
                return [labels[at] for at in self._ask(self._engine.choose, texts, 0)]
            return self.classes.decide(self.predict(texts), threshold, self._threshold)
        rule = (self._threshold, self._abstain_below, threshold)
        return self.assess(texts).decisions(self.classes, *rule)

    def rank(self, texts: Any, k: int = 3) -> list[list[tuple[Label, float]]]:
        """Each text's `k` most probable labels, with their probabilities."""
        return self.classes.ranked(self.predict(texts), k)

    def answerer(self) -> Answerer:
        """The model as the commands use it."""
        only_watches = self._abstain_below is None or not self._abstains_if_unfamiliar
        return Answerer(
            self.classes,
            self._threshold,
            self._abstain_below,
            self.assess,
            (self.max_tokens, self._tokenizer_version),
            self._labelled_texts,
            self.provenance,
            watch=self._with_familiarity if self._has_familiarity and only_watches else None,
            tells_familiar=self._has_familiarity,
            origin=self.source,
        )

    def _labelled_texts(self) -> "LabelledTexts":
        from mvcnn_runtime.labelled_texts import LabelledTexts, of_run  # which answering spares

        digest, file = self.provenance.text_hashes, self.file
        if file is None or (not digest and has_changed(file.with_name(KERAS_FILE), self.source)):
            return LabelledTexts.missing(digest)
        return of_run(file.parent, digest)

    def _rows(self, texts: Any) -> list[Any]:
        return as_rows(with_fields_joined(texts, self.fields), "texts")

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the whole model, so it opens where the file is absent."""
        state = {"_threshold": self._threshold, "_abstain_below": self._abstain_below}
        return Model, (self._contents, self._asked_threads), state

    def _answer_in_parts(
        self, rows: Sequence[Any], familiar: np.ndarray | None = None
    ) -> np.ndarray:
        probabilities = np.empty((len(rows), len(self.classes)), np.float32)
        for at in range(0, len(rows), _TEXTS_AT_ONCE):
            part = slice(at, at + _TEXTS_AT_ONCE)
            marks = None if familiar is None else familiar[part]
            answer = functools.partial(self._engine.answer, familiar=marks)
            some = rows if len(rows) <= _TEXTS_AT_ONCE else rows[part]
            probabilities[part] = self._ask(answer, some, at)
        return probabilities

    def _ask(self, kernel: Callable[[bytes, int, int], T], texts: Any, first: int) -> T:
        """Plain strings are encoded all at once. Anything else takes a look at each text."""
        try:
            joined = texts.joined() if type(texts) is Lines else "\0".join(texts).encode()
            answers = kernel(joined, len(texts), self._threads)
        except (TypeError, ValueError):  # not strings, a lone surrogate, or a NUL in a text
            encoded = as_utf8(self._rows(texts), first)
            joined = b"\0".join([text.replace(b"\0", b" ") for text in encoded])  # same tokens
            answers = kernel(joined, len(texts), self._threads)
        # A token takes a byte at least, so one short text is spared the call.
        if len(joined) > self.max_tokens and not self._has_cut_a_text:
            self._notice_cutting()
        return answers

    def _notice_cutting(self) -> None:
        if self._engine.has_cut_a_text():
            self._has_cut_a_text = True
            logger.warning(notice_of_cutting(self.max_tokens, self._tokenizer_version))


def load(path: PathLike, threads: int | None = None) -> Model:
    """Opens a `model.safetensors`, or the one in a run folder. It runs no code from the file.

    Args:
        path: The file or the folder. Of numbered models, it opens the highest.
        threads: The most threads that one call uses; by default, one for each core that the process
            may use, within a container's quota.
    """
    if Path(path).suffix == ".keras":
        raise InputError(
            f"{path} needs TensorFlow. Run `mvcnn export {path} FOLDER --format runtime`, and "
            "load that folder."
        )
    path = served(path)
    is_folder = os.path.isdir(path)
    file = Path(path, FILE_NAME) if is_folder else path
    try:
        model = Model(model_file.read(file), threads)
    except BadContents as error:
        raise model_file.damaged(file, error) from error
    if is_folder and has_changed(Path(path, KERAS_FILE), model.source):
        raise InputError(
            f"{Path(path, KERAS_FILE)} has changed since {FILE_NAME} was written. Run "
            f"`mvcnn export {path} {path} --format runtime`, or load {file} itself."
        )
    model.file, model.provenance = Path(file), with_its_runs_reading(model.provenance, Path(file))
    return model
