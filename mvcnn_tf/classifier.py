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

from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Label, Labels, Threshold, checked_threshold
from mvcnn_tf import forking, internals
from mvcnn_tf.channels.loading import ChannelSet
from mvcnn_tf.datasets.batches import Batch, Batches
from mvcnn_tf.datasets.examples import as_examples, as_texts, labelled_examples
from mvcnn_tf.datasets.targets import extended_labels
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.evaluation import deletion, filters, predicting
from mvcnn_tf.export import exporter
from mvcnn_tf.export.vectors import keyed_vectors
from mvcnn_tf.layers import MultichannelEmbedding
from mvcnn_tf.network import DropoutRates, Folded, Network, Parts, Predictor, calling, fold, summary
from mvcnn_tf.scopes import outside_strategy
from mvcnn_tf.seeding import derive_seed
from mvcnn_tf.storage import archive, arrays, legacy
from mvcnn_tf.storage import config as stored
from mvcnn_tf.text.tokenizer import MAX_TOKENS, Tokenizer
from mvcnn_tf.text.vocabulary import Vocabulary
from mvcnn_tf.training import compiling, fit_data, pretraining, priming, single_batches, step
from mvcnn_tf.training.calibration import calibrate
from mvcnn_tf.training.distillation import make_lessons
from mvcnn_tf.training.distribution import copy_from_chief, in_scope, is_chief
from mvcnn_tf.training.epochs import best_epoch_keeper, epoch_checkpoint, rate_callbacks
from mvcnn_tf.training.penalties import set_penalties
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.schedule import Schedule, make_schedule
from mvcnn_tf.training.stepping import SteppingModel
from mvcnn_tf.training.teachers import open_teacher

logger = logging.getLogger(__name__)

Callbacks = Sequence[keras.callbacks.Callback] | None
PathLike = str | os.PathLike[str]


@keras.saving.register_keras_serializable("mvcnn_tf")
class TextClassifier(SteppingModel):
    """A compiled `keras.Model` that takes raw strings. `zoo.build` makes one.

    Texts are a list, array or column of strings, or a `tf.data.Dataset` of (text, label).
    Labels are strings, integers or booleans, rows of class probabilities, or for a multi-label
    model a list of labels for each text.

    Attributes:
        network: The tokenizer, the vocabulary, the labels and the layers.
        recipe: How it is trained.
        origin: How the zoo built it.
        fits: How many times it has been trained on labels.
        kept_epoch: The one that the last `fit` restored, counted from 0, if it chose one.
        step_settings: What the last `fit` decided about its training steps.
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
        max_tokens: int = MAX_TOKENS,
        origin: stored.Origin | None = None,
        seed: int = 0,
        fits: int = 0,
        multi_label: bool = False,
        threshold: float = 0.5,
        linear_buckets: int | None = None,
        **kwargs: Any,
    ) -> None:
        if keras.backend.backend() != "tensorflow":
            raise InputError("These models need Keras on TensorFlow. Set KERAS_BACKEND=tensorflow.")
        forking.refuse_if_forked()
        super().__init__(**kwargs)
        self.recipe = recipe = recipe or Recipe()
        self.origin = origin or stored.Origin()
        self.fits = fits
        self.threshold = threshold
        self.kept_epoch: int | None = None
        self._has_warned_untrained = False
        self.step_settings = step.StepSettings(recipe.linear_rate, recipe.learning_rate)

        parts = encoder if isinstance(encoder, Parts) else Parts(encoder)
        dropout = DropoutRates(recipe.word_dropout, recipe.vector_dropout, recipe.dropout)
        tokenizer, vocabulary = Tokenizer(max_tokens), Vocabulary(words)
        self.network = Network(embedding, parts, tokenizer, vocabulary, dropout, seed, channels)
        self.network.labels = Labels(labels, multi_label)
        self.network.head.start_afresh(len(self.labels), linear_buckets)
        self._trained_classes = len(self.labels) if fits else 0

        self._network_layers: list[keras.layers.Layer] = []
        self.network.on_growth = self._follow_network
        self._follow_network()
        self.built = True  # with no `build`, after which Keras would take no new layers
        self.compile()

    @property
    def labels(self) -> list[Label]:
        """The classes, in the order of `predict`'s columns."""
        return list(self.network.labels.values)

    @property
    def multi_label(self) -> bool:
        """Whether a text takes every label whose probability reaches `threshold`."""
        return self.network.labels.multi

    @property
    def threshold(self) -> float:
        return self._threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self._threshold = checked_threshold(value)

    @property
    def tokenizer(self) -> Tokenizer:
        return self.network.tokenizer

    @property
    def embedding(self) -> MultichannelEmbedding:
        return self.network.input_stage.embedding

    @property
    def encoder(self) -> keras.Model:
        return self.network.encoder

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

        `optimizer="auto"` is the recipe's, with its decay. `jit_compile` is about the numeric
        part of a training step; "auto" compiles the batch shapes that will repay it. The model
        computes in float32 under any policy, so `auto_scale_loss` changes nothing.
        """
        chosen = compiling.chosen_optimizer(optimizer, self.recipe)
        at_once = compiling.steps_at_once(steps_per_execution, self.recipe, bool(self.strategy))
        given = (loss, loss_weights, metrics, weighted_metrics, run_eagerly, at_once, jit_compile)
        self._compilation = compiling.Compilation(optimizer == "auto", *given)
        self._compile_with(chosen)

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
        class_weight: fit_data.ClassWeight = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
        *,
        keep_best: bool | None = None,
        checkpoint: PathLike | None = None,
    ) -> keras.callbacks.History:
        """Trains, after appending any new words and labels. Arguments keep their Keras meaning.

        With no `epochs`, it holds out a tenth of the texts (unless it is given validation data),
        stops early, restores the best epoch and calibrates the probabilities. `keep_best=True`
        does the same within the given `epochs`. The keys of `class_weight` are labels, or it is
        "balanced". `checkpoint` is a file for the progress so far: the same call on a model built
        with the same `seed` resumes from it.
        """
        forking.refuse_if_forked()
        network, recipe, callbacks = self.network, self.recipe, list(callbacks or ())
        given = fit_data.FitArguments(
            batch_size=batch_size,
            epochs=epochs,
            initial_epoch=initial_epoch,
            steps_per_epoch=steps_per_epoch,
            class_weight=class_weight,
            keep_best=epochs is None if keep_best is None else keep_best,
            validation_data=validation_data,
            validation_split=validation_split,
            validation_steps=validation_steps,
            validation_batch_size=validation_batch_size,
        )

        # Examples
        data = fit_data.read_fit_data(network, recipe, x, y, sample_weight, given)
        schedule = make_schedule(recipe, data, given)

        # Token ids
        random_words = self._learn_words_and_labels(data)
        if recipe.pretrain_epochs and not self.fits:
            pretraining.pretrain_on_task(network, recipe, data.train, random_words, bool(verbose))
        batches = Batches(data.train, network.word_list, data.targets, schedule.batch_size)
        scored = None
        if data.validation is not None:
            scored = fit_data.scoring_batches(network, data.validation, validation_batch_size)

        # Steps
        seed = derive_seed(network.seed, self.fits)
        self._prepare_steps(data, batches, schedule, seed)
        keeper = best_epoch_keeper(network, recipe, data, schedule) if given.keep_best else None
        saver = None
        if checkpoint is not None:
            lengths = (schedule.batch_size, schedule.steps, schedule.end_epoch)
            settings = (self.origin, recipe, seed, data.labels.names, *lengths)
            saver = epoch_checkpoint(checkpoint, network, self.optimizer, keeper, data, settings)
            initial_epoch = max(initial_epoch, saver.position.blocks)
        with rate_callbacks(recipe if self._compilation.uses_recipe else None, callbacks) as rates:
            history = super().fit(
                batches.shuffled(seed, initial_epoch) if shuffle else batches.in_order().repeat(),
                epochs=schedule.end_epoch,
                verbose=verbose,
                callbacks=[c for c in (*rates, keeper, *callbacks, saver) if c is not None],
                validation_data=None if scored is None else scored.by_length(),
                shuffle=False,
                initial_epoch=initial_epoch,
                steps_per_epoch=schedule.steps,
                validation_freq=validation_freq,
            )
        if saver is not None:
            saver.complete(history)

        # Calibration
        self.kept_epoch = None if keeper is None else keeper.kept_epoch
        if keeper is not None:
            self._reset_optimizer()  # whose state belongs to the last epoch, not the kept one
            if data.validation is not None:
                self.threshold = calibrate(network, data.validation) or self.threshold
            if self.multi_label:  # whose accuracy depends on the threshold
                self._compile_with(self.optimizer)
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
            x = fit_data.scoring_batches(self.network, rows, batch_size).by_length()
        return super().evaluate(
            x, verbose=verbose, callbacks=callbacks, return_dict=return_dict, **kwargs
        )

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: fit_data.ClassWeight = None,
        return_dict: bool = False,
    ) -> Any:
        """One update, as in Keras, after appending any new words and labels.

        If the first batch may hold only one class, give `zoo.build` the labels.
        """
        forking.refuse_if_forked()
        if self.strategy:
            raise InputError("train_on_batch does not run under a strategy. Use fit.")
        rows = tokenize(labelled_examples(x, y, sample_weight), self.tokenizer)
        labels = extended_labels(self.network.labels, rows.labels)
        data, before = fit_data.with_targets(rows, labels, class_weight), self.optimizer
        self._learn_words_and_labels(data)
        self._build_step_state(data)
        single_batches.carry_state(before, self.optimizer)
        self.fits, self._trained_classes = max(self.fits, 1), len(labels)

        batch = Batches(data.train, self.network.word_list, data.targets, len(rows)).first()
        single_batches.weigh_new_features(self.network, batch)
        self.network.head.calibration.reset()
        self._use_settings(step.StepSettings(self.recipe.linear_rate, self.recipe.learning_rate))
        return self._logs_of(self._train_on_one, batch, return_dict)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """The loss and the compiled metrics of one batch, as in Keras."""
        if self.strategy:
            return self.evaluate(x, y, None, 0, sample_weight, return_dict=return_dict)
        self._require_labels()
        rows = tokenize(labelled_examples(x, y, sample_weight), self.tokenizer)
        batch = fit_data.scoring_batches(self.network, rows, len(rows)).first()
        return self._logs_of(self._test_on_one, batch, return_dict)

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
        given = (corpus, epochs, steps, validation, checkpoint, encoding, verbose)
        metrics = pretraining.pretrain(self.network, self.recipe, *given)
        self._reset_optimizer()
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
        )
        self.network.learn_labels(lessons.labels)
        options = {"validation_data": lessons.validation_data, "keep_best": True, **fit_options}
        return self.fit(lessons.texts, lessons.targets, **options)

    def train_step(self, data: Batch) -> step.Logs:
        return step.train_step(self, self.network, self.step_settings, data)

    def test_step(self, data: Batch) -> step.Logs:
        return step.test_step(self, self.network, data)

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
        batches = predicting.text_batches(x, batch_size, steps, self.recipe.batch_size)
        results = predicting.predict_batches(self, answer, batches, verbose, callbacks)
        return np.concatenate([np.zeros((0, len(self.network.labels)), np.float32), *results])

    def predict_on_batch(self, x: Any) -> np.ndarray:
        """`predict` with no progress bar, for a few texts at a time."""
        return self._answer()(as_texts(x)).numpy()

    def classify(self, texts: Any, threshold: Threshold = None) -> list[Any]:
        """Each text's most probable label, or None if its probability is below `threshold`.

        A multi-label model gives a list of the labels that reach `threshold`, by default its own.
        It also takes a dictionary by label, and uses its own for any label that is left out.
        """
        return self.network.labels.decide(self.predict(texts, verbose=0), threshold, self.threshold)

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
        return fold(self.network, self.threshold)

    def export(
        self,
        filepath: PathLike,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        *,
        quantize: bool = False,
    ) -> Path:
        """Writes the model for serving, and returns its path.

        Args:
            filepath: A folder. For ONNX and LiteRT it may be a `.onnx` or `.tflite` file.
            format: "tf_saved_model" (or "savedmodel") for TF Serving, "onnx" or "litert".
            verbose: Keras's argument. Nothing is printed.
            quantize: Whether the tables take a byte a value.
        """
        write, folded = exporter(format), self.folded()
        if not is_chief(self.strategy):
            return Path(filepath)
        return outside_strategy(lambda: write(folded, filepath, quantize))

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """Writes a `.keras` file. A write that fails leaves what was there.

        Of several workers, only the chief writes.
        """
        if Path(filepath).suffix != ".keras":
            raise InputError(f"A model's file name must end in .keras, unlike {filepath}.")
        if not overwrite and Path(filepath).exists():
            raise FileExistsError(f"{filepath} exists, and overwrite is False.")
        self._require_words()
        if is_chief(self.strategy):
            with staged(filepath) as draft:
                outside_strategy(functools.partial(super().save, draft, **kwargs))

    # How Keras stores it

    def get_config(self) -> dict[str, Any]:
        self._require_words()  # or saving and pickling would lose the channels in silence
        return {
            "name": self.name,
            **stored.fixed_settings(self.network, self.recipe, self.origin),
            **stored.learned_settings(self.network, self.threshold, self.fits),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        forking.refuse_if_forked()
        return cls(**stored.classifier_arguments(config, custom_objects))

    def get_build_config(self) -> None:
        return None

    def get_compile_config(self) -> dict[str, Any]:
        return {
            **super().get_compile_config(),
            "optimizer": keras.saving.serialize_keras_object(self.optimizer),
            "jit_compile": self._compilation.jit_compile,
            "recipe_optimizer": self._compilation.uses_recipe,
            "optimizer_built": self._has_optimizer_state(),
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        arguments = keras.saving.deserialize_keras_object(config)
        uses_recipe, built = arguments.pop("recipe_optimizer"), arguments.pop("optimizer_built")
        self.compile(**arguments)
        self._compilation = dataclasses.replace(self._compilation, uses_recipe=uses_recipe)
        if built:
            self.optimizer.build(self.trainable_variables)

    def save_own_variables(self, store: Any) -> None:
        self._require_words()
        settings = stored.learned_settings(self.network, self.threshold, self.fits)
        settings["optimizer_built"] = self._has_optimizer_state()
        arrays.write_arrays(store, self.network, settings)

    @in_scope
    def load_own_variables(self, store: Any) -> None:
        if not arrays.has_named_arrays(store):
            legacy.read_arrays(store, self.network)
            return
        settings = arrays.read_arrays(store, self.network)
        self.fits, threshold = settings["fits"], self.threshold
        self._trained_classes = len(self.labels) if self.fits else 0
        self.threshold = settings["threshold"]
        if self.threshold != threshold:
            self._compile_with(self.optimizer)
        # Keras loads the optimizer's state next, into variables that have to match.
        if not settings["optimizer_built"] and self._has_optimizer_state():
            self._reset_optimizer()
        elif settings["optimizer_built"] and self.optimizer and not self.optimizer.built:
            self.optimizer.build(self.trainable_variables)

    def __dir__(self) -> list[str]:
        """Keras would store each layer that it finds here again, by its attribute's name."""
        holding_layers = {"embedding", "encoder", "layers", "_network_layers"}
        return [name for name in super().__dir__() if name not in holding_layers]

    def __reduce__(self) -> tuple[Any, ...]:
        return forking.unpickled, super().__reduce__()

    # Keeping Keras's state in step with the network

    def _follow_network(self) -> None:
        """Has Keras track the network's present layers, and forgets all about earlier ones."""
        self._network_layers.clear()
        self._network_layers.extend(self.network.layers)
        # TensorFlow's own checkpoints do not look inside that list.
        variables = {name: x.value for name, x in self.network.named_variables().items()}
        self._for_checkpoints = tf.train.Checkpoint(**variables)
        set_penalties(self.network, self.recipe)
        self._predictor = Predictor(fold(self.network))
        self._reset_optimizer()
        if self.compiled:
            self._compile_with(self.optimizer)

    def _compile_with(self, optimizer: Any) -> None:
        super().compile(optimizer, **self._compilation.for_keras(self.multi_label, self.threshold))
        self._forget_graphs()

    def _has_optimizer_state(self) -> bool:
        return self.compiled and self.optimizer is not None and self.optimizer.built

    def _reset_optimizer(self) -> None:
        if self._has_optimizer_state():
            self.optimizer = type(self.optimizer).from_config(self.optimizer.get_config())
        self._forget_graphs()

    def _forget_graphs(self) -> None:
        self.train_function = self.test_function = self.predict_function = None
        self._train_on_one = single_batches.SingleBatchStep(self.train_step)
        self._test_on_one = single_batches.SingleBatchStep(self.test_step)

    def _use_settings(self, settings: step.StepSettings) -> None:
        if settings != self.step_settings:
            self.step_settings = settings
            self._forget_graphs()

    def _learn_words_and_labels(self, data: fit_data.FitData) -> list[str]:
        """Returns the words whose vectors start at random."""
        counts, recipe = data.train.word_counts(), self.recipe
        random_words = self.network.learn_words(
            counts,
            data.train.sentences,
            recipe.max_words,
            recipe.vector_range,
            recipe.match_vector_scale,
        )
        self.network.learn_labels(data.labels)
        return random_words

    def _prepare_steps(
        self, data: fit_data.FitData, batches: Batches, schedule: Schedule, seed: int
    ) -> None:
        jit_compile = False if self.strategy else self._compilation.jit_compile
        steps_by_shape = batches.shapes(schedule.epochs * schedule.steps)
        shapes = step.shapes_to_compile(self.network, steps_by_shape, jit_compile)
        trained, drops_out = self._trained_classes, not schedule.is_single_pass
        self._use_settings(priming.step_settings(self.recipe, data, trained, drops_out, shapes))
        priming.prime(self.network, data, trained, seed)
        self.fits, self._trained_classes = self.fits + 1, len(data.labels)
        self._build_step_state(data)
        copy_from_chief(self.strategy, self.weights)

    def _build_step_state(self, data: fit_data.FitData) -> None:
        classes = len(data.labels)
        self.build_step_state(
            step.for_loss(self.loss, tf.constant(data.targets[:1]), classes), classes
        )

    def _logs_of(self, run: single_batches.SingleBatchStep, batch: Batch, as_dict: bool) -> Any:
        self.reset_metrics()
        run(batch, self.run_eagerly)
        results = self.get_metrics_result()  # with the loss first, as `evaluate` lists them
        logs = keras.tree.map_structure(lambda value: np.asarray(value).tolist(), results)
        if as_dict:
            return logs
        return list(logs.values()) if len(logs) > 1 else logs["loss"]

    def _answer(self) -> Any:
        self._require_labels()
        return self if self.run_eagerly else self._predictor.probabilities

    def _require_labels(self) -> None:
        forking.refuse_if_forked()
        if not self.network.labels:
            raise InputError("This model has no labels yet. Train it on labelled texts first.")
        if not self.fits and not self._has_warned_untrained:
            self._has_warned_untrained = True
            logger.warning(
                "This model has labels but has not been trained on them, so its answers mean "
                "nothing yet. Call fit first."
            )

    @in_scope
    def _require_words(self) -> None:
        forking.refuse_if_forked()
        self.network.read_channels(self.recipe.vector_range)


def load_model(path: PathLike) -> TextClassifier:
    """Opens a `.keras` file, or the one in a run folder or in `hf:REPO`, and runs no code."""
    forking.refuse_if_forked()
    return archive.read_model(path)
