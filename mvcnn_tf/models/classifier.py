"""The one classifier: Keras's `fit`, `evaluate` and `predict`, on raw text."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.atomic import staged
from mvcnn_tf.channels.loading import ChannelSet
from mvcnn_tf.channels.source import Sentences
from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.examples import as_examples, as_texts
from mvcnn_tf.datasets.split import held_out
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.errors import InputError
from mvcnn_tf.evaluation.calibration import fit_temperature
from mvcnn_tf.export.saved_model import export_saved_model
from mvcnn_tf.models import fitting
from mvcnn_tf.models.labels import Label
from mvcnn_tf.models.network import TextNetwork
from mvcnn_tf.text.vocabulary import RESERVED
from mvcnn_tf.training import pretraining
from mvcnn_tf.training.callbacks import LinearDecay
from mvcnn_tf.training.optimizers import OPTIMIZERS
from mvcnn_tf.training.seeding import derive_seed, reseed_dropout

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_SCORING_BATCH = 200
_STEPS_AT_ONCE_FOR_TINY_BATCHES = 32


@keras.saving.register_keras_serializable("mvcnn_tf")
class TextClassifier(TextNetwork):
    """A compiled `keras.Model` that takes raw strings. `zoo.build` makes one.

    Texts are a list, array or Series of strings, or a `tf.data.Dataset` of (text, label).
    Labels are strings, integers or booleans, or rows of class probabilities.
    """

    def __init__(self, *parts: Any, channels: ChannelSet | None = None, **kwargs: Any) -> None:
        super().__init__(*parts, **kwargs)
        self._unread_channels = channels  # read once the training text says which words matter
        self.compile()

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
        if self._recipe_optimizer:
            optimizer = OPTIMIZERS[self.recipe.optimizer](self.recipe.learning_rate)
        if steps_per_execution is None:
            tiny = self.recipe.batch_size < 8
            steps_per_execution = _STEPS_AT_ONCE_FOR_TINY_BATCHES if tiny else 1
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
        class_weight: Mapping[Any, float] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
        *,
        keep_best: bool | None = None,
    ) -> keras.callbacks.History:
        """Trains, after appending any new words and labels. Arguments keep their Keras meaning.

        With no `epochs`, it holds out a tenth of the texts (unless it is given validation data),
        stops early, restores the best epoch and calibrates the probabilities. `keep_best=True`
        does the same within the given `epochs`. The keys of `class_weight` are labels.
        """
        keep_best = epochs is None if keep_best is None else keep_best
        size = batch_size or self.recipe.batch_size
        limit = steps_per_epoch and steps_per_epoch * (epochs or self.recipe.max_epochs)
        examples = fitting.labelled_examples(x, y, sample_weight, steps=limit, step_size=size)
        size = batch_size or examples.batch_size or size
        train = tokenize(examples, self.tokenizer)
        labels = self._labels.extended(train.labels)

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
            labels.targets(validation.labels)
        self._learn_words(train.word_counts(), train.sentences, self.recipe.max_words)
        self._add_labels(labels)
        if self.recipe.pretrain_epochs and not self._fits:
            pretraining.pretrain_on_task(self, train, verbose=bool(verbose))

        if keep_best and not (batch_size or examples.batch_size):
            size = fitting.automatic_batch_size(self.recipe, len(train))
        batches = Batches(train, self._vocabulary, targets, size)
        steps = steps_per_epoch or batches.steps
        if epochs is None:
            epochs = initial_epoch + fitting.automatic_epochs(self.recipe, steps)
        passes = (epochs - initial_epoch) * steps / batches.steps
        shapes = batches.full_batches_by_width().items()
        self._plan_xla({(size, width): n * passes for width, n in shapes}, self._xla_mode)
        seed = derive_seed(self._seed, self._fits)
        reseed_dropout(self, seed)
        self._fits += 1
        self._temperature.assign(1.0)
        self._create_state(tf.constant(targets[:1]), len(labels))

        callbacks = list(callbacks or ())
        ours = fitting.rate_callbacks(self.recipe, callbacks) if self._recipe_optimizer else []
        if keep_best:
            ours.append(fitting.best_epoch_keeper(self.recipe, steps, initial_epoch, epochs))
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
        if keep_best:
            self._restart()  # The optimizer's state belongs to the last epoch, not the best.
            if scored:
                self._calibrate(scored)
        return history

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

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
    ) -> np.ndarray:
        """Probabilities, `[texts, classes]`, with columns in the order of `labels`."""
        self._require_labels()
        size = batch_size or self.recipe.batch_size
        examples = as_examples(x, steps=steps, step_size=size)
        if batch_size or steps:
            texts = examples.texts().rebatch(batch_size or examples.batch_size or size)
        else:
            texts = examples.texts()
        if texts.cardinality() < 1 and next(iter(texts), None) is None:
            return np.zeros((0, len(self._labels)), np.float32)
        return super().predict(texts, verbose=verbose, steps=steps, callbacks=callbacks)

    def predict_on_batch(self, x: Any) -> np.ndarray:
        """`predict` without its fixed cost, for a few texts at a time."""
        return super().predict_on_batch(as_texts(x))

    def make_predict_function(self, force: bool = False) -> None:
        if force or self.predict_function is None:
            answer = self.predict_step if self.run_eagerly else _over_texts(self.predict_step)
            self.predict_function = lambda batches: tf.concat(
                [answer(keras.utils.unpack_x_y_sample_weight(batch)[0]) for batch in batches], 0
            )

    def classify(self, texts: Any) -> list[Label]:
        """The most probable label of each text."""
        labels = self.labels
        return [labels[column] for column in self.predict(texts, verbose=0).argmax(1)]

    def encode(self, texts: Any) -> np.ndarray:
        """Sentence vectors, `[texts, dim]`: what `encoder` gives and the head takes."""
        self._require_words()
        if self._encode_function is None:
            self._encode_function = _over_texts(self._sentence_vectors)
        none = np.zeros((0, self.encoder.output_shape[-1]), np.float32)
        return np.concatenate([none, *map(self._encode_function, as_examples(texts).texts())])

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

    def word_vectors(self, channel: int | None = None) -> "KeyedVectors":
        """One channel's word vectors, or all channels joined, as gensim `KeyedVectors`."""
        from gensim.models import KeyedVectors

        self._require_words()
        chosen = range(len(self.embedding.dims)) if channel is None else [channel]
        table = np.hstack([self.embedding.get_channel(number)[RESERVED:] for number in chosen])
        vectors = KeyedVectors(table.shape[1])
        vectors.add_vectors(self._vocabulary.words, table)
        return vectors

    def save(self, filepath: str | os.PathLike[str], overwrite: bool = True, **kwargs: Any) -> None:
        """Writes a `.keras` file. A write that fails leaves what was there."""
        if Path(filepath).suffix != ".keras":
            raise InputError(f"A model's file name must end in .keras, unlike {filepath}.")
        if not overwrite and Path(filepath).exists():
            raise FileExistsError(f"{filepath} exists, and overwrite is False.")
        with staged(filepath) as draft:
            super().save(draft, **kwargs)

    def export(
        self,
        filepath: str | os.PathLike[str],
        format: str = "tf_saved_model",
        verbose: bool | None = None,
    ) -> None:
        """Writes a SavedModel for TF Serving, which takes raw text, to the folder `filepath`."""
        if format not in ("tf_saved_model", "savedmodel"):
            raise InputError(f"Cannot export as {format!r}. The only format is 'tf_saved_model'.")
        self._require_labels()
        self._require_words()
        export_saved_model(self, filepath)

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

    def _learn_words(self, counts: Mapping[str, int], sentences: Sentences, limit: int) -> None:
        """Appends up to `limit` of the most frequent new words, and reads the channels if due."""
        vocabulary = self._vocabulary.extended(list(counts)[:limit])
        if self._unread_channels is None:
            self._add_words(vocabulary)
            return
        words, tables = self._unread_channels.load(vocabulary.words, sentences, self._seed)
        self._add_words(vocabulary.extended(words), tables)
        self._unread_channels = None

    def _require_words(self) -> None:
        if self._unread_channels is not None:
            raise InputError("The channels are read by the first fit or pretrain. Run one first.")

    def _batches(self, examples: Tokenized, size: int | None) -> Batches:
        targets = self._labels.targets(examples.labels)
        return Batches(examples, self._vocabulary, targets, size or _SCORING_BATCH)

    def _for_loss(self, targets: tf.Tensor) -> tf.Tensor:
        name = self.loss if isinstance(self.loss, str) else getattr(self.loss, "name", "")
        if targets.shape.rank > 1 or "sparse" in (name or self.loss.__name__).lower():
            return targets
        return tf.one_hot(targets, len(self._labels))

    def _calibrate(self, validation: Batches) -> None:
        def logits(ids: tf.Tensor, *rest: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return self._logits_of_ids(ids), *rest

        batches = validation.by_length()
        traced = tf.function(logits, batches.element_spec, autograph=False)
        columns = zip(*(traced(*batch) for batch in batches), strict=True)
        self._temperature.assign(fit_temperature(*map(np.concatenate, columns)))


def _over_texts(function: Callable[[tf.Tensor], tf.Tensor]) -> Any:
    """`function`, traced once for any number of texts."""
    texts = tf.TensorSpec([None], tf.string)
    return tf.function(function, autograph=False).get_concrete_function(texts)
