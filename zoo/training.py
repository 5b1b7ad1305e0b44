"""`zoo.train`, and the choice of model that every command which trains one makes."""

import dataclasses
import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mvcnn_runtime.files.sheet import Choices, Column
from mvcnn_runtime.label_map import Changes
from mvcnn_runtime.labels import Label, Labels
from mvcnn_tf import InputError, TextClassifier, datasets
from mvcnn_tf.runs import train as runs
from mvcnn_tf.runs.folder import RunFolder
from mvcnn_tf.runs.from_names import train_from_names
from mvcnn_tf.runs.reading import Reader
from mvcnn_tf.runs.run import Run
from mvcnn_tf.runs.settings import TrainSettings
from mvcnn_tf.storage.archive import is_stored, stored_name
from mvcnn_tf.training.data import ClassWeight
from zoo import registry, shipped
from zoo.building import build

PathLike = str | os.PathLike[str]

# The other parameters of `zoo.build` have flags.
_SETTABLE = {"extra_words", "max_tokens", "word_pieces", "options"}


@dataclass(frozen=True)
class ModelChoice:
    """The arguments of `zoo.build`, as a command takes them. The model's name may be left out."""

    model: str | None
    weights: str | None
    channels: Sequence[Any] | None
    recipe: str | None
    seed: int
    mutual_learning: bool
    options: Mapping[str, Any]
    task: str | None = None
    freeze: bool = False
    default_model: str = "mvcnn_plus"
    labels: Mapping[Label, str | None] | None = None

    def build(self) -> TextClassifier:
        for taken in self.options.keys() & inspect.signature(build).parameters.keys() - _SETTABLE:
            raise InputError(f"{taken} cannot be given with --set. See --help for its flag.")
        weights = None if str(self.weights).lower() == "none" else self.weights
        return build(
            self.model or self._implied_model(weights),
            weights=weights,
            labels=self.labels,
            channels=self.channels,
            recipe=self.recipe,
            seed=self.seed,
            mutual_learning=self.mutual_learning,
            task=self.task,
            freeze=self.freeze,
            **self.options,
        )

    def folder(self, path: PathLike, overwrite: bool, resume: bool) -> RunFolder:
        """Returns a run folder that will not replace what this model is built from."""
        return RunFolder(Path(path), overwrite, resume, self.weights, self.channels or ())

    def _implied_model(self, weights: str | None) -> str:
        """Returns that of the weights; or `mvcnn`, for flags that only the paper's model takes."""
        default = self.default_model
        if weights is not None and weights not in shipped.names(default) and is_stored(weights):
            return stored_name(weights)
        paper, own = (dataclasses.asdict(registry.find(n).architecture) for n in ("mvcnn", default))
        only_the_papers = any(name in paper and name not in own for name in self.options)
        return "mvcnn" if only_the_papers or self.recipe == "paper" else default


def train(
    data: PathLike | None = None,
    out: PathLike | None = None,
    *,
    classes: Sequence[str] | Mapping[str, str | None] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    add: PathLike | Sequence[PathLike] = (),
    validation: PathLike | None = None,
    test: PathLike | None = None,
    unlabelled: PathLike | bool | None = None,
    teacher: str | None = None,
    label_map: Changes = (),
    epochs: int | None = None,
    class_weight: ClassWeight = None,
    folds: int | None = None,
    precision: float | None = None,
    answer_unfamiliar: bool = False,
    model: str | None = None,
    weights: PathLike | None = "default",
    channels: Sequence[Any] | None = None,
    task: str | None = None,
    recipe: str | None = None,
    seed: int = 0,
    freeze: bool = False,
    mutual_learning: bool = True,
    set: Mapping[str, Any] | None = None,
    text_column: Column | Sequence[Column] | None = None,
    label_column: Column | Sequence[Column] | None = None,
    weight_column: Column | None = None,
    group_column: Column | None = None,
    time_column: Column | None = None,
    label_separator: str | None = None,
    header: bool | None = None,
    header_rows: int | None = None,
    records: str | Sequence[str] | None = None,
    sheet: Column | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    sentences_only: bool = False,
    fold: int | None = None,
    verbose: bool = True,
    **options: Any,
) -> Run:
    """Trains a classifier, scores it, and writes the run folder `out`, as `mvcnn train` does.

    Each flag of that command is a keyword, with the same meaning and default. The result has the
    trained `model`, and the `metrics` that the folder's `metrics.json` holds. Its `fell_short` is
    true where the command would end with status 3.

    Args:
        data: A data set's name, or your own file or folder. With `classes` it may be left out.
        out: The run folder.
        classes: Their names, or a dictionary that also gives each a description.
        unlabelled: A file of more texts to learn from, or True for only the rows of `data` that
            have no label.
        label_map: A dictionary from old labels to new ones, with None to drop a class.
        class_weight: A dictionary by label, or "balanced".
        set: Options of `zoo.build`, such as `{"filters": 32}`.
        verbose: Whether to show progress on standard error.
        **options: More options of `zoo.build`.
    """
    if out is None:
        raise InputError("Name the run folder, with out=.")
    if data is None and not classes:
        raise InputError("Give labelled texts as DATA, or --classes NAME... --unlabelled FILE.")
    run = train_from_names if data is None else runs.train
    data = _text(data) or ""
    added = [add] if isinstance(add, str | os.PathLike) else add
    if isinstance(unlabelled, bool):
        unlabelled = "" if unlabelled else None
    settings = TrainSettings(
        data,
        add=[os.fspath(file) for file in added],
        validation=_text(validation),
        test=_text(test),
        unlabelled=_text(unlabelled),
        teacher=teacher,
        label_map=label_map or (),
        epochs=epochs,
        class_weight=class_weight,
        folds=folds,
        precision=precision,
        answer_unfamiliar=answer_unfamiliar,
        verbose=verbose,
    )
    file_choices = Choices(
        text_column=text_column,
        label_column=label_column,
        weight_column=weight_column,
        group_column=group_column,
        time_column=time_column,
        label_separator=label_separator,
        header=header,
        header_rows=header_rows,
        records=records,
        sheet=sheet,
        encoding=encoding,
        delimiter=delimiter,
    )
    choice = ModelChoice(
        model,
        _text(weights),
        channels,
        recipe,
        seed,
        mutual_learning,
        options={**(set or {}), **options},
        task=task or (data if data in datasets.NAMES else None),
        freeze=freeze,
        labels=None if classes is None else _described(classes),
    )
    reader = Reader(file_choices, choice.weights, sentences_only, fold)
    return run(choice.build, reader, choice.folder(out, overwrite, resume), settings)


def _described(classes: Sequence[str] | Mapping[str, str | None]) -> dict[Label, str | None]:
    """A name in a list may be written as on the command line, NAME=DESCRIPTION."""
    if isinstance(classes, Mapping):
        return dict(classes.items())
    if isinstance(classes, str):
        raise InputError(f"Expected a list of classes, got the string {classes!r}.")
    pairs = [str(given).partition("=")[::2] for given in classes]
    names = Labels([name.strip() for name, _ in pairs])  # which refuses one that is there twice
    if "" in names:
        raise InputError("Each of --classes is NAME or NAME=DESCRIPTION, and one has no NAME.")
    return {name: words for name, (_, words) in zip(names.values, pairs, strict=True)}


def _text(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)
