"""The texts that a model is taught on: labelled ones, unlabelled ones, and variants of both."""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mvcnn_runtime.wording import text_key
from mvcnn_tf.datasets.examples import as_strings
from mvcnn_tf.text.augmentation import variants_and_sources
from mvcnn_tf.training.data import FitArguments, FitData, LabelledData, Rules

_ENOUGH_TEXTS = 500
_MOST_VARIANTS_OF_A_TEXT = 4


@dataclass(frozen=True)
class Material:
    """No text but a labelled one is there twice, or is one that has to be kept out.

    Attributes:
        data: The labelled examples with no class weights, and the validation data.
        labelled: The texts of `data.train`.
        sources: For each variant, the text that it was made from.
        names: For each class, its name as a text, or "" if that is not to be used.
        has_only_names: Whether the labelled texts are only those names.
        kept_out: How many unlabelled texts were validation texts or were excluded.
        repeats: How many were blank, or the same as a labelled or an earlier one.
    """

    data: FitData
    labelled: list[str]
    unlabelled: list[str]
    variants: list[str]
    sources: list[str]
    names: list[str]
    has_only_names: bool
    kept_out: int
    repeats: int

    @property
    def real(self) -> int:
        """How many of `texts` come before the variants."""
        return len(self.labelled) + len(self.unlabelled)

    @property
    def texts(self) -> list[str]:
        return [*self.labelled, *self.unlabelled, *self.variants]

    def hiding(self, hidden: np.ndarray) -> tuple["Material", np.ndarray]:
        """With no label or weight for the labelled rows that `hidden` marks.

        Also returns which of `texts` may be trained on: neither those rows, nor their variants.
        """
        train, targets = self.data.train, self.data.targets.copy()
        targets[hidden] = 0
        train = dataclasses.replace(train, weights=train.weights * ~hidden)
        data = dataclasses.replace(self.data, train=train, targets=targets)
        barred = set(itertools.compress(self.labelled, hidden))
        others = [text not in barred for text in (*self.unlabelled, *self.sources)]
        return dataclasses.replace(self, data=data), np.append(~hidden, others)


def gather(given: LabelledData, asked: FitArguments, rules: Rules, names: list[str]) -> Material:
    """A mistake in the `unlabelled` or the `exclude` of `fit` is refused here."""
    labelled = list(itertools.compress(given.texts, ~given.held_out))
    held = list(given.validation_texts) if given.folds is None else []
    barred = set(map(rules.key, [*held, *as_strings(asked.exclude)]))
    seen, offered = set(map(text_key, ["", *labelled])), as_strings(asked.unlabelled)
    allowed = [text for text in offered if not barred or rules.key(text) not in barred]
    fresh = list(_unseen(allowed, seen))

    # Variants help only where real texts are scarce. They do not depend on the seed, so that the
    # teacher's vectors for them serve again.
    originals = sorted({*labelled, *fresh})
    wanted = max(_ENOUGH_TEXTS - len(originals), len(labelled) - len(fresh), 0)
    copies = min(wanted / len(originals), _MOST_VARIANTS_OF_A_TEXT) if asked.teacher else 0
    made = variants_and_sources(originals, copies, seed=0)
    variants = list(_unseen([text for text in made if rules.key(text) not in barred], seen))
    left_out = (len(offered) - len(allowed), len(allowed) - len(fresh))
    sources = [made[text] for text in variants]
    return Material(
        given.examples, labelled, fresh, variants, sources, names, asked.is_of_names, *left_out
    )


def _unseen(texts: list[str], seen: set[int]) -> Iterator[str]:
    for text in texts:
        if (key := text_key(text)) not in seen:
            seen.add(key)
            yield text
