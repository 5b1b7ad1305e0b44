"""`mvcnn audit`."""

from argparse import Namespace
from pathlib import Path
from typing import TextIO

from mvcnn_cli import review_file
from mvcnn_cli.audit_file import write_audit
from mvcnn_cli.commands.flags import data_reader, model_choice
from mvcnn_runtime import run_files
from mvcnn_tf import datasets
from mvcnn_tf.evaluation.auditing import by_group, examine
from mvcnn_tf.evaluation.scores import spooled_rows


def run(arguments: Namespace, results: TextIO) -> None:
    channels = run_files.channel_files(arguments.channels)
    read = [Path(arguments.data).expanduser(), *run_files.model_files(arguments.weights)]
    read += [Path(file).expanduser() for file in arguments.add]
    output = review_file.Output(arguments.output, arguments.overwrite)
    review_file.check_output(output, read + channels)
    task = arguments.data if arguments.data in datasets.NAMES else None
    model, reader = model_choice(arguments, task).build(), data_reader(arguments, arguments.weights)
    data = reader.load(arguments.data, model.labels, add=arguments.add)
    if data.validation is not None or data.test is not None:
        print(f"Only the training split of {arguments.data} is audited.")
    texts, labels = spooled_rows(data.train)
    print(f"Training {model.name} on {len(labels):,} texts, in {arguments.folds} folds.")
    folds = by_group(texts, data.groups, arguments.folds)
    found = examine(model, data.train, labels, folds, epochs=arguments.epochs, verbose=2)

    write_audit(output, data, (texts, labels), found, reader.remembered.get("label_separator"))
    print(
        f"Wrote {arguments.output}. {found.suspects.sum():,} of the {len(labels):,} labels are "
        "suspect, and their rows come first. Correct those that are wrong, and give the file to "
        "`mvcnn train` with --add."
    )
