"""What a training run is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.label_map import Changes
from mvcnn_tf.evaluation import tuning
from mvcnn_tf.training.data import ClassWeight


@dataclass(frozen=True)
class TrainSettings:
    """The arguments of `zoo.train` that are not about the model, the folder or a file's format."""

    data: str
    add: Sequence[str] = ()
    validation: str | None = None
    test: str | None = None
    unlabelled: str | None = None  # "" is DATA's own rows without a label, and no more
    teacher: str | None = None
    label_map: Changes = ()
    epochs: int | None = None
    class_weight: ClassWeight = None
    folds: int | None = None
    precision: float | None = None
    answer_unfamiliar: bool = False
    verbose: bool = True

    def __post_init__(self) -> None:
        if self.teacher is not None:
            from mvcnn_tf.training.teaching.sentence_encoder import check_teacher  # slow to import

            check_teacher(self.teacher)
        if self.precision is not None:
            tuning.checked_precision(self.precision)
        elif self.answer_unfamiliar:
            raise InputError("--answer-unfamiliar goes with --precision.")

    @property
    def files(self) -> list[str | None]:
        return [self.data, *self.add, self.validation, self.test, self.unlabelled]
