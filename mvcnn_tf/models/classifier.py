"""The one classifier: Keras's `compile`, `fit`, `evaluate` and `save`, on raw text."""

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_tf.channels.loading import ChannelSet
from mvcnn_tf.channels.source import Sentences
from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.split import held_out
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.evaluation.exact_match import ExactMatch
from mvcnn_tf.models import fitting, priming
from mvcnn_tf.models.answering import AnsweringNetwork
from mvcnn_tf.models.labels import Label, Labels
from mvcnn_tf.scopes import alone
from mvcnn_tf.training import distillation, pretraining
from mvcnn_tf.training.callbacks import KeepBestEpoch, LinearDecay
from mvcnn_tf.training.checkpoint import Checkpoint, EpochCheckpoint
from mvcnn_tf.training.distribution import copy_from_chief, in_scope, is_chief
from mvcnn_tf.training.optimizers import OPTIMIZERS
from mvcnn_tf.training.seeding import derive_seed, reseed_dropout

_STEPS_AT_ONCE_FOR_TINY_BATCHES = 32


@keras.saving.register_keras_serializable("mvcnn_tf")
class TextClassifier(AnsweringNetwork):
    """A compiled `keras.Model` that takes raw strings. `zoo.build` makes one.

    Texts are a list, array or Series of strings, or a `tf.data.Dataset` of (text, label).
    Labels are strings, integers or booleans, rows of class probabilities, or for a multi-label
    model a list of labels for each text.
    """

    def __init__(self, *parts: Any, channels: ChannelSet | None = None, **kwargs: Any) -> None:
        super().__init__(*parts, **kwargs)
        self._unread_channels = channels  # read once the training text says which words matter
        self._trained_labels = len(self._labels) if self._fits else 0
        self.compile()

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

        `optimizer="auto"` is the recipe's, with its decay. `jit_compile` is about the numeric
        part of a training step; "auto" compiles the batch shapes that will repay it.
        """
        self._recipe_optimizer = optimizer == "auto"
        self._xla_mode = jit_compile
        # In a closure, where Keras does not take the metrics for layers of the model.
        given = (loss, loss_weights, metrics, weighted_metrics, run_eagerly)
        self._compiled_with = lambda: given
        if self._recipe_optimizer:
            optimizer = OPTIMIZERS[self.recipe.optimizer](self.recipe.learning_rate)
        if self._strategy:
            steps_per_execution = 1
        elif steps_per_execution is None:
            tiny = self.recipe.batch_size < 8
            steps_per_execution = _STEPS_AT_ONCE_FOR_TINY_BATCHES if tiny else 1
        if self.multi_label:
            loss = "binary_crossentropy" if loss == "categorical_crossentropy" else loss
            if isinstance(metrics, list | tuple):
                ours = [m == "accuracy" or isinstance(m, ExactMatch) for m in metrics]
                metrics = [
                    ExactMatch(self.threshold) if replace else metric
                    for metric, replace in zip(metrics, ours, strict=True)
                ]
        super().compile(
            optimizer=optimizer,
            loss=loss,
            loss_weights=loss_weights,
            metrics=list(metrics) if isinstance(metrics, tuple) else metrics,
            weighted_metrics=weighted_metrics,
            run_eagerly=run_eagerly,
            steps_per_execution=steps_per_execution,
            jit_compile=False,
            auto_scale_loss=auto_scale_loss,
        )

    @in_scope
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        verbose: int | str = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
        *,
        keep_best: bool | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> keras.callbacks.History:
        """Trains, after appending any new words and labels. Arguments keep their Keras meaning.

        With no `epochs`, it holds out a tenth of the texts (unless it is given validation data),
        stops early, restores the best epoch and calibrates the probabilities. `keep_best=True`
        does the same within the given `epochs`. The keys of `class_weight` are labels, or it is
        "balanced". `checkpoint` is a file for the progress so far: the same call on a model built
        with the same `seed` resumes from it.
        """
        keep_best = epochs is None if keep_best is None else keep_best
        size = batch_size or self.recipe.batch_size
        limit = steps_per_epoch and steps_per_epoch * (epochs or self.recipe.max_epochs)
        examples = fitting.labelled_examples(x, y, sample_weight, steps=limit, step_size=size)
        size = batch_size or examples.batch_size or size
        train = tokenize(examples, self.tokenizer)
        labels = self._labels.extended(train.labels)
        fitting.check_classes(train, self._labels, labels)
        fitting.notice_cut_texts(train, self.tokenizer.max_tokens)

        validation, validation_size = None, validation_batch_size or size
        if validation_data is not None:
            given = fitting.validation_examples(
                validation_data, steps=validation_steps, step_size=validation_size
            )
            validation = tokenize(given, self.tokenizer)
            validation_size = validation_batch_size or given.batch_size or size
        elif validation_split:
            point = fitting.split_point(len(train), validation_split)
            train, validation = train[:point], train[point:]
        elif keep_best and (held := held_out(examples)).any():
            train, validation = train[~held], train[held]

        # Everything that can be refused comes before the model changes.
        targets = labels.targets(train.labels)
        if class_weight:
            weights = train.weights * labels.weights(class_weight, targets)
            train = dataclasses.replace(train, weights=weights)
        if validation is not None:
            validation = validation[: validation_steps and validation_steps * validation_size]
            validation = fitting.with_known_labels(validation, labels)
            labels.targets(validation.labels)

        self._learn_words(train.word_counts(), train.sentences, self.recipe.max_words)
        self._learn_labels(labels)
        if self.recipe.pretrain_epochs and not self._fits:
            pretraining.pretrain_on_task(self, train, verbose=bool(verbose))

        if keep_best and not (batch_size or examples.batch_size):
            size = fitting.automatic_batch_size(self.recipe, len(train))
        batches = Batches(train, None if self._lexicon else self._vocabulary, targets, size)
        steps = steps_per_epoch or batches.steps
        single_pass = False
        if epochs is None:
            epochs = initial_epoch + fitting.automatic_epochs(self.recipe, steps)
            single_pass = epochs - initial_epoch == 1 < self.recipe.max_epochs
        self._plan_xla(batches.shapes((epochs - initial_epoch) * steps), self._xla_mode)
        seed = self._begin_run(train, targets, drops_out=not single_pass)

        callbacks = list(callbacks or ())
        ours = fitting.rate_callbacks(self.recipe, callbacks) if self._recipe_optimizer else []
        if keep_best:
            keeper = fitting.best_epoch_keeper(self, steps, initial_epoch, epochs, validation)
            ours.append(keeper)
        saver = None
        if checkpoint is not None:
            settings = (self._origin, self.recipe, seed, labels.names, size, steps, epochs)
            stamp = fitting.fingerprint(settings, train, validation)
            saver = EpochCheckpoint(Checkpoint(Path(checkpoint), self._run_state(ours), stamp))
            initial_epoch = max(initial_epoch, saver.position.blocks)
            callbacks.append(saver)
        scored = None if validation is None else self._batches(validation, validation_batch_size)
        try:
            history = super().fit(
                batches.shuffled(seed, initial_epoch) if shuffle else batches.in_order().repeat(),
                epochs=epochs,
                verbose=verbose,
                callbacks=[*ours, *callbacks],
                validation_data=scored and scored.by_length(),
                shuffle=False,
                initial_epoch=initial_epoch,
                steps_per_epoch=steps,
                validation_freq=validation_freq,
            )
        finally:
            for callback in ours:
                if isinstance(callback, LinearDecay):
                    callback.restore()
        if saver:
            history.history = saver.position.metrics
            history.epoch = list(range(len(history.history.get("loss", ()))))
        if keep_best:
            history._kept_epoch = keeper.kept_epoch
            self._settle(validation)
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
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """The loss and the compiled metrics, as in Keras."""
        if not kwargs.get("_use_cached_eval_dataset"):  # Keras's own validation passes batches
            self._require_labels()
            size = batch_size or self.recipe.batch_size
            examples = fitting.labelled_examples(x, y, sample_weight, steps=steps, step_size=size)
            rows = steps and steps * (batch_size or examples.batch_size or size)
            x = self._batches(tokenize(examples, self.tokenizer)[:rows], batch_size).by_length()
        return super().evaluate(
            x, verbose=verbose, callbacks=callbacks, return_dict=return_dict, **kwargs
        )

    @in_scope
    def pretrain(
        self,
        corpus: Any,
        *,
        epochs: int = 1,
        steps: int | None = None,
        validation: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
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
        return pretraining.pretrain(
            self, corpus, epochs, steps, validation, checkpoint, encoding, verbose
        )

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
        settings = (labelled, augment, temperature, teacher_labels, validation_data, exclude)
        return distillation.distill(self, texts, teacher, *settings, fit_options)

    def save(self, filepath: str | os.PathLike[str], overwrite: bool = True, **kwargs: Any) -> None:
        """Writes a `.keras` file. A write that fails leaves what was there.

        Of several workers, only the chief writes.
        """
        if Path(filepath).suffix != ".keras":
            raise InputError(f"A model's file name must end in .keras, unlike {filepath}.")
        if not overwrite and Path(filepath).exists():
            raise FileExistsError(f"{filepath} exists, and overwrite is False.")
        self._require_words()
        if is_chief(self._strategy):
            with staged(filepath) as draft:
                alone(functools.partial(super().save, draft, **kwargs))

    def get_config(self) -> dict[str, Any]:
        self._require_words()  # or saving and pickling would lose the channels in silence
        return super().get_config()

    def get_compile_config(self) -> dict[str, Any]:
        optimizer = self.optimizer
        return {
            **super().get_compile_config(),
            "optimizer": keras.saving.serialize_keras_object(optimizer),
            "jit_compile": self._xla_mode,
            "recipe_optimizer": self._recipe_optimizer,
            "optimizer_built": optimizer is not None and optimizer.built,
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        arguments = keras.saving.deserialize_keras_object(config)
        from_recipe, built = arguments.pop("recipe_optimizer"), arguments.pop("optimizer_built")
        self.compile(**arguments)
        self._recipe_optimizer = from_recipe
        if built:
            self.optimizer.build(self.trainable_variables)

    @in_scope
    def _learn_words(self, counts: Mapping[str, int], sentences: Sentences, limit: int) -> None:
        """Appends up to `limit` of the most frequent new words, and reads the channels if due."""
        if self._unread_channels is None:
            if not (self._lexicon and self._lexicon.learns_new_words(self.embedding)):
                self._add_words(self._vocabulary.extended(list(counts)[:limit]))
            return
        vocabulary = self._vocabulary.extended(list(counts)[:limit])
        words, tables = self._unread_channels.load(vocabulary.words, sentences, self._seed)
        self._add_words(vocabulary.extended(words), tables)
        self._unread_channels = None

    def _learn_labels(self, labels: Labels) -> None:
        was_multi_label = self.multi_label
        self._add_labels(labels)
        if self.multi_label != was_multi_label:
            self._compile_again()

    def _begin_run(self, train: Tokenized, targets: np.ndarray, drops_out: bool) -> int:
        """Readies the weights, the optimizer and the metrics, and returns the run's seed."""
        seed = derive_seed(self._seed, self._fits)
        reseed_dropout(self, seed)
        priming.prime(self, train, targets, self._trained_labels, drops_out)
        self._fits, self._trained_labels = self._fits + 1, len(self._labels)
        self._create_state(tf.constant(targets[:1]), len(self._labels))
        copy_from_chief(self._strategy, self.weights)
        return seed

    def _settle(self, validation: Tokenized | None) -> None:
        """Once the best epoch is restored."""
        self._restart()  # The optimizer's state belongs to the last epoch.
        if validation is not None:
            priming.calibrate(self, validation)
        if self.multi_label:
            self._compile_again()

    def _require_words(self) -> None:
        if self._unread_channels is not None and self._unread_channels.always_at_hand:
            self._learn_words({}, list, 0)
        if self._unread_channels is not None:
            raise InputError("The channels are read by the first fit or pretrain. Run one first.")

    def _compile_again(self) -> None:
        """With the same arguments, since `multi_label` or `threshold` has changed."""
        from_recipe, at_once = self._recipe_optimizer, self.steps_per_execution
        self.compile(self.optimizer, *self._compiled_with(), at_once, self._xla_mode)
        self._recipe_optimizer = from_recipe

    def _run_state(self, callbacks: Sequence[keras.callbacks.Callback]) -> list[Any]:
        """All that changes during the epochs, but for the rate, which follows from their number."""
        return [
            *self._learned_variables(),
            *(variable for variable in self.variables if "seed_generator" in variable.path),
            *(v for v in self.optimizer.variables if v.name != "learning_rate"),
            *(v for keeper in callbacks if isinstance(keeper, KeepBestEpoch) for v in keeper.state),
        ]

    def _for_loss(self, targets: tf.Tensor) -> tf.Tensor:
        name = self.loss if isinstance(self.loss, str) else getattr(self.loss, "name", "")
        if targets.shape.rank > 1:
            return tf.cast(targets, tf.float32)
        if "sparse" in (name or self.loss.__name__).lower():
            return targets
        return tf.one_hot(targets, len(self._labels))
