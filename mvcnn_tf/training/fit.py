"""`fit`, from raw examples to a trained and calibrated network."""

import contextlib
import dataclasses
import math
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.seeding import derive_seed
from mvcnn_tf.training import calibration, priming
from mvcnn_tf.training.absent_classes import AbsentClasses
from mvcnn_tf.training.callbacks import ProgressBar, best_epoch_keeper, decays, rate_callbacks
from mvcnn_tf.training.checkpoint import (
    Checkpoint,
    CheckpointFile,
    EpochCheckpoint,
    fit_fingerprint,
    fit_state,
)
from mvcnn_tf.training.class_names import name_texts, required_names
from mvcnn_tf.training.data import (
    FitArguments,
    FitData,
    IfFew,
    LabelledData,
    Rules,
    read_and_split,
    scoring_batches,
)
from mvcnn_tf.training.distribution import copy_from_chief
from mvcnn_tf.training.folds import FoldScorer
from mvcnn_tf.training.pretraining.loop import pretrain_on_task
from mvcnn_tf.training.rereading import Rereading
from mvcnn_tf.training.schedule import Schedule, after_a_probe, make_schedule
from mvcnn_tf.training.stepping import SteppingModel
from mvcnn_tf.training.trainer import Trainer

_ENOUGH_TO_CALIBRATE_ANEW = 100  # rows


def fit(
    trainer: Trainer, given: FitArguments, checkpoint: CheckpointFile | None, origin: object
) -> tuple[keras.callbacks.History, LabelledData]:
    """Does what `TextClassifier.fit` describes. `origin` stands for the architecture."""
    network, model, verbose = trainer.network, trainer.model, bool(given.verbose)

    # Examples, and the split. Whatever can be refused is refused before the network changes.
    rules = checkpoint.rules if checkpoint else Rules()
    if given.has_only_names:
        names = required_names(network.labels, trainer.descriptions, trainer.fits)
        given = dataclasses.replace(given, x=names, y=list(network.labels.values), is_of_names=True)
    labelled = read_and_split(
        network,
        trainer.recipe,
        given,
        rules,
        trainer.labelled,
        trainer.loss_kind,
        _if_few(trainer, given),
    )
    examples, folds = labelled.examples, labelled.folds
    pool = None
    if given.teaches:
        from mvcnn_tf.training.teaching import self_training  # which is slow to import

        pool = self_training.gather_pool(network, labelled, given, rules, _names(trainer, examples))

    # Grow
    texts = examples.train if pool is None else pool.texts
    random_words = trainer.grow_to_train(texts, examples.labels)
    trainer.refresh()
    trainer.own_texts = texts.sample()
    if given.refit:
        trainer.labelled.add(*labelled.identities)
    recipe = trainer.recipe
    if recipe.pretrain_epochs and model.trainable and not trainer.fits:
        pretrain_on_task(network, recipe, texts, random_words, verbose)

    # Teach. The guesses use what the grown network knows of the texts.
    guessed = None
    if pool is not None:
        guessed = self_training.GuessedData(trainer, pool, labelled, verbose)
        recipe = self_training.students_recipe(network, recipe)
    for_training = (guessed or labelled).for_training
    data = for_training()
    schedule = make_schedule(recipe, data, given, rules)
    if trainer.starts_from_probe and decays(trainer.scheduling_recipe, given.callbacks):
        schedule = after_a_probe(schedule, len(data.train), len(data.labels))

    # Train. The model that is kept goes first, so a run that stops early leaves it.
    fold_count = 0 if folds is None else len(_scored_folds(labelled))
    trainer.build_optimizer()
    absent = AbsentClasses(network, data, trainer.trained_classes if given.refit else 0)
    old_calibration = network.head.calibration.get_weights()
    restart = trainer.snapshot() if fold_count else None
    with contextlib.ExitStack() as bars:
        if has_one_bar := given.verbose == "bar":
            progress = ProgressBar(
                "Training", (given.refit + fold_count) * schedule.epochs, shown=True
            )
            bars.enter_context(progress.bar)
            given = dataclasses.replace(given, verbose=0, callbacks=[*given.callbacks, progress])
        # With folds, nothing is held out by which to choose an epoch.
        own = dataclasses.replace(given, keep_best=given.keep_best and not fold_count)
        history = keras.callbacks.History()
        if given.refit:
            source = labelled if guessed is None else None
            history = _train(trainer, own, data, schedule, checkpoint, origin, source)

        # Score the folds
        scorer = None
        if restart is not None:
            if not has_one_bar:
                title = f"Training in {fold_count} folds"
                progress = ProgressBar(title, fold_count * schedule.epochs, shown=verbose)
                bars.enter_context(progress.bar)
            quiet = dataclasses.replace(own, verbose=0, callbacks=[progress])
            scorer = _score_folds(trainer, quiet, labelled, for_training, data, schedule, restart)
            model.history = history
            epochs = len(history.history.get("loss", ()))
            history.history |= {name: curve[:epochs] for name, curve in scorer.curves().items()}

    # Calibrate
    by_path, shifts = None if scorer is None else scorer.paths, np.zeros(len(network.labels))
    is_automatic = given.keep_best or scorer is not None
    validated = len(data.validation or ()) if scorer is None else labelled.unseen.sum()
    if network.abstention and not (is_automatic and validated >= _ENOUGH_TO_CALIBRATE_ANEW):
        network.head.calibration.set_weights(old_calibration)  # which its threshold goes with
    elif is_automatic and network.head.calibration.trainable:
        if scorer is not None and validated:
            scorer.calibrate(rules)
        elif data.validation is not None:
            by_path = calibration.calibrate(network, data.validation, rules)
        elif guessed is not None:  # No label could be spared.
            calibration.calibrate(network, guessed.for_calibration(), rules, was_trained_on=True)
        if given.refit:
            shifts = calibration.lift_of_rare_classes(examples, given.class_weight)
    shifted = network.head.linear or network.head.dense
    assert shifted is not None
    change = calibration.shift_logits(network, (shifts + absent.shifts()) * shifted.trainable)
    answers = None if by_path is None else calibration.probabilities(network, by_path + change)
    if scorer is None:
        history.validation_probabilities = answers
    else:
        history.out_of_fold, history.folds, history.unseen = answers, folds, labelled.unseen

    if given.keep_best:
        trainer.reset_recipe_optimizer()  # whose state belongs to the last epoch, not the kept one
    if network.labels.multi and is_automatic:
        trainer.compile(model.optimizer)  # since accuracy depends on the threshold
    return history, labelled


def _if_few(trainer: Trainer, given: FitArguments) -> IfFew:
    """Returns what to do with rows that are too few to spare a tenth.

    From a probe, training is so short that folds cost little. But they give no epoch a validation
    score while it runs, which a user's callbacks and metrics may need.
    """
    if given.teaches:
        return "train_on_all"
    is_automatic = not (given.callbacks or given.epochs or given.steps_per_epoch)
    is_plain = trainer.compilation.is_default and not trainer.model.strategy
    return "folds" if trainer.starts_from_probe and is_automatic and is_plain else "hold_out"


def _names(trainer: Trainer, data: FitData) -> list[str]:
    """Returns a text for each class, or "" for all once labels have taught the network better."""
    return (
        [""] * len(data.labels) if trainer.fits else name_texts(data.labels, trainer.descriptions)
    )


def _train(
    trainer: Trainer,
    given: FitArguments,
    data: FitData,
    schedule: Schedule,
    checkpoint: CheckpointFile | None = None,
    origin: object = None,
    source: LabelledData | None = None,
) -> keras.callbacks.History:
    """Runs the epochs in Keras's loop. The history's `kept_epoch` is the best one, if any.

    `source` is what `data` was made of, if later epochs may read it again.
    """
    model, network, recipe = trainer.model, trainer.network, trainer.recipe
    seed, trained = derive_seed(network.seed, trainer.fits), trainer.trained_classes
    size, most_tokens = schedule.batch_size, schedule.most_padded_tokens

    def batches(part: FitData, epoch: int) -> tf.data.Dataset:
        cut = Batches(part.train, network.word_list, part.targets, size, most_tokens)
        return cut.shuffled(seed, epoch) if given.shuffle else cut.in_order().repeat()

    rereading = None
    if source is not None and source.source.read_again:
        pass_steps = math.ceil(len(data.train) / size)
        rereading = Rereading(source, network.tokenizer, batches, pass_steps)
    priming.prime(network, data, trained, seed)
    if trainer.starts_from_probe:
        priming.start_head_from_probe(network, data, _names(trainer, data))
    uses_xla = trainer.compilation.jit_compile is True and not model.strategy
    settings = priming.step_settings(network, recipe, data, trained, schedule, uses_xla)
    trainer.prepare_steps(data, settings)
    copy_from_chief(model.strategy, model.weights)

    keeper = best_epoch_keeper(network, recipe, data, schedule) if given.keep_best else None
    saver, first = None, schedule.first_epoch
    if checkpoint is not None:
        state = fit_state(network, model.optimizer, keeper.state if keeper else [])
        fingerprint = fit_fingerprint(origin, network, recipe, data, schedule, seed)
        saver = EpochCheckpoint(Checkpoint(checkpoint, network, state, fingerprint, given.teaches))
        first = max(first, saver.position.blocks)
    trainer.count_fits(trainer.fits + 1)
    validation = None
    if data.validation is not None:
        scored = scoring_batches(network, data.validation, given.validation_batch_size)
        validation = scored.for_every_epoch()

    with rate_callbacks(trainer.scheduling_recipe, given.callbacks, schedule.rate_share) as rates:
        callbacks = (*rates, keeper, *given.callbacks, rereading, saver)
        history = SteppingModel.fit(
            model,
            batches(data, first),
            epochs=schedule.end_epoch,
            verbose=given.verbose,
            callbacks=[callback for callback in callbacks if callback is not None],
            validation_data=validation,
            shuffle=False,
            initial_epoch=first,
            steps_per_epoch=schedule.steps,
            validation_freq=given.validation_freq,
        )
    if saver is not None:
        saver.complete(history)
    history.kept_epoch = None if keeper is None else keeper.kept_epoch
    return history


def _scored_folds(labelled: LabelledData) -> range:
    """Returns the folds up to the last in which a row counts."""
    assert labelled.folds is not None
    return range(labelled.folds[labelled.unseen].max(initial=0) + 1)


def _score_folds(
    trainer: Trainer,
    given: FitArguments,
    labelled: LabelledData,
    without: Callable[[np.ndarray], FitData],
    data: FitData,
    schedule: Schedule,
    restart: Callable[[], None],
) -> FoldScorer:
    """Trains once more for each fold, without its rows, and answers them.

    The folds are trained in the model's own variables, which are put back afterwards. So the
    network is built, and its step is traced, once for all of them.
    """
    folds = labelled.folds
    assert folds is not None
    scorer = FoldScorer(trainer.network, labelled, schedule, every_epoch=given.refit)
    finish = trainer.snapshot()
    given = dataclasses.replace(given, callbacks=[scorer, *given.callbacks])
    try:
        for fold in _scored_folds(labelled):
            restart()
            scorer.hide(np.flatnonzero(folds == fold))
            part = without(folds == fold)
            steps = math.ceil(schedule.steps * len(part.train) / len(data.train))
            _train(trainer, given, part, dataclasses.replace(schedule, steps=steps))
    finally:
        finish()
    return scorer
