"""`mvcnn export`."""

import os
from argparse import Namespace
from typing import TextIO

from mvcnn_cli import inputs, output_checks
from mvcnn_runtime.atomic import staged
from mvcnn_runtime.portable_files import SUFFIXES, checked_model_file
from mvcnn_tf import InputError
from mvcnn_tf.export.saved_model import next_version


def run(arguments: Namespace, results: TextIO) -> None:
    output_checks.check_not_an_input(arguments.folder, output_checks.model_files(arguments.model))
    if arguments.format in SUFFIXES:
        checked_model_file(arguments.folder, arguments.format)
    model = inputs.open_model(arguments.model)
    if arguments.format == "word2vec":
        path = arguments.folder / "vectors.vec"
        if os.path.lexists(path):
            raise InputError(f"{path} exists. Delete it, or choose another folder.")
        with staged(path) as draft:
            model.word_vectors().save_word2vec_format(str(draft))
    else:
        versioned = arguments.format == "savedmodel"
        folder = next_version(arguments.folder) if versioned else arguments.folder
        path = model.export(folder, arguments.format, quantize=arguments.quantize)
    print(path, file=results)
