"""Turns the arguments DATA and MODEL, and the model flags, into objects."""

import inspect
from argparse import Namespace
from pathlib import Path
from typing import Any

import tensorflow as tf

import zoo
from mvcnn_tf import InputError, TextClassifier, datasets, load_model

_DEFAULT_MODEL = "mvcnn"
_SETTABLE = {"extra_words", "max_tokens", "options"}  # zoo.build's other parameters have flags


def load_data(source: str, arguments: Namespace) -> datasets.Splits:
    return datasets.load(
        source,
        sentences_only=arguments.sentences_only,
        fold=arguments.fold,
        text_column=arguments.text_column,
        label_column=arguments.label_column,
        encoding=arguments.encoding,
    )


def load_split(source: str, split: str, arguments: Namespace) -> tf.data.Dataset:
    """A data set's `validation` or `test` split, or the whole of a file."""
    own = {"sentences_only": False, "fold": arguments.fold if source == "subj" else None}
    splits = load_data(source, Namespace(**vars(arguments) | own))
    rows = getattr(splits, split) if source in datasets.NAMES else splits.train
    if rows is None:
        raise InputError(f"{source} has no {split} split. Give a file instead.")
    return rows


def is_table(source: str, arguments: Namespace) -> bool:
    """Whether a file of unlabelled text is a CSV, and not one text a line."""
    return bool(arguments.text_column or {".csv", ".tsv"} & set(Path(source.lower()).suffixes))


def open_model(source: str) -> TextClassifier:
    name, colon, weights = source.partition(":")
    if colon and len(name) > 1 and not Path(source).exists():  # one letter is a Windows drive
        return zoo.build(name, weights=weights)
    return load_model(source)


def build_model(arguments: Namespace, **settings: Any) -> TextClassifier:
    weights = None if arguments.weights.lower() == "none" else arguments.weights
    name = arguments.model
    if name is None:
        name = _DEFAULT_MODEL if weights in (None, "default") else load_model(weights).name
    options = dict(arguments.options)
    for taken in options.keys() & inspect.signature(zoo.build).parameters.keys() - _SETTABLE:
        raise InputError(f"{taken} cannot be given with --set. See --help for its flag.")
    return zoo.build(
        name,
        weights=weights,
        channels=arguments.channels,
        recipe=arguments.recipe,
        seed=arguments.seed,
        mutual_learning=arguments.mutual_learning,
        **settings,
        **options,
    )
