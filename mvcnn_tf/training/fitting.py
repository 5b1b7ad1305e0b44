"""`fit` and `evaluate`, from raw examples to Keras's loop."""

from typing import Any

import keras

from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.examples import labelled_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.seeding import derive_seed
from mvcnn_tf.training import priming
from mvcnn_tf.training.calibration import calibrate
from mvcnn_tf.training.distribution import copy_from_chief
from mvcnn_tf.training.epochs import best_epoch_keeper, described, epoch_checkpoint, rate_callbacks
from mvcnn_tf.training.fit_data import FitArguments, FitData, read_fit_data, scoring_batches
from mvcnn_tf.training.pretraining import pretrain_on_task
from mvcnn_tf.training.schedule import Schedule, make_schedule
from mvcnn_tf.training.step import shapes_to_compile
from mvcnn_tf.training.stepping import SteppingModel
from mvcnn_tf.training.trainer import Trainer


def fit(trainer: Trainer, given: FitArguments, origin: object) -> keras.callbacks.History:
    """`origin` stands for the architecture, which a checkpoint has to match."""
    data = read_fit_data(trainer.network, trainer.recipe, given)
    take_in(trainer, data, bool(given.verbose))
    trainer.labelled.add((data.train, data.validation))
    return train(trainer, given, data, make_schedule(trainer.recipe, data, given), origin)


def take_in(trainer: Trainer, data: FitData, verbose: bool) -> None:
    """The network learns the data's words and labels, and is pretrained if the recipe says so."""
    random_words = trainer.learn_words_and_labels(data)
    trainer.own_texts = data.train.sample()
    if trainer.recipe.pretrain_epochs and not trainer.fits:
        pretrain_on_task(trainer.network, trainer.recipe, data.train, random_words, verbose)


def train(
    trainer: Trainer, given: FitArguments, data: FitData, schedule: Schedule, origin: object
) -> keras.callbacks.History:
    """On data that has been taken in."""
    network = trainer.network

    # Token ids
    batches = Batches(data.train, network.word_list, data.targets, schedule.batch_size)

    # Steps
    seed = derive_seed(network.seed, trainer.fits)
    _prepare(trainer, data, batches, schedule, seed)
    history = _run_epochs(trainer, given, data, batches, schedule, seed, origin)

    # Calibration
    if given.keep_best:
        trainer.reset_optimizer()  # whose state belongs to the last epoch, not the kept one
        if data.validation is not None:
            calibrate(network, data.validation)
        if network.labels.multi:  # whose accuracy depends on the threshold
            trainer.compile(trainer.model.optimizer)
    return history


def evaluation_batches(
    trainer: Trainer, x: Any, y: Any, weights: Any, batch_size: int | None, steps: int | None
) -> Any:
    """What Keras's `evaluate` takes in place of raw examples."""
    size = batch_size or trainer.recipe.batch_size
    examples = labelled_examples(x, y, weights, steps=steps, step_size=size)
    count = steps and steps * (batch_size or examples.batch_size or size)
    rows = tokenize(examples, trainer.network.tokenizer)[:count]
    return scoring_batches(trainer.network, rows, batch_size).by_length()


def _prepare(
    trainer: Trainer, data: FitData, batches: Batches, schedule: Schedule, seed: int
) -> None:
    model, network, trained = trainer.model, trainer.network, trainer.trained_classes
    jit_compile = False if model.strategy else trainer.compilation.jit_compile
    shapes = shapes_to_compile(
        network, batches.shapes(schedule.epochs * schedule.steps), jit_compile
    )
    drops_out = not schedule.is_single_pass
    priming.prime(network, data, trained, seed)
    trainer.prepare_steps(
        data, priming.step_settings(trainer.recipe, data, trained, drops_out, shapes)
    )
    trainer.set_fits(trainer.fits + 1)
    copy_from_chief(model.strategy, model.weights)


def _run_epochs(
    trainer: Trainer,
    given: FitArguments,
    data: FitData,
    batches: Batches,
    schedule: Schedule,
    seed: int,
    origin: object,
) -> keras.callbacks.History:
    model, network, recipe = trainer.model, trainer.network, trainer.recipe
    keeper = best_epoch_keeper(network, recipe, data, schedule) if given.keep_best else None
    saver, first = None, schedule.first_epoch
    if given.checkpoint is not None:
        lengths = (schedule.batch_size, schedule.steps, schedule.end_epoch)
        facts = ", ".join(map(repr, (seed, data.labels.names, *lengths)))
        settings = f"({origin!r}, {described(recipe)}, {facts})"
        saver = epoch_checkpoint(given.checkpoint, network, model.optimizer, keeper, data, settings)
        first = max(first, saver.position.blocks)
    validation = None
    if data.validation is not None:
        size = given.validation_batch_size
        validation = scoring_batches(network, data.validation, size).for_every_epoch()

    scheduled_by = recipe if trainer.compilation.uses_recipe else None
    with rate_callbacks(scheduled_by, given.callbacks) as rates:
        history = SteppingModel.fit(
            model,
            batches.shuffled(seed, first) if given.shuffle else batches.in_order().repeat(),
            epochs=schedule.end_epoch,
            verbose=given.verbose,
            callbacks=[c for c in (*rates, keeper, *given.callbacks, saver) if c is not None],
            validation_data=validation,
            shuffle=False,
            initial_epoch=first,
            steps_per_epoch=schedule.steps,
            validation_freq=given.validation_freq,
        )
    if saver is not None:
        saver.complete(history)
    trainer.kept_epoch = None if keeper is None else keeper.kept_epoch
    return history
