"""`mvcnn export`."""

from argparse import Namespace
from typing import TextIO

from mvcnn_cli import inputs
from mvcnn_runtime.atomic import staged
from mvcnn_tf import InputError
from mvcnn_tf.export.saved_model import next_version


def run(arguments: Namespace, results: TextIO) -> None:
    model = inputs.open_model(arguments.model)
    if arguments.format == "word2vec":
        path = arguments.folder / "vectors.vec"
        if path.exists():
            raise InputError(f"{path} exists. Delete it, or choose another folder.")
        with staged(path) as draft:
            model.word_vectors().save_word2vec_format(str(draft))
    else:
        versioned = arguments.format == "savedmodel"
        folder = next_version(arguments.folder) if versioned else arguments.folder
        path = model.export(folder, arguments.format, quantize=arguments.quantize)
    print(path, file=results)
