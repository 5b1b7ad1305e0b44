"""How a model is trained, as plain data."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_tf.network import DropoutRates
from mvcnn_tf.training.optimizers import OPTIMIZERS

_OBJECTIVES = ("matching", "nce", "windows")


@dataclass(frozen=True)
class Recipe:
    """Training settings. Each field is also an option of `zoo.build`.

    Attributes:
        optimizer: `adam`, `row_counting_adam`, `adagrad` or `sgd`; all update tables row by row.
        learning_rate: At the start of each `fit`.
        decay: Whether the rate falls linearly to zero over a `fit`.
        batch_size: Used when `fit` is given none.
        max_epochs: The most that an automatic `fit` runs, unless `min_steps` needs more.
        min_steps: An automatic `fit` on small data aims for this many updates, with up to 25
            epochs and then with smaller batches.
        max_steps: On large data it aims for no more than this many, with larger batches and then
            with fewer epochs; 0 is no limit. If that leaves one epoch, no text is seen twice, and
            dropout is off.
        patience: An automatic `fit` stops after this many epochs with no better one.
        reset_every: AdaGrad's accumulators are emptied after this many epochs; 0 is never.
        vector_range: Random word vectors start uniform in plus or minus this.
        dropout: On the sentence vector.
        word_dropout: On whole words.
        vector_dropout: On dimensions of the word vectors, for a whole sentence at a time.
        table_l2: λ of λ/2·‖W‖² on the whole tables, which makes their updates dense.
        conv_l2: λ for each convolution layer; the last value serves any further layers.
        dense_l2: λ for the hidden and output layers.
        max_words: The vocabulary takes at most this many of the training text's words.
        pretrain_epochs: Epochs of pretraining on the training text, before the first `fit`.
        objective: What pretraining optimises: `matching`, `nce` (MVCNN) or `windows` (DCNN-LM).
        context_size: How many words on each side of a position help `nce` to predict its word.
        pretrain_optimizer: As `optimizer`, for pretraining.
        pretrain_learning_rate: As `learning_rate`.
        pretrain_batch_size: In sentences, or in windows.
        linear_rate: The learning rate of the linear path, where a model has one.
        pretrain_words: Pretraining takes at most this many of its corpus's words.
        pretrain_vector_share: In pretraining, word vectors that were trained before learn at this
            share of the rate.
        window_noise: How the word that corrupts a window is drawn: `even` or by `frequency`.
        window_subsampling: Words with more than this share of the corpus are the middle of fewer
            windows; 0 is none.
        window_dropout: On the sentence vector, in the `windows` objective.
        match_vector_scale: Whether new words start at the scale of the vectors that the model
            has, in place of `vector_range`.
        pretrain_head_floor: The least rate at which the objective's own weights start. They are
            mostly random tables, and most of their rows get only a few updates.
        full_dropout_rows: Unless it is 0, data with n times this many rows gets 1/n of each
            dropout rate and of `max_epochs`.
        pretrain_max_change: Unless it is 0, `matching` moves the weights above frozen word vectors
            by at most this share of their norm, so that a trained encoder keeps what it knows.
        steps_per_root_row: Unless it is 0, small data gets only this many updates times the square
            root of its rows, where that is fewer than `min_steps`. Many classes raise the number.
        starts_from_probe: Whether a new head starts from a regression on the sentence vectors,
            and from the classes' names. Few rows then get a lower rate, and are scored out of fold.
            That suits an encoder that knows much already.
    """

    optimizer: str = "adam"
    learning_rate: float = 2e-3
    decay: bool = True
    batch_size: int = 50
    max_epochs: int = 3
    min_steps: int = 1000
    patience: int = 3
    reset_every: int = 0
    vector_range: float = 0.05
    dropout: float = 0.5
    word_dropout: float = 0.0
    vector_dropout: float = 0.0
    table_l2: float = 0.0
    conv_l2: tuple[float, ...] = (0.0,)
    dense_l2: float = 0.0
    max_words: int = 500_000
    pretrain_epochs: int = 0
    objective: str = "nce"
    pretrain_optimizer: str = "adam"
    pretrain_learning_rate: float = 2e-3
    pretrain_batch_size: int = 50
    pretrain_words: int = 100_000
    max_steps: int = 0
    linear_rate: float = 0.2
    pretrain_vector_share: float = 1.0
    window_noise: str = "even"
    window_subsampling: float = 0.0
    window_dropout: float = 0.5
    match_vector_scale: bool = False
    pretrain_head_floor: float = 0.0
    context_size: int = 3
    full_dropout_rows: int = 0
    pretrain_max_change: float = 0.0
    steps_per_root_row: int = 0
    starts_from_probe: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "conv_l2", tuple(self.conv_l2))  # JSON gives a list
        for optimizer in (self.optimizer, self.pretrain_optimizer):
            if optimizer not in OPTIMIZERS:
                raise unknown_name("optimizer", optimizer, OPTIMIZERS)
        if self.objective not in _OBJECTIVES:
            raise unknown_name("objective", self.objective, _OBJECTIVES)
        if self.window_noise not in ("even", "frequency"):
            raise unknown_name("window_noise", self.window_noise, ("even", "frequency"))
        for name, value in dataclasses.asdict(self).items():
            if name.endswith("dropout") and not 0 <= value < 1:
                raise InputError(f"{name} must be at least 0 and below 1, got {value}.")
            if name.endswith(("rate", "batch_size", "words", "max_epochs")) and value <= 0:
                raise InputError(f"{name} must be above 0, got {value}.")
            if isinstance(value, int | float) and value < 0:
                raise InputError(f"{name} must not be negative, got {value}.")

    def share_for(self, rows: int) -> float:
        """Returns how much of the dropout and of the epochs data of this size gets.

        Large data is too much to learn by heart, so dropout would only hold the model back.
        """
        return min(self.full_dropout_rows / max(rows, 1), 1) or 1.0

    @property
    def dropout_rates(self) -> DropoutRates:
        return DropoutRates(self.word_dropout, self.vector_dropout, self.dropout)


def changed_settings(recipe: Recipe) -> dict[str, Any]:
    """Returns those that differ from a plain `Recipe`'s. Adding a field leaves them the same."""
    plain = dataclasses.asdict(Recipe())
    return {name: x for name, x in dataclasses.asdict(recipe).items() if x != plain[name]}
