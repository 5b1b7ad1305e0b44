"""`mvcnn pretrain`."""

from argparse import Namespace
from typing import Any, TextIO

from mvcnn_cli import inputs, output_checks, run_files, run_folder
from mvcnn_cli.reading import Reader
from mvcnn_cli.tables import print_table
from mvcnn_tf import datasets


def run(arguments: Namespace, results: TextIO) -> None:
    with run_folder.claimed(arguments.out):
        if run_folder.writes_here():
            output_checks.check_run_folder(arguments)
        _pretrain(arguments, results)


def _pretrain(arguments: Namespace, results: TextIO) -> None:
    checkpoint = arguments.out / run_files.CHECKPOINT_FILE
    if run_folder.as_the_chief_finds(lambda: _is_finished(arguments)):
        return
    model, reader = inputs.build_model(arguments), Reader(arguments)
    if run_folder.writes_here() and not run_files.is_own(checkpoint):
        checkpoint.unlink(missing_ok=True)  # --overwrite has allowed it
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
    if run_files.is_own(arguments.out / run_files.CHECKPOINT_FILE):
        return False
    record = run_files.own_record(arguments.out)
    if arguments.resume and "pretraining" in record:
        print(f"{arguments.out} is already finished.")
        return True
    if record and not arguments.overwrite:
        raise output_checks.already_holds_a_run(arguments.out)
    return False


def _corpus(source: str, split: str, reader: Reader) -> Any:
    if source in datasets.NAMES and split != "train":
        return reader.load_split(source, split)
    return reader.texts(source) if source in datasets.NAMES or reader.is_table(source) else source
