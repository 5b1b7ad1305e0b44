"""`mvcnn export`."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any, TextIO

from mvcnn_cli.answering import open_model
from mvcnn_cli.commands.flags import FELL_SHORT, data_reader
from mvcnn_runtime import run_files, source
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.portable_files import SUFFIXES, checked_model_file
from mvcnn_runtime.run_files import MODEL_FILE, is_runtime_file, next_version
from mvcnn_tf import InputError, TextClassifier, shrinking
from mvcnn_tf.evaluation.scores import read_rows
from mvcnn_tf.export.notice import NOTICE_FILE, shipped_notice
from mvcnn_tf.export.runtime import export_runtime


def run(arguments: Namespace, results: TextIO) -> int:
    run_files.check_not_an_input(arguments.folder, run_files.model_files(arguments.model))
    shrinking.check_options(arguments.format, arguments.max_size, arguments.data is not None)
    if arguments.format == "runtime":
        return _for_runtime(arguments, results)
    export = _word_vectors if arguments.format == "word2vec" else _for_others
    print(export(arguments), file=results)
    return 0


def _for_runtime(arguments: Namespace, results: TextIO) -> int:
    """The file records which model it stands for, so that it may be copied into that one's run."""
    given, target = Path(arguments.model), arguments.folder
    origin = source.describe(given / MODEL_FILE if given.is_dir() else given)
    model = open_model(arguments.model)
    folder = target.parent if is_runtime_file(str(target)) else target
    if source.has_changed(folder / MODEL_FILE, origin):
        raise InputError(f"{folder} holds another model, {MODEL_FILE}. Choose another folder.")
    if arguments.max_size is None:
        print(export_runtime(model.folded(), target, arguments.quantize, origin), file=results)
        return 0
    options = (arguments.max_size, *_data(arguments, model), arguments.quantize, origin)
    shrunk = shrinking.export_within(model, target, *options)
    print(shrunk.path, file=results)
    if shrunk.agreement is not None:
        print(
            f"It takes {shrunk.path.stat().st_size:,} bytes, and agrees with the full model on "
            f"{shrunk.agreement:.1%} of {shrunk.held_out:,} texts that did not guide it.",
            file=results,
        )
    if shrunk.fell_short:
        print(f"mvcnn: {shrunk.path} abstains on every text. Allow more bytes, or give more data.")
    return FELL_SHORT if shrunk.fell_short else 0


def _data(arguments: Namespace, model: TextClassifier) -> tuple[Any, list[Any] | None]:
    """The texts of --data, and for a model that abstains their labels."""
    if arguments.data is None:
        return None, None
    reader = data_reader(arguments, arguments.model)
    if not shrinking.abstains(model):
        return reader.texts(arguments.data), None
    try:
        return read_rows(reader.load_split(arguments.data, "validation", model.labels))
    except InputError as error:
        raise shrinking.needs_labels(error) from error


def _word_vectors(arguments: Namespace) -> Path:
    model, path = open_model(arguments.model), arguments.folder / "vectors.vec"
    notice_file = path.with_suffix(f".{NOTICE_FILE}")
    if os.path.lexists(path):
        raise InputError(f"{path} exists. Delete it, or choose another folder.")
    with staged(path) as draft:
        model.word_vectors().save_word2vec_format(str(draft))
        if not model.origin.is_from_scratch and not os.path.lexists(notice_file):
            with staged(notice_file) as beside:
                beside.write_text(shipped_notice(), "utf-8")
    return path


def _for_others(arguments: Namespace) -> Path:
    if arguments.format in SUFFIXES:
        checked_model_file(arguments.folder, arguments.format)
    model = open_model(arguments.model)
    versioned = arguments.format == "savedmodel"
    folder = next_version(arguments.folder) if versioned else arguments.folder
    return model.export(folder, arguments.format, quantize=arguments.quantize)
