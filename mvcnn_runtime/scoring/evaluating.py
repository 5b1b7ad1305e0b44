"""`evaluate`: a stored model's scores on the rows of a file that it was not trained on."""

import dataclasses
import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mvcnn_runtime import labelled_texts
from mvcnn_runtime.abstention import checked_confidence
from mvcnn_runtime.answerer import Answerer
from mvcnn_runtime.examples.reading import Rows, rows_to_score, texts_in
from mvcnn_runtime.files.sheet import Choices
from mvcnn_runtime.label_map import Changes, LabelMap, merged
from mvcnn_runtime.model import load
from mvcnn_runtime.scoring.answers import Answers, answers_from, overlap_notice
from mvcnn_runtime.scoring.scores import Scores
from mvcnn_runtime.table_reading import TableReader
from mvcnn_runtime.tokenizer import tokenize
from mvcnn_runtime.wording import wording_key

logger = logging.getLogger(__name__)

_TEXTS_AT_ONCE, _CHARACTERS_AT_ONCE = 4096, 16 << 20


def evaluate(
    model: Any,
    data: Any,
    *,
    threshold: float | None = None,
    label_map: Changes = (),
    exclude: Any = (),
    **file_flags: Any,
) -> Scores:
    """Returns the scores that `mvcnn evaluate --json` prints.

    Args:
        model: What `load` takes or gives, or a `TextClassifier`.
        data: A file or a folder of labelled texts, or (texts, labels).
        threshold: The confidence under which the model abstains; by default its own.
        label_map: A dictionary from old labels to new ones, with None to drop a class.
        exclude: Files with texts that are left out, as those that it was trained on are.
        **file_flags: The arguments of `datasets.load` that say how to read a file.
    """
    answerer = as_answerer(model, threshold)
    reader = reader_for(answerer, file_flags)
    rows = rows_to_score(reader, data, answerer.classes.values)
    changes = LabelMap(label_map or (), [*answerer.classes.values, *rows.label_names()])
    rows = rows.relabelled(changes, answerer.classes.multi)
    seen, _ = trained_on(answerer, "the model", rows, reader, exclude)
    answers = answers_of(answerer, rows, changes).without(seen)
    if answers.overlap:
        logger.warning(overlap_notice(answers, "these"))
    return answers.scores()


def as_answerer(model: Any, threshold: float | None = None) -> Answerer:
    if isinstance(model, str | os.PathLike):
        model = load(model)
    answerer = model if isinstance(model, Answerer) else model.answerer()
    below = checked_confidence(threshold)
    return answerer if below is None else dataclasses.replace(answerer, abstain_below=below)


def reader_for(model: Answerer, file_flags: dict[str, Any]) -> TableReader:
    reader = TableReader(Choices(**file_flags))
    reader.remembered = dict(model.provenance.reading)
    return reader


def answers_of(model: Answerer, rows: Rows, label_map: LabelMap, who: str = "The model") -> Answers:
    """Returns those that the model would give after `label_map`, which `rows` have been through."""
    chances, marks = zip(*map(model.assess, _batches(rows.texts)), strict=True)
    classes, probabilities = model.classes, np.concatenate(chances)
    if label_map:
        classes, sources = label_map.columns(classes)
        probabilities = merged(probabilities, sources, classes.multi)
    answers = answers_from(probabilities, classes, model.threshold, rows.texts, rows.labels, who)
    familiar = None if marks[0] is None else np.concatenate(marks)
    return dataclasses.replace(answers, abstain_below=model.abstain_below, familiar=familiar)


def trained_on(
    model: Answerer, who: str, rows: Rows, reader: TableReader, exclude: Any
) -> tuple[np.ndarray, bool]:
    """Marks the rows that were trained on or are excluded, and says whether all are known."""
    seen, sources = np.zeros(len(rows.labels), bool), as_sources(exclude)
    if sources:
        barred = _wordings(text for source in sources for text in texts_in(reader, source))
        seen = np.isin(_wordings(rows.texts), barred)
    if rows.is_official:
        return seen, True
    if record := model.labelled():
        identities = [_identities(batch, *model.tokenizer) for batch in _batches(rows.texts)]
        seen |= record.were_trained_on(np.concatenate(identities))
    if not (record.is_whole or sources):
        logger.warning(
            "Without its run folder, there is no telling which texts %s was trained on, and any "
            "such row flatters it. To leave them out, pass its training data as --exclude FILE.",
            who,
        )
    return seen, record.is_whole


def as_sources(sources: Any) -> Sequence[Any]:
    return [sources] if isinstance(sources, str | os.PathLike) else list(sources or ())


def _wordings(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(wording_key, texts), np.uint64)


def _identities(texts: list[str], max_tokens: int, version: int) -> np.ndarray:
    tokens = [tokenize(text, max_tokens, version) for text in texts]
    numbers: dict[str, int] = {}
    words = [numbers.setdefault(word, len(numbers)) for word in itertools.chain(*tokens)]
    terms = labelled_texts.word_hashes(list(numbers))[words]
    hashes = labelled_texts.token_hashes(terms, np.array(list(map(len, tokens))))
    return labelled_texts.identities(hashes, texts)


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch, characters = [], 0
    for text in texts:
        batch.append(text)
        characters += len(text)
        if len(batch) == _TEXTS_AT_ONCE or characters >= _CHARACTERS_AT_ONCE:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
