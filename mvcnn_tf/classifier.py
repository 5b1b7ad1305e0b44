"""The one classifier: Keras's methods on raw text, each a few calls on the network it holds."""

import dataclasses
import functools
import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from mvcnn_runtime import run_files
from mvcnn_runtime.abstention import NEVER, Abstention, Assessment, checked_confidence
from mvcnn_runtime.answerer import Answerer
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.fields import with_fields_joined
from mvcnn_runtime.inspection import with_its_runs_reading
from mvcnn_runtime.labelled_texts import LabelledTexts
from mvcnn_runtime.labels import Label, Labels, Threshold, checked_threshold
from mvcnn_runtime.provenance import Usual
from mvcnn_runtime.rules import VERSION as TOKENIZER_VERSION
from mvcnn_runtime.scoring.answers import Answers
from mvcnn_tf import forking, internals, shrinking
from mvcnn_tf.backbone import Backbone
from mvcnn_tf.channels.loading import ChannelSet
from mvcnn_tf.datasets.examples import (
    as_dataset,
    as_examples,
    as_strings,
    as_texts,
    labelled_examples,
)
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.evaluation import deletion, filters, predicting, scores, tuning
from mvcnn_tf.export import exporter
from mvcnn_tf.export.vectors import keyed_vectors
from mvcnn_tf.layers import MultichannelEmbedding
from mvcnn_tf.network import Folded, Network, Parts, Predictor, calling, fold, summary
from mvcnn_tf.scopes import outside_strategy
from mvcnn_tf.storage import archive, arrays, checkpoints, legacy
from mvcnn_tf.storage import config as stored
from mvcnn_tf.storage.origins import Record
from mvcnn_tf.text.tokenizer import Tokenizer
from mvcnn_tf.text.vocabulary import Vocabulary
from mvcnn_tf.training import compiling
from mvcnn_tf.training.data import ClassWeight, FitArguments, LabelledData, scoring_batches
from mvcnn_tf.training.distribution import in_scope, is_chief
from mvcnn_tf.training.fit import fit
from mvcnn_tf.training.labelled_texts import trained_on
from mvcnn_tf.training.pretraining.loop import pretrain
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.stepping import SteppingModel
from mvcnn_tf.training.teaching.distillation import make_lessons
from mvcnn_tf.training.teaching.teachers import open_teacher
from mvcnn_tf.training.trainer import Trainer

logger = logging.getLogger(__name__)

Callbacks = Sequence[keras.callbacks.Callback] | None
PathLike = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class _Predictions:
    """Holds a predictor where Keras does not track it, with the revision that it was made for."""

    made_for: tuple[Network, int] | None
    predictor: Any


@keras.saving.register_keras_serializable("mvcnn_tf")
class TextClassifier(internals.ExportsTables, SteppingModel):
    """A compiled `keras.Model` that takes raw strings. `zoo.build` makes one.

    Texts are a list, array or column of strings, or a `tf.data.Dataset` of (text, label),
    or a `keras.utils.PyDataset` or a generator of such batches.
    Labels are strings, integers or booleans, rows of class probabilities, or for a multi-label
    model a list of labels for each text.

    Attributes:
        trainer: The recipe, and what training keeps from one call to the next.
        origin: How the zoo built it.
        goal: The precision that it is tuned for, and is tuned for again after each `fit`.
        record: What a run found out about it. `current_record` gives the part that still holds.
    """

    def __init__(
        self,
        embedding: MultichannelEmbedding,
        encoder: keras.Model | Parts,
        *,
        words: Iterable[str] = (),
        labels: Iterable[Label] = (),
        channels: ChannelSet | None = None,
        recipe: Recipe | None = None,
        max_tokens: int | None = None,
        origin: stored.Origin | None = None,
        seed: int = 0,
        fits: int = 0,
        multi_label: bool = False,
        threshold: float = 0.5,
        linear_buckets: int | None = None,
        takes_pieces: bool = False,
        piece_shape: Sequence[int] | None = None,
        tokenizer_version: int = TOKENIZER_VERSION,
        **kwargs: Any,
    ) -> None:
        if keras.backend.backend() != "tensorflow":
            raise InputError("These models need Keras on TensorFlow. Set KERAS_BACKEND=tensorflow.")
        forking.refuse_if_forked()
        super().__init__(**kwargs)
        recipe = recipe or Recipe()
        parts = encoder if isinstance(encoder, Parts) else Parts(encoder)
        dropout = recipe.dropout_rates
        tokenizer, vocabulary = Tokenizer(max_tokens, tokenizer_version), Vocabulary(words)
        network = Network(embedding, parts, tokenizer, vocabulary, dropout, seed, channels)
        network.takes_pieces = takes_pieces
        network.take_pieces(piece_shape)
        network.take_labels(Labels(labels, multi_label), linear_buckets)
        self.trainer = Trainer(self, network, recipe, fits)
        self.threshold = threshold
        self.origin = origin or stored.Origin()
        self.goal: tuning.Goal | None = None
        self.record = Record()
        self._has_warned_untrained = False
        self._predictions = _Predictions(None, None)
        self.trainer.refresh()
        self.built = True  # with no `build`, after which Keras would take no new layers
        self.compile()

    @property
    def network(self) -> Network:
        """The tokenizer, the vocabulary, the labels and the layers."""
        return self.trainer.network

    @property
    def labels(self) -> list[Label]:
        """The classes, in the order of `predict`'s columns."""
        return list(self.network.labels.values)

    @property
    def multi_label(self) -> bool:
        """Whether a text takes every label whose probability reaches `threshold`."""
        return self.network.labels.multi

    @property
    def fields(self) -> tuple[str, ...]:
        """The text columns of its run's data. `predict` takes a dictionary of those for a text."""
        return self.record.provenance.fields

    @property
    def threshold(self) -> float:
        return self.network.threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self.network.threshold = checked_threshold(value)

    @property
    def abstain_below(self) -> float | None:
        """The confidence under which `classify` gives None. With None, every text is answered."""
        return None if self.network.abstention is None else self.network.abstention.below

    @abstain_below.setter
    def abstain_below(self, value: float | None) -> None:
        below, (_, familiarity) = checked_confidence(value), self.network.abstention or (0, None)
        self.network.abstention = None if below is None else Abstention(below, familiarity)
        self.goal = None

    @property
    def recipe(self) -> Recipe:
        return self.trainer.recipe

    @recipe.setter
    def recipe(self, value: Recipe) -> None:
        self.trainer.recipe = value
        self.origin = dataclasses.replace(self.origin, request={})  # which no longer says it all
        if self.trainer.random_start is not None:
            self.trainer.random_start.recipe = value

    @property
    def trainable(self) -> bool:
        return super().trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        keras.Model.trainable.fset(self, value)
        self.network.input_stage.set_trainable(bool(value))

    @property
    def tokenizer(self) -> Tokenizer:
        return self.network.tokenizer

    @property
    def embedding(self) -> MultichannelEmbedding:
        return self.network.input_stage.embedding

    @property
    def encoder(self) -> keras.Model:
        return self.network.encoder

    @functools.cached_property
    def backbone(self) -> Backbone:
        """All but the head, as a layer from strings to sentence vectors, on the same weights."""
        return Backbone(self.trainer, name=f"{self.name}_{keras.backend.get_uid(self.name)}")

    # Training

    @in_scope
    def compile(
        self,
        optimizer: Any = "auto",
        loss: Any = "categorical_crossentropy",
        loss_weights: Any = None,
        metrics: Any = ("accuracy",),
        weighted_metrics: Any = None,
        run_eagerly: bool = False,
        steps_per_execution: int | None = None,
        jit_compile: bool | str = "auto",
        auto_scale_loss: bool = True,
    ) -> None:
        """As in Keras, with defaults that work.

        `optimizer="auto"` is the recipe's, with its decay. `jit_compile=True` has XLA compile the
        numeric part of a training step, which is seldom faster on a CPU. The model computes in
        float32 under any policy, so `auto_scale_loss` changes nothing.
        """
        chosen = compiling.chosen_optimizer(optimizer, self.recipe)
        at_once = compiling.steps_at_once(steps_per_execution, self.recipe, bool(self.strategy))
        given = (loss, loss_weights, metrics, weighted_metrics, run_eagerly, at_once, jit_compile)
        self.trainer.compile(chosen, compiling.Compilation(optimizer == "auto", *given))

    @in_scope
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        verbose: int | str = "auto",
        callbacks: Callbacks = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: ClassWeight = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
        *,
        keep_best: bool | None = None,
        checkpoint: PathLike | None = None,
        folds: int | np.ndarray | None = None,
        refit: bool = True,
        unlabelled: Any = None,
        teacher: str | None = None,
        exclude: Any = None,
    ) -> keras.callbacks.History:
        """Trains, after appending any new words and labels. Arguments keep their Keras meaning.

        With no `epochs`, it holds out a tenth of the texts (unless it is given validation data),
        stops early, restores the best epoch and calibrates the probabilities. `keep_best=True`
        does the same within the given `epochs`. The default model scores fewer than 1,000 texts in
        `folds` instead, unless it has callbacks or was compiled in another way.
        The keys of `class_weight` are labels, or it is
        "balanced". `checkpoint` is a file for the progress so far: the same call on a model built
        with the same `seed` resumes from it. `verbose="bar"` shows one bar for all the epochs.

        `folds` is a number of folds, or an array with each row's fold.
        With it, nothing is held out and every epoch is run. It then trains once more for each
        fold, without that fold's rows, and calibrates on the answers for them. The history has
        those probabilities as `out_of_fold`, and each row's fold as `folds`. With `refit=False`
        that is all that it gives: only the folds are trained, and the model is not.

        It also learns from `unlabelled` texts, by labelling them itself or with the help of a
        `teacher`: "auto", or a sentence encoder as "hf:REPO[@REVISION]". It leaves out those that
        are validation texts, or among the texts to `exclude`, such as a test set's. With no `x`, it
        goes by the names of the labels that the model was built with.

        A model with a tuned threshold is tuned again, on the validation texts that it was never
        trained on. With too few of those, it keeps its threshold.
        """
        forking.refuse_if_forked()
        given = FitArguments(
            x=x,
            y=y,
            sample_weight=sample_weight,
            class_weight=class_weight,
            batch_size=batch_size,
            epochs=epochs,
            initial_epoch=initial_epoch,
            steps_per_epoch=steps_per_epoch,
            shuffle=shuffle,
            validation_data=validation_data,
            validation_split=validation_split,
            validation_steps=validation_steps,
            validation_batch_size=validation_batch_size,
            validation_freq=validation_freq,
            keep_best=epochs is None if keep_best is None else keep_best,
            callbacks=list(callbacks or ()),
            verbose=verbose,
            folds=folds,
            refit=refit,
            unlabelled=unlabelled,
            teacher=teacher,
            exclude=exclude,
        )
        with checkpoints.opened(checkpoint, self) as file:
            history, data = fit(self.trainer, given, file, self.origin)
        if refit and (self.goal or self.network.abstention):
            history.tuning = self._tune(self._validation_answers(data, history), bool(verbose))
        return history

    @in_scope
    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Callbacks = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """The loss and the compiled metrics, as in Keras."""
        if not kwargs.get(internals.VALIDATION_KEYWORD):
            self._require_labels()
            size = batch_size or self.recipe.batch_size
            examples = labelled_examples(x, y, sample_weight, steps=steps, step_size=size)
            count = steps and steps * (batch_size or examples.batch_size or size)
            rows = tokenize(examples, self.tokenizer)[:count]
            self.trainer.loss_kind.check_labels(rows.labels)
            x = scoring_batches(self.network, rows, batch_size).by_length()
        return super().evaluate(
            x, verbose=verbose, callbacks=callbacks, return_dict=return_dict, **kwargs
        )

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: ClassWeight = None,
        return_dict: bool = False,
    ) -> Any:
        """One update, as in Keras, after appending any new words and labels.

        If the first batch may hold only one class, give `zoo.build` the labels.
        """
        forking.refuse_if_forked()
        examples = labelled_examples(x, y, sample_weight)
        return self.trainer.train_on_batch(examples, class_weight, return_dict)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """The loss and the compiled metrics of one batch, as in Keras."""
        if self.strategy:
            return self.evaluate(x, y, None, 0, sample_weight, return_dict=return_dict)
        self._require_labels()
        examples = labelled_examples(x, y, sample_weight)
        return self.trainer.test_on_batch(examples, return_dict)

    @in_scope
    def pretrain(
        self,
        corpus: Any,
        *,
        epochs: int = 1,
        steps: int | None = None,
        validation: Any = None,
        checkpoint: PathLike | None = None,
        encoding: str | None = None,
        verbose: bool = True,
    ) -> dict[str, float]:
        """Trains the tables and the encoder on unlabelled text, by the recipe's objective.

        Args:
            corpus: A plain or gzip text file, a folder of them, or a list of texts.
            epochs: Passes over the corpus.
            steps: Stop after this many updates, if that comes first.
            validation: A held-out corpus to score at the end.
            checkpoint: A file for the progress so far. Run again, the same call resumes from it.
            encoding: Of the files; by default it is detected.
            verbose: Whether to show progress.

        Returns:
            The objective's metrics on the last text trained on, and on `validation` as `val_*`.
        """
        forking.refuse_if_forked()
        with checkpoints.opened(checkpoint, self) as file:
            given = (corpus, epochs, steps, validation, file, encoding, verbose)
            metrics = pretrain(self.trainer, *given)
        self.trainer.reset_recipe_optimizer()
        return metrics

    @in_scope
    def distill(
        self,
        texts: Any,
        teacher: Any,
        *,
        labelled: Any = None,
        augment: float | None = None,
        temperature: float = 2.0,
        teacher_labels: Sequence[Label] | None = None,
        validation_data: Any = None,
        exclude: Any = None,
        **fit_options: Any,
    ) -> keras.callbacks.History:
        """An automatic `fit` on a teacher's probabilities for `texts` and variants of them.

        Args:
            texts: Unlabelled texts. None takes those in a file of probabilities.
            teacher: A zoo model or its path, `hf:REPO`, or the path of a file of probabilities.
            labelled: Examples with true labels to train on too: a dataset, or (texts, labels).
            augment: How many variants of each text the teacher labels: 2, or for a file none.
            temperature: Divides the teacher's logits. Above 1, it shows more of its doubts.
            teacher_labels: Your names for the teacher's labels, in its order.
            validation_data: By default a tenth of `labelled`, or failing that of `texts`.
            exclude: Texts not to train on, such as a test set's. Validation texts never are.
            **fit_options: Passed to `fit`.
        """
        forking.refuse_if_forked()
        lessons = make_lessons(
            self.network,
            texts,
            open_teacher(teacher, fit_options.get("verbose") != 0, load_model),
            labelled=labelled,
            augment=augment,
            temperature=temperature,
            teacher_labels=teacher_labels,
            validation_data=validation_data,
            exclude=exclude,
            rules=checkpoints.stored_rules(fit_options.get("checkpoint")),
        )
        self.network.learn_labels(lessons.labels)
        self.trainer.refresh()
        options = {"validation_data": lessons.validation_data, "keep_best": True, **fit_options}
        return self.fit(lessons.texts, lessons.targets, **options)

    def tune_threshold(
        self,
        texts: Any,
        labels: Any = None,
        precision: float = 0.95,
        *,
        own_texts: Any = None,
        answer_unfamiliar: bool = False,
        verbose: bool = True,
    ) -> float:
        """Sets and returns `abstain_below`, so that the answers on new texts reach `precision`.

        That holds in about nine cases of ten. If these texts cannot support it, the model abstains
        on every text, and a warning says what they support. A later `fit` tunes it again.

        Args:
            texts: Texts, or a dataset of (text, label). Those that it was trained on are left out.
            labels: Their true labels.
            precision: The share of the answers that have to be right.
            own_texts: What familiar texts are like. By default they are those of the last `fit`,
                or for a model that was loaded from a file, `texts`.
            answer_unfamiliar: Whether to go by the probability alone, and not also abstain on
                texts that are unlike the model's own.
            verbose: Whether to print the threshold and the share of texts that will be answered.
        """
        goal = tuning.Goal(tuning.checked_precision(precision), answer_unfamiliar)
        answers = scores.unseen_answers(self, texts if labels is None else (texts, labels))
        if answers.is_training_data:
            raise InputError(
                "The model was trained on all of these texts, so they cannot show how often it is "
                "right. Tune on others, or use zoo.train, which can tune out of fold."
            )
        return self.tune_on_answers(answers, goal, own_texts, verbose).abstention.below

    def tune_on_answers(
        self, answers: Answers, goal: tuning.Goal, own_texts: Any, verbose: bool
    ) -> tuning.Tuning:
        """Does what `tune_threshold` does, from answers that are at hand, such as out of fold."""
        own = self.trainer.own_texts
        if own_texts is not None:
            own = tokenize(as_examples(own_texts), self.tokenizer).sample()
        self.goal = goal
        return self._take(tuning.tune(self.tokenizer, answers, goal, own), verbose)

    def _tune(self, answers: Answers | None, verbose: bool) -> tuning.Tuning:
        """Tunes after a `fit`. A model with a goal and no threshold yet has nothing to keep."""
        old = self.network.abstention
        if old is None and self.goal and answers:
            return self.tune_on_answers(answers, self.goal, None, verbose)
        own, old = self.trainer.own_texts, old or Abstention(NEVER)
        return self._take(tuning.tune_again(self.tokenizer, answers, self.goal, own, old), verbose)

    def _take(self, tuned: tuning.Tuning, verbose: bool) -> tuning.Tuning:
        self.network.abstention = tuned.abstention
        if self.record.provenance.usual and tuned.answers and tuned.answers.familiar is not None:
            usual = Usual.of(tuned.answers.probabilities, tuned.answers.familiar)
            self.record = self.record.with_facts(usual=usual)  # by the new table of familiarity
        if tuned.status != "tuned":
            logger.warning(tuned.account)
        elif verbose:
            print(tuned.account)
        return tuned

    def _validation_answers(self, data: LabelledData, history: Any) -> Answers | None:
        """Returns those for the rows that validated and were never trained on, if there are any."""
        labels = data.validation_labels
        if not len(labels) or labels.ndim > 1:
            return None
        rows = as_dataset(data.validation_texts, tf.constant(labels))
        answers = scores.unseen_answers(self, rows, notice=False, fitted=history)
        return None if answers.is_training_data else answers

    def was_trained_on(self, texts: Any) -> np.ndarray:
        """Says for each text whether a `fit` has trained on its label, or on a close copy's."""
        return trained_on(self.trainer.labelled, texts, self.tokenizer)

    def inherit(self, other: "TextClassifier") -> None:
        """Takes what `other`, whose weights this model has, knows beside its weights."""
        self.trainer.labelled, self.record = other.trainer.labelled, other.record
        self.network.abstention, self.goal = other.network.abstention, other.goal

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        return self.trainer.train_step(data)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        return self.trainer.test_step(data)

    # Answers

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Raw strings `[batch]`, or word ids `[batch, time]`, to probabilities."""
        self._require_labels()
        logits_of = calling.logits_of_texts if inputs.dtype == tf.string else calling.logits_of_ids
        return self.network.probabilities(logits_of(self.network, inputs, training))

    def compute_output_spec(self, inputs: Any, training: bool = False) -> keras.KerasTensor:
        return keras.KerasTensor((inputs.shape[0], len(self.labels)))

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Callbacks = None,
    ) -> np.ndarray:
        """Probabilities, `[texts, classes]`, with columns in the order of `labels`."""
        answer = self._answer()
        x = with_fields_joined(x, self.fields)
        batches = predicting.text_batches(x, batch_size, steps, self.recipe.batch_size)
        results = predicting.predict_batches(self, answer, batches, verbose, callbacks)
        return np.concatenate([np.zeros((0, len(self.network.labels)), np.float32), *results])

    def predict_on_batch(self, x: Any) -> np.ndarray:
        """`predict` with no progress bar, for a few texts at a time."""
        return self._answer()(as_texts(with_fields_joined(x, self.fields))).numpy()

    def classify(self, texts: Any, threshold: Threshold = None) -> list[Any]:
        """Each text's most probable label, or None where the model abstains.

        It does so on a text that is less probable than `threshold`, by default `abstain_below`,
        and once tuned, on one that is unlike its own. `threshold=0` answers every text.

        A multi-label model gives a list of the labels that reach `threshold`, by default its own.
        It also takes a dictionary by label, and uses its own for any label that is left out.
        """
        rule = (self.threshold, self.abstain_below, threshold)
        return self.assess(texts).decisions(self.network.labels, *rule)

    def assess(self, texts: Any) -> Assessment:
        """The probabilities, and for a tuned model whether each text is like its own."""
        if self.network.abstention is None or self.network.abstention.familiarity is None:
            return Assessment(self.predict(texts, verbose=0))
        answer, points = self._answer(), self.network.abstention.familiarity
        parts = [(np.zeros((0, len(self.labels)), np.float32), np.zeros(0, bool))]
        texts = with_fields_joined(texts, self.fields)
        for batch in predicting.text_batches(texts, None, None, self.recipe.batch_size):
            parts.append((answer(batch).numpy(), self._predictor.familiar(batch, points).numpy()))
        return Assessment(*map(np.concatenate, zip(*parts, strict=True)))

    def rank(self, texts: Any, k: int = 3) -> list[list[tuple[Label, float]]]:
        """Each text's `k` most probable labels, with their probabilities."""
        return self.network.labels.ranked(self.predict(texts, verbose=0), k)

    # Insight

    def explain(self, text: Any, label: Label | None = None) -> Any:
        """The words and phrases behind `label`, by default the predicted one: an `Explanation`.

        A list of texts gives a list of them.
        """
        self._require_labels()
        self._require_words()
        if isinstance(text, str):
            return deletion.explain(self._predictor, text, label)
        return [self.explain(x.decode(errors="replace"), label) for x in as_texts(text).numpy()]

    def suggest(self, texts: Any, count: int, *, exclude: Any = None) -> list[int]:
        """The positions in `texts` of the `count` most worth labelling next, the best first.

        They are uncertain and unlike each other. None is blank, a repeat, a text that `fit` was
        given a label for, or among those to `exclude`, so there may be fewer than `count`.
        """
        from mvcnn_tf.evaluation import suggesting  # with scikit-learn, which is slow to import

        self._require_labels()
        chunks = as_examples(texts).texts().as_numpy_iterator()
        rows = enumerate(text.decode(errors="replace") for chunk in chunks for text in chunk)
        self.trainer.labelled.warn_if_missing()
        is_labelled = self.trainer.labelled.holds
        return suggesting.suggest(self, rows, count, is_labelled, as_strings(exclude))

    def top_ngrams(self, texts: Any, count: int = 5) -> list[filters.Filter]:
        """For each filter of the first convolution, the n-grams in `texts` that excite it most."""
        self._require_words()
        return filters.top_ngrams(self.network, texts, count)

    def encode(self, texts: Any) -> np.ndarray:
        """Sentence vectors, `[texts, dim]`: what `encoder` gives and the head takes."""
        self._require_words()
        parts = map(self._predictor.sentence_vectors, as_examples(texts).texts())
        return np.concatenate([np.zeros((0, self.network.head.width), np.float32), *parts])

    def word_vectors(self, channel: int | None = None) -> Any:
        """One channel's word vectors, or all channels joined, as gensim `KeyedVectors`."""
        self._require_words()
        return keyed_vectors(self.network, channel)

    def summary(self, *args: Any, **kwargs: Any) -> None:
        """Prints the layers from words to logits. Takes the arguments of Keras's `summary`."""
        summary.as_graph(self.network, self.name).summary(*args, **{"expand_nested": True} | kwargs)
        if note := summary.uncounted(self.network):
            (kwargs.get("print_fn") or print)(note)

    def count_params(self) -> int:
        """As in Keras, with a warning if the first `fit` has yet to make some of the weights."""
        if note := summary.uncounted(self.network):
            logger.warning(note)
        return super().count_params()

    # Files

    def folded(self) -> Folded:
        """The arrays and operations that predictions and exports are made from."""
        self._require_labels()
        self._require_words()
        record = self.current_record()
        facts: dict[str, Any] = {"provenance": record.provenance, "familiarity": record.familiarity}
        facts["holds_shipped_weights"] = not self.origin.is_from_scratch
        return dataclasses.replace(fold(self.network), **facts)

    def current_record(self) -> Record:
        """Where the model came from, with its id."""
        return self.record.brought_up_to_date(self.network, self.name, self.trainer.labelled.digest)

    def answerer(self) -> Answerer:
        """The model as `mvcnn_runtime.compare` and `evaluate` take it."""
        rules = (self.network.labels, self.threshold, self.abstain_below, self.assess)
        tokenizer = (self.tokenizer.max_tokens, self.tokenizer.version)
        provenance = self.current_record().provenance
        return Answerer(*rules, tokenizer, lambda: self.trainer.labelled, provenance)

    def export(
        self,
        filepath: PathLike,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        *,
        quantize: bool = False,
        max_size: int | str | None = None,
        texts: Any = None,
        labels: Any = None,
    ) -> Path:
        """Writes the model for serving, and returns its path.

        Args:
            filepath: A folder. For ONNX and LiteRT it may be a `.onnx` or `.tflite` file.
            format: "tf_saved_model" (or "savedmodel"), "runtime", "onnx" or "litert".
            verbose: Keras's argument. Nothing is printed.
            quantize: Whether the tables take a byte a value.
            max_size: For the runtime, the most that the file may take: bytes, or such as "2MB".
            texts: With `max_size`, texts like those that will come. They guide what is kept.
            labels: Theirs, which a model that abstains needs, to tune its threshold again.
        """
        write = exporter(format)
        shrinking.check_options(format, max_size, texts is not None or labels is not None)
        if max_size is not None and is_chief(self.strategy):
            options = (filepath, max_size, texts, labels, quantize)
            return outside_strategy(lambda: shrinking.export_within(self, *options).path)
        folded = self.folded()
        if not is_chief(self.strategy):
            return Path(filepath)
        return outside_strategy(lambda: write(folded, filepath, quantize))

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """Writes a `.keras` file. A write that fails leaves what was there.

        The file holds no hashes of training texts. Of several workers, only the chief writes.
        """
        if Path(filepath).suffix != ".keras":
            raise InputError(f"A model's file name must end in .keras, unlike {filepath}.")
        if not overwrite and Path(filepath).exists():
            raise FileExistsError(f"{filepath} exists, and overwrite is False.")
        self._require_words()
        if not is_chief(self.strategy):
            return
        path, self.record = Path(filepath), outside_strategy(self.current_record)
        with staged(path) as draft:
            written = draft.with_name(f"as-written-{draft.name}")
            outside_strategy(functools.partial(super().save, written, **kwargs))
            archive.write_canonical(written, draft, self.record.provenance)
            written.unlink()
        is_a_runs_own = path.name == run_files.MODEL_FILE and run_files.own_record(path.parent)
        if is_a_runs_own and self.trainer.labelled:
            with staged(path.with_name(run_files.HASHES_FILE)) as draft:
                self.trainer.labelled.write(draft)

    # How Keras stores it

    def get_config(self) -> dict[str, Any]:
        self._require_words()  # or saving and pickling would lose the channels in silence
        return {
            "name": self.name,
            **stored.fixed_settings(self.network, self.recipe, self.origin),
            **stored.learned_settings(self.network, self.trainer.fits),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        forking.refuse_if_forked()
        return cls(**stored.classifier_arguments(config, custom_objects))

    def lookup_tables(self) -> list[tf.lookup.StaticHashTable]:
        return self.network.lookup_tables()

    def get_build_config(self) -> None:
        return None

    def get_compile_config(self) -> dict[str, Any]:
        return self.trainer.compile_config()

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.trainer.compile_from_config(config)

    def save_own_variables(self, store: Any) -> None:
        self._require_words()
        settings = stored.learned_settings(self.network, self.trainer.fits)
        settings["optimizer_built"] = self.trainer.has_optimizer_state
        settings["is_from_scratch"] = self.origin.is_from_scratch
        settings["goal"] = self.goal and dataclasses.asdict(self.goal)
        settings["text_hashes"] = self.trainer.labelled.digest
        arrays.write_arrays(store, self.network, settings, self.record)

    @in_scope
    def load_own_variables(self, store: Any) -> None:
        if not arrays.has_named_arrays(store):
            with self.trainer.trying_a_random_start(True):  # Such a file has plain tables.
                legacy.read_arrays(store, self.network)
            self.trainer.labelled = legacy.labelled_texts({"fits": self.trainer.fits})
            self.abstain_below = None
            self.trainer.refresh()
            return
        threshold = self.threshold
        with self.trainer.trying_a_random_start(legacy.lack_a_factorised_table(store.keys())):
            settings, self.network.abstention, self.record = arrays.read_arrays(store, self.network)
        self.trainer.refresh()
        self.trainer.count_fits(settings["fits"])
        if "text_hashes" not in settings:
            self.trainer.labelled = legacy.labelled_texts(settings)
        elif settings["text_hashes"] != self.trainer.labelled.digest:
            self.trainer.labelled = LabelledTexts.missing(settings["text_hashes"])
        is_from_scratch = bool(settings.get("is_from_scratch"))
        self.origin = dataclasses.replace(self.origin, is_from_scratch=is_from_scratch)
        self.goal = tuning.Goal(**settings["goal"]) if settings.get("goal") else None
        if self.threshold != threshold:
            self.trainer.compile(self.optimizer)
        self.trainer.expect_optimizer_state(settings["optimizer_built"])

    def __dir__(self) -> list[str]:
        """Keras would store each layer that it finds here again, by its attribute's name."""
        holding_layers = {"backbone", "embedding", "encoder", "layers", "_predictor"}
        return [name for name in super().__dir__() if name not in holding_layers]

    def __reduce__(self) -> tuple[Any, ...]:
        return forking.unpickled, super().__reduce__()

    @property
    def _predictor(self) -> Predictor:
        """It follows the weights as they change, and is made again when the network grows."""
        network = self.network
        if self._predictions.made_for != (network, network.revision):
            self._predictions = _Predictions((network, network.revision), Predictor(fold(network)))
        return self._predictions.predictor

    def _answer(self) -> Any:
        self._require_labels()
        return self if self.run_eagerly else self._predictor.probabilities

    def _require_labels(self) -> None:
        forking.refuse_if_forked()
        if not self.network.labels:
            raise InputError("This model has no labels yet. Train it on labelled texts first.")
        if not self.trainer.fits and not self._has_warned_untrained:
            self._has_warned_untrained = True
            logger.warning(
                "This model has labels but has not been trained on them, so its answers mean "
                "nothing yet. Call fit first."
            )

    @in_scope
    def _require_words(self) -> None:
        forking.refuse_if_forked()
        self.network.read_channels(self.recipe.vector_range)
        self.trainer.refresh()


def load_model(path: PathLike) -> TextClassifier:
    """Opens a `.keras` file, or the one in a run folder or in `hf:REPO`, and runs no code."""
    forking.refuse_if_forked()
    model = archive.read_model(path)
    if not model.trainer.labelled:
        model.trainer.labelled = archive.read_labelled(path, model.trainer.labelled.digest)
    reading = with_its_runs_reading(model.record.provenance, Path(path)).reading
    model.record = model.record.with_facts(reading=reading)
    if (precision := legacy.precision_in_run(path, model.abstain_below)) and model.goal is None:
        model.goal = tuning.Goal(precision, model.network.abstention.familiarity is None)
    return model
