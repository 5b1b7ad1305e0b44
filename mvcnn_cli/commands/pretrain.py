"""`mvcnn pretrain`."""

from argparse import Namespace
from pathlib import Path
from typing import Any, TextIO

from mvcnn_cli import inputs, run_folder
from mvcnn_cli.tables import print_table
from mvcnn_tf import datasets
from mvcnn_tf.datasets.csv_file import read_csv_texts

_CHECKPOINT = "checkpoint.npz"


def run(arguments: Namespace, results: TextIO) -> None:
    checkpoint = arguments.out / _CHECKPOINT
    if arguments.resume and run_folder.holds_run(arguments.out) and not checkpoint.exists():
        print(f"{arguments.out} is already finished.")
        return
    # With a checkpoint beside it, a run was killed while it wrote its outputs or replaced old ones.
    run_folder.check_free(arguments.out, arguments.overwrite or checkpoint.exists())
    model = inputs.build_model(arguments)
    metrics = model.pretrain(
        _corpus(arguments.corpus, "train", arguments),
        epochs=arguments.epochs,
        steps=arguments.steps,
        validation=arguments.validation and _corpus(arguments.validation, "validation", arguments),
        checkpoint=checkpoint,
        encoding=arguments.encoding,
    )
    run_folder.write_run(arguments, model, {"pretraining": metrics})
    checkpoint.unlink()
    print(f"Wrote {arguments.out}")
    print_table(results, ("metric", "value"), metrics.items())


def _corpus(source: str, split: str, arguments: Namespace) -> Any:
    if source in datasets.NAMES:
        if split == "train":
            return inputs.load_data(source, arguments).train
        return inputs.load_split(source, split, arguments)
    if inputs.is_table(source, arguments):
        return list(read_csv_texts(Path(source), arguments.text_column, arguments.encoding))
    return source
