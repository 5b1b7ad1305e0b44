"""`mvcnn pretrain`."""

from argparse import Namespace
from typing import Any, TextIO

from mvcnn_cli import inputs, run_folder
from mvcnn_cli.reading import Reader
from mvcnn_cli.tables import print_table
from mvcnn_tf import datasets


def run(arguments: Namespace, results: TextIO) -> None:
    with run_folder.claimed(arguments.out):
        _pretrain(arguments, results)


def _pretrain(arguments: Namespace, results: TextIO) -> None:
    checkpoint = arguments.out / run_folder.CHECKPOINT_FILE
    if run_folder.as_the_chief_finds(lambda: _is_finished(arguments)):
        return
    model, reader = inputs.build_model(arguments), Reader(arguments)
    metrics = model.pretrain(
        _corpus(arguments.corpus, "train", reader),
        epochs=arguments.epochs,
        steps=arguments.steps,
        validation=arguments.validation and _corpus(arguments.validation, "validation", reader),
        checkpoint=checkpoint,
        encoding=arguments.encoding,
    )
    if not run_folder.writes_here():
        return
    record = {"model": model.name, "seed": arguments.seed, "pretraining": metrics}
    run_folder.write_run(arguments.out, model, record)
    print(f"Wrote {arguments.out}")
    print_table(results, ("metric", "value"), metrics.items())


def _is_finished(arguments: Namespace) -> bool:
    # With a checkpoint beside it, a run was killed while it wrote its outputs or replaced old ones.
    if (arguments.out / run_folder.CHECKPOINT_FILE).exists():
        return False
    if arguments.resume and run_folder.holds_run(arguments.out):
        print(f"{arguments.out} is already finished.")
        return True
    if not arguments.overwrite:
        run_folder.check_free(arguments.out)
    return False


def _corpus(source: str, split: str, reader: Reader) -> Any:
    if source in datasets.NAMES and split != "train":
        return reader.load_split(source, split)
    return reader.texts(source) if source in datasets.NAMES or reader.is_table(source) else source
