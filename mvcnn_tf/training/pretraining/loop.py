"""Runs a pretraining objective over a corpus, a block at a time."""

import dataclasses
import functools
import hashlib
import itertools
import logging
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.corpus import Corpus, count_words, tokenize_block
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.network import Network
from mvcnn_tf.seeding import derive_seed, new_layers
from mvcnn_tf.text.vocabulary import RESERVED
from mvcnn_tf.training import distribution
from mvcnn_tf.training.checkpoint import Checkpoint, CheckpointFile, Position, RecipeFields
from mvcnn_tf.training.data import Rules
from mvcnn_tf.training.optimizers import scaled_rates_optimizer
from mvcnn_tf.training.pretraining.matching import ContextMatching
from mvcnn_tf.training.pretraining.objectives import NoiseContrastive, Objective
from mvcnn_tf.training.pretraining.window_objective import WindowDiscriminator
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.trainer import Trainer

logger = logging.getLogger(__name__)

_STEPS_BETWEEN_UPDATES = 20
_SENTENCES_THAT_TELL_THE_LANGUAGES = 4000


def pretrain(
    trainer: Trainer,
    source: Any,
    epochs: int,
    steps: int | None,
    validation: Any,
    checkpoint: CheckpointFile | None,
    encoding: str | None,
    verbose: bool,
) -> dict[str, float]:
    """Does what `TextClassifier.pretrain` describes."""
    if epochs < 1 or (steps is not None and steps < 1):
        raise InputError(f"Pretraining needs at least one epoch and step, got {epochs=}, {steps=}.")
    network = trainer.network
    version = network.tokenizer.version
    tokenized = functools.partial(tokenize_block, version=version)
    rules = checkpoint.rules if checkpoint else Rules()
    corpus = Corpus(source, encoding, version, network.seed if rules.shuffles_corpus else None)
    held_out = None if validation is None else Corpus(validation, encoding, seed=0)
    counting = tqdm(corpus.blocks(), "Counting words", unit=" blocks", disable=not verbose)
    counts, sizes = count_words(iter(counting), trainer.recipe.pretrain_words, version)
    _require_words(counts)
    random_words = trainer.learn_words(counts, corpus.sentences, len(counts))
    if trainer.recipe.objective == "matching":  # The others read only the vocabulary's words.
        sample = itertools.islice(corpus.sentences(), _SENTENCES_THAT_TELL_THE_LANGUAGES)
        network.learn_pieces(sample)
    trainer.refresh()

    run = _Run(network, trainer.recipe, counts, random_words, sizes * epochs, steps, verbose)
    if checkpoint is not None:
        run.resume_from(checkpoint)
    blocks = itertools.chain.from_iterable(corpus.blocks() for _ in range(epochs))
    metrics = run.train(map(tokenized, itertools.islice(blocks, run.position.blocks, None)))
    if not run.position.steps:
        raise InputError("The corpus has no text that is long enough. Give a whole text a line.")
    if held_out is not None:
        metrics |= run.score(map(tokenized, held_out.blocks()))
    run.objective.finish()
    return metrics


def pretrain_on_task(
    network: Network, recipe: Recipe, texts: Tokenized, random_words: Sequence[str], verbose: bool
) -> None:
    """Pretrains on the training text itself, as the MVCNN's paper does."""
    counts = dict(itertools.islice(texts.word_counts().items(), recipe.pretrain_words))
    _require_words(counts)
    epochs = recipe.pretrain_epochs
    sizes = [int(texts.lengths.sum())] * epochs
    run = _Run(network, recipe, counts, random_words, sizes, None, verbose)
    run.train([dataclasses.replace(texts, labels=np.arange(len(texts)))] * epochs)
    run.objective.finish()


def _objective(
    network: Network, recipe: Recipe, counts: np.ndarray, words: Mapping[str, int]
) -> Objective:
    if recipe.objective == "matching":
        return ContextMatching(network, counts, words, recipe.pretrain_max_change)
    _require_words(np.flatnonzero(counts))
    if recipe.objective == "windows":
        return WindowDiscriminator(network, counts, recipe)
    return NoiseContrastive(network, counts, recipe.context_size)


def _require_words(counts: Sized) -> None:
    if len(counts) < 2:
        raise InputError(
            "The corpus has fewer than two different words that the model can know. "
            "Pretrain on more text."
        )


class _Run:
    """One pretraining run over blocks that have `sizes` tokens, of at most `limit` steps.

    `random_words` are those whose vectors have learned nothing yet.
    """

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        counts: Mapping[str, int],
        random_words: Sequence[str],
        sizes: Sequence[int],
        limit: int | None,
        verbose: bool,
    ) -> None:
        if not (
            network.encoder.trainable_weights or network.input_stage.embedding.trainable_weights
        ):
            raise InputError("The model is frozen, so there is nothing to pretrain.")
        self.network, self.recipe, self.limit, self.verbose = network, recipe, limit, verbose
        self.position = Position()
        self._checkpoint: Checkpoint | None = None
        self._done_before = np.cumsum([0, *sizes]) / sum(sizes)

        self._counts = np.zeros(len(network.vocabulary), np.int64)
        self._counts[network.vocabulary.ids(counts)] = list(counts.values())
        self._counts[:RESERVED] = 0
        with new_layers(derive_seed(network.seed, len(counts))):
            self.objective = _objective(network, recipe, self._counts, counts)
        # Adam moves a rare word's vector by the full rate whenever it meets the word, which erases
        # what trained vectors knew. Mostly new words, as in another language, do need that rate.
        new_share = sum(counts.get(word, 0) for word in random_words) / sum(counts.values())
        head_factor = max(recipe.pretrain_head_floor / recipe.pretrain_learning_rate, 1)
        if recipe.objective == "matching":  # where they have as far to go as the head's table
            new_share *= max(head_factor / 2, 1)
        vector_share = max(recipe.pretrain_vector_share, new_share)
        groups = [
            (network.input_stage.embedding.trainable_weights, vector_share),
            (self.objective.head.trainable_weights, head_factor),
        ]
        optimizer = scaled_rates_optimizer(
            recipe.pretrain_optimizer, recipe.pretrain_learning_rate, groups
        )
        metrics = ["accuracy"] if self.recipe.objective == "windows" else None
        self.objective.compile(optimizer, metrics=metrics, jit_compile=False)
        optimizer.build(self.objective.trainable_weights)  # so that a checkpoint finds its state
        self.objective.build_step_state(tf.zeros([1], tf.int32), 2)
        distribution.copy_from_chief(self.objective.strategy, self.objective.weights)

    def resume_from(self, file: CheckpointFile) -> None:
        # Not the metrics', which a chief could read only together with all other workers.
        counters = set(map(id, self.objective.metrics_variables))
        own = [variable for variable in self.objective.variables if id(variable) not in counters]
        variables = [*own, *self.objective.optimizer.variables]

        def fingerprint(fields: RecipeFields) -> str:
            settings = (
                self.network.vocabulary.words,
                self._counts.tolist(),
                self._done_before.tolist(),
                self.limit,
                tuple(fields(self.recipe).values()),
                [variable.shape for variable in variables],
            )
            return hashlib.sha256(repr(settings).encode()).hexdigest()

        names = {id(variable): name for name, variable in self.network.named_variables().items()}
        state = {names.get(id(v), f"state.{n}"): v for n, v in enumerate(variables)}
        self._checkpoint = Checkpoint(file, self.network, state, fingerprint)
        self.position = self._checkpoint.restore()
        if self.position.steps:
            logger.info("Resuming from %s after %d steps.", file.path, self.position.steps)

    def train(self, blocks: Iterable[Tokenized]) -> dict[str, float]:
        layout = "Pretraining: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        start = self._progress(0, 1)
        with tqdm(total=1, initial=start, bar_format=layout, disable=not self.verbose) as bar:
            for block in blocks:
                if self.position.steps == self.limit:
                    break
                self._train_block(block, bar)
                if self._checkpoint:
                    self._checkpoint.save(self.position)
        if self._checkpoint:
            self._checkpoint.save(self.position, force=True)
        return dict(self.position.metrics)

    def score(self, blocks: Iterable[Tokenized]) -> dict[str, float]:
        scores, weights = [], []
        for number, block in enumerate(blocks):
            batches, steps = self.objective.batches(block, self.recipe.pretrain_batch_size, number)
            if steps:
                scores.append(
                    self.objective.evaluate(batches, steps=steps, verbose=0, return_dict=True)
                )
                weights.append(steps)
        if not scores:
            raise InputError("The validation corpus has none of the pretraining corpus's words.")
        return {
            f"val_{name}": float(np.average([score[name] for score in scores], weights=weights))
            for name in scores[0]
        }

    def _train_block(self, block: Tokenized, bar: tqdm) -> None:
        seed = derive_seed(self.network.seed, self.position.blocks)
        batches, block_steps = self.objective.batches(block, self.recipe.pretrain_batch_size, seed)
        steps = min(block_steps, self.limit - self.position.steps) if self.limit else block_steps

        def update(step: int, logs: dict[str, float]) -> None:
            if step % _STEPS_BETWEEN_UPDATES and step + 1 < steps:
                return
            progress = self._progress(step + 1, block_steps)
            if self.recipe.decay:
                rate = self.recipe.pretrain_learning_rate * (1 - progress)
                self.objective.optimizer.learning_rate = rate
            bar.set_postfix({name: f"{value:.3f}" for name, value in logs.items()}, refresh=False)
            bar.update(progress - bar.n)

        if steps:
            history = self.objective.fit(
                batches,
                steps_per_epoch=steps,
                verbose=0,
                shuffle=False,
                callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=update)],
            )
            self.position.metrics = {name: last for name, (last,) in history.history.items()}
        self.position.blocks += 1
        self.position.steps += steps

    def _progress(self, steps: int, block_steps: int) -> float:
        """The share of the run that is done, `steps` into a block of `block_steps` steps."""
        edges = self._done_before
        by_text = np.interp(self.position.blocks + steps / block_steps, range(len(edges)), edges)
        by_steps = (self.position.steps + steps) / self.limit if self.limit else 0
        return float(max(by_text, by_steps))
