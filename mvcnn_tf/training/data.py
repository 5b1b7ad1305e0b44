"""What `fit` was given, as checked and tokenized examples, and the plan of which rows validate."""

import dataclasses
import itertools
import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import keras
import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labelled_texts import LabelledTexts, identities
from mvcnn_runtime.labels import Labels, label_name
from mvcnn_runtime.rules import rules_of
from mvcnn_runtime.spool import TextSpool
from mvcnn_runtime.wording import text_key, wording_key
from mvcnn_tf.datasets.batches import MOST_PADDED_TOKENS, Batches
from mvcnn_tf.datasets.duplicates import duplicate_keys, with_groups
from mvcnn_tf.datasets.examples import Examples, labelled_examples, to_python, validation_examples
from mvcnn_tf.datasets.folds import assign_folds, checked_folds
from mvcnn_tf.datasets.official import is_official
from mvcnn_tf.datasets.split import latest, tenth, text_keys
from mvcnn_tf.datasets.targets import as_targets, example_weights, extended_labels, has_target
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.network import Network
from mvcnn_tf.text import Tokenizer
from mvcnn_tf.training.labelled_texts import of_true_labels, seen_before
from mvcnn_tf.training.losses import LossKind
from mvcnn_tf.training.recipe import Recipe

logger = logging.getLogger(__name__)

_ENOUGH_TO_TELL_IDS = 20
SCORING_BATCH = 200
_FEWEST_TEXTS_FOR_FOLDS = 10
_FOLDS = 5
_ENOUGH_TO_VALIDATE = 50
_ROWS_FOR_WHICH_ONE_FOLD_IS_ENOUGH = 300
_MOST_ROWS_FOR_FOLDS = 5000

ClassWeight = Mapping[Any, float] | str | None
IfFew = Literal["hold_out", "train_on_all", "folds"]


@dataclass(frozen=True)
class FitArguments:
    """The arguments of `TextClassifier.fit`. With `is_of_names`, `x` has the classes' names."""

    x: Any
    y: Any
    sample_weight: Any
    class_weight: ClassWeight
    batch_size: int | None
    epochs: int | None
    initial_epoch: int
    steps_per_epoch: int | None
    shuffle: bool
    validation_data: Any
    validation_split: float
    validation_steps: int | None
    validation_batch_size: int | None
    validation_freq: int | list[int]
    keep_best: bool
    callbacks: Sequence[keras.callbacks.Callback]
    verbose: int | str
    folds: int | np.ndarray | None
    refit: bool
    unlabelled: Any
    teacher: str | None
    exclude: Any
    is_of_names: bool = False

    @property
    def has_only_names(self) -> bool:
        return self.x is None and self.y is None and self.unlabelled is not None

    @property
    def teaches(self) -> bool:
        return self.unlabelled is not None or self.teacher is not None


@dataclass(frozen=True)
class Rules:
    """How the rows are used, where the user has not said. A checkpoint holds its run's own.

    Attributes:
        enough_to_spare: From this many rows on, every kind of `fit` holds a tenth of them out.
        splits_by_text: Whether a row's side depends on its own text alone, and not also on its
            near-duplicates and on what the model was trained on before.
        most_padded_tokens: A batch of long texts ends early to stay within this. None is no limit.
        least_temperature: The most that calibration may sharpen the answers. A short run on many
            classes ranks them well, with logits that are far too close together.
        shuffles_corpus: Whether pretraining shuffles all its texts, or only each block of them.
    """

    enough_to_spare: int = 1000
    splits_by_text: bool = False
    most_padded_tokens: int | None = MOST_PADDED_TOKENS
    least_temperature: float = 0.001
    shuffles_corpus: bool = True

    def key(self, text: str) -> int:
        """Returns a hash by which a text is kept out of training for being a validation text."""
        return text_key(text) if self.splits_by_text else wording_key(text)


@dataclass(frozen=True)
class ValidationPlan:
    """`held_out` marks the rows that only validate. With `folds`, each row does so in its turn."""

    held_out: np.ndarray
    folds: np.ndarray | None = None


@dataclass(frozen=True)
class FitData:
    """What the steps train on.

    Attributes:
        labels: The network's, and then any new ones.
        batch_size: The one that was given, if any was.
    """

    train: Tokenized
    targets: np.ndarray
    validation: Tokenized | None
    labels: Labels
    batch_size: int | None


@dataclass(frozen=True)
class LabelledData:
    """The examples with true labels, once they are split.

    Attributes:
        source: What they were read from.
        examples: They have no class weights yet.
        folds: Each training row's fold, if the rows are scored out of fold.
        unseen: Which training rows count out of fold. No earlier `fit` has trained on their like.
        texts: The raw texts of all the rows that were given.
        held_out: Which of those rows validate.
        validation_texts: The raw texts of the rows that validate, in folds or otherwise.
        validation_labels: Their labels, with any that no training row has.
        identities: Of the rows that train and of those that only validate, for `LabelledTexts`.
    """

    source: Examples
    examples: FitData
    class_weight: ClassWeight
    folds: np.ndarray | None
    unseen: np.ndarray
    texts: TextSpool
    held_out: np.ndarray
    validation_texts: TextSpool
    validation_labels: np.ndarray
    identities: tuple[np.ndarray, np.ndarray]

    def for_training(self, hidden: np.ndarray | None = None) -> FitData:
        """Returns the weighted examples, without the training rows that `hidden` marks."""
        own = self.examples
        rows = own.train if hidden is None else own.train[~hidden]
        return with_targets(rows, own.labels, self.class_weight, own.validation, own.batch_size)


def plan_validation(
    texts: TextSpool,
    labels: np.ndarray,
    rules: Rules,
    if_few: IfFew = "hold_out",
    *,
    seen: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> ValidationPlan:
    """Decides which rows validate, where the user has not.

    A tenth does. If the rows are too few to spare that many, `if_few` says what to do. Folds give
    the better score but train six models, which a run always does.

    Near-duplicates stay on one side, and so do the rows of each of the `groups`. No row is held
    out that the model has `seen` in training. With `times`, the latest rows are held out.
    """
    keys = _split_keys(texts, rules, groups)
    unseen = _unseen(keys, None if rules.splits_by_text else seen)
    is_large = len(keys) >= rules.enough_to_spare
    if times is not None:
        count = len(keys) // (10 if is_large else 5)
        held_out = latest(keys, labels, times, count) & unseen
        if not held_out.any():
            raise InputError(
                "There are no rows to validate on that are later than the others, apart from "
                "repeats and those that the model was trained on. Leave --time-column out."
            )
        return ValidationPlan(held_out)

    held_out = tenth(keys, labels, rules.splits_by_text) & unseen
    is_enough = held_out.sum() >= _ENOUGH_TO_VALIDATE or unseen.all()
    if if_few == "hold_out" or (is_large and (is_enough or len(keys) > _MOST_ROWS_FOR_FOLDS)):
        return ValidationPlan(held_out)
    nothing = np.zeros(len(keys), bool)
    fewest = 2 if groups is not None and unseen.sum() >= _FEWEST_TEXTS_FOR_FOLDS else None
    if if_few == "train_on_all" or len(set(keys[unseen])) < (fewest or _FEWEST_TEXTS_FOR_FOLDS):
        return ValidationPlan(nothing)
    targets = as_targets(extended_labels(Labels(), labels), labels)
    return ValidationPlan(nothing, assign_folds(keys, targets, _FOLDS))


def _split_keys(texts: TextSpool, rules: Rules, groups: np.ndarray | None = None) -> np.ndarray:
    keys = text_keys(texts) if rules.splits_by_text else duplicate_keys(texts)
    return keys if groups is None else with_groups(keys, groups)


def _unseen(keys: np.ndarray, seen: np.ndarray | None) -> np.ndarray:
    return np.ones(len(keys), bool) if seen is None else ~np.isin(keys, keys[seen])


def read_and_split(
    network: Network,
    recipe: Recipe,
    given: FitArguments,
    rules: Rules,
    known: LabelledTexts,
    loss: LossKind,
    if_few: IfFew,
) -> LabelledData:
    """Reads the examples once, and refuses any mistake in them. The network does not change.

    `known` are the texts of earlier fits, and `if_few` is for `plan_validation`.
    """
    if given.folds is not None and (given.validation_data is not None or given.validation_split):
        raise InputError("folds takes the place of validation data. Give one or the other.")
    if given.folds is None and not given.refit:
        raise InputError("refit=False goes with folds.")
    size = given.batch_size or recipe.batch_size
    limit = given.steps_per_epoch and given.steps_per_epoch * (given.epochs or recipe.max_epochs)
    examples = labelled_examples(given.x, given.y, given.sample_weight, steps=limit, step_size=size)
    batch_size = given.batch_size or examples.batch_size
    is_told = given.validation_data is not None or given.validation_split or given.folds is not None
    plans = given.keep_best and not (is_told or given.is_of_names)
    texts, validation_texts = TextSpool(), TextSpool()
    rows = tokenize(examples, network.tokenizer, texts)
    loss.check_labels(rows.labels)
    labels = extended_labels(network.labels, rows.labels)
    _check_classes(rows, network.labels, labels)
    _notice_cut_texts(rows, network.tokenizer)

    held_out, seen = np.zeros(len(rows), bool), seen_before(known, rows, texts)
    if plans:
        if if_few == "folds" and examples.read_again:  # Folds would read it only once.
            if_few = "hold_out"
        plan = plan_validation(texts, rows.labels, rules, if_few, seen=seen)
        held_out, given = plan.held_out, dataclasses.replace(given, folds=plan.folds)
    elif given.validation_split and given.validation_data is None:
        held_out[_split_point(len(rows), given.validation_split) :] = True
    train, validation = (rows[~held_out], rows[held_out]) if held_out.any() else (rows, None)

    size = given.validation_batch_size or batch_size or size
    if given.validation_data is not None:
        steps = given.validation_steps
        others = validation_examples(given.validation_data, steps=steps, step_size=size)
        validation = tokenize(others, network.tokenizer, validation_texts)
        size = given.validation_batch_size or others.batch_size or size
    elif given.folds is not None:
        validation_texts = texts
    elif held_out.any():
        validation_texts.extend(itertools.compress(texts, held_out))
    validation_labels = (validation or train)[: len(validation_texts)].labels
    trained = of_true_labels(train, itertools.compress(texts, ~held_out))
    validated = of_true_labels(validation or train[:0], validation_texts)
    is_own = given.validation_data is not None and not is_official(given.validation_data)
    if validation is not None and is_own and given.keep_best and not rules.splits_by_text:
        validation = _without_trained_rows(validation, validation_texts, trained, known)
    if validation is not None:
        validation = validation[: given.validation_steps and given.validation_steps * size]
        validation = _with_known_labels(validation, labels)

    split = with_targets(train, labels, None, validation, batch_size)
    folds, unseen = None, ~seen[~held_out]
    is_array = isinstance(given.folds, np.ndarray)
    if given.folds is not None and (seen.any() or not is_array):
        keys = _split_keys(texts, rules)
        unseen = _unseen(keys, seen)
    if isinstance(given.folds, np.ndarray):
        folds = checked_folds(given.folds, len(train))
    elif given.folds is not None:
        folds = assign_folds(keys, split.targets, given.folds)
    if plans and folds is not None:  # Each fold costs a training, and nobody asked for them all.
        unseen &= folds < (1 if len(folds) >= _ROWS_FOR_WHICH_ONE_FOLD_IS_ENOUGH else 2)
    if given.class_weight:
        example_weights(labels, given.class_weight, split.targets[:1])  # names a mistake in them
    return LabelledData(
        examples,
        split,
        given.class_weight,
        folds,
        unseen,
        texts,
        held_out,
        validation_texts,
        validation_labels,
        identities=(trained, validated),
    )


def with_targets(
    train: Tokenized,
    labels: Labels,
    class_weight: ClassWeight,
    validation: Tokenized | None = None,
    batch_size: int | None = None,
) -> FitData:
    targets = as_targets(labels, train.labels)
    if class_weight:
        weights = train.weights * example_weights(labels, class_weight, targets)
        train = dataclasses.replace(train, weights=weights)
    return FitData(train, targets, validation, labels, batch_size)


def scoring_batches(network: Network, examples: Tokenized, size: int | None = None) -> Batches:
    targets = as_targets(network.labels, examples.labels)
    return Batches(examples, network.word_list, targets, size or SCORING_BATCH)


def _without_trained_rows(
    validation: Tokenized, texts: TextSpool, trained: np.ndarray, known: LabelledTexts
) -> Tokenized:
    """Such rows would choose the epoch that remembers best, and make the model too sure."""
    seen = np.isin(identities(validation.hashes(), texts), trained).any(1)
    seen |= seen_before(known, validation, texts)
    if seen.any() and not seen.all():
        logger.warning("%d validation texts are trained on, so they are left out.", seen.sum())
        return validation[~seen]
    return validation


def _with_known_labels(validation: Tokenized, labels: Labels) -> Tokenized:
    """Leaves out the rows that no epoch can get right, which cannot help to choose one."""
    known = has_target(labels, validation.labels)
    if known.any() and not known.all():
        unseen = sorted(set(to_python(validation.labels[~known])))[:20]
        logger.warning(
            "%d validation texts have labels that no training text has, such as %s. They play no "
            "part in training.",
            (~known).sum(),
            unseen,
        )
        validation = validation[known]
    as_targets(labels, validation.labels)  # names the mistake if the rest do not fit
    return validation


def _check_classes(train: Tokenized, before: Labels, after: Labels) -> None:
    """Refuses labels that are really ids, and tells of new classes with a single example."""
    if after.multi or train.labels.ndim > 1:
        return
    counts = Counter(map(label_name, to_python(train.labels)))
    lone = sorted(name for name in counts.keys() - set(before.names) if counts[name] == 1)
    if len(train) >= _ENOUGH_TO_TELL_IDS and len(lone) > 0.8 * len(train):
        raise InputError(
            f"{len(lone):,} of the {len(train):,} texts have a label that no other has, such as "
            f"{lone[0]!r:.40}, so the labels look like ids. Choose another label column "
            "(--label-column), or if they are right, give them to zoo.build as labels."
        )
    if lone:
        logger.warning(
            "%d classes have only one example, too few to learn: %s.", len(lone), lone[:10]
        )


def _notice_cut_texts(train: Tokenized, tokenizer: Tokenizer) -> None:
    if cut := int((train.lengths >= tokenizer.max_tokens).sum()):
        logger.warning(
            "%d texts reach the limit of %s tokens. Longer ones are cut, and only their %s read. "
            "max_tokens raises the limit.",
            cut,
            f"{tokenizer.max_tokens:,}",
            "start and end are" if rules_of(tokenizer.version).keeps_end else "start is",
        )


def _split_point(examples: int, fraction: float) -> int:
    """Returns where `validation_split` cuts. As in Keras, the last rows are held out."""
    point = math.floor(examples * (1 - fraction))
    if not 0 < point < examples:
        raise InputError(f"validation_split={fraction} leaves one side of {examples} texts empty.")
    return point
