"""`mvcnn export`."""

import os
from argparse import Namespace
from pathlib import Path
from typing import TextIO

from mvcnn_cli.answering import open_model
from mvcnn_runtime import run_files, source
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.portable_files import SUFFIXES, checked_model_file
from mvcnn_runtime.run_files import MODEL_FILE, is_runtime_file, next_version
from mvcnn_tf import InputError
from mvcnn_tf.export.runtime import export_runtime


def run(arguments: Namespace, results: TextIO) -> None:
    run_files.check_not_an_input(arguments.folder, run_files.model_files(arguments.model))
    export = {"runtime": _for_runtime, "word2vec": _word_vectors}.get(arguments.format, _for_others)
    print(export(arguments), file=results)


def _for_runtime(arguments: Namespace) -> Path:
    """The file records which model it stands for, so that it may be copied into that one's run."""
    given, target = Path(arguments.model), arguments.folder
    origin = source.describe(given / MODEL_FILE if given.is_dir() else given)
    model = open_model(arguments.model)
    folder = target.parent if is_runtime_file(str(target)) else target
    if source.has_changed(folder / MODEL_FILE, origin):
        raise InputError(f"{folder} holds another model, {MODEL_FILE}. Choose another folder.")
    return export_runtime(model.folded(), target, arguments.quantize, origin)


def _word_vectors(arguments: Namespace) -> Path:
    model, path = open_model(arguments.model), arguments.folder / "vectors.vec"
    if os.path.lexists(path):
        raise InputError(f"{path} exists. Delete it, or choose another folder.")
    with staged(path) as draft:
        model.word_vectors().save_word2vec_format(str(draft))
    return path


def _for_others(arguments: Namespace) -> Path:
    if arguments.format in SUFFIXES:
        checked_model_file(arguments.folder, arguments.format)
    model = open_model(arguments.model)
    versioned = arguments.format == "savedmodel"
    folder = next_version(arguments.folder) if versioned else arguments.folder
    return model.export(folder, arguments.format, quantize=arguments.quantize)
