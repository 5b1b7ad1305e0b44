"""Refusals, before any work, of outputs that would destroy an input or a file of the user's."""

import os
import stat
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from mvcnn_cli import run_files
from mvcnn_cli.run_files import (
    CHECKPOINT_FILE,
    MODEL_FILE,
    REPORT_FILE,
    RUNTIME_FILE,
    SERVING_FOLDER,
)
from mvcnn_runtime.errors import InputError

# The arguments of `train`, `distill` and `pretrain` that name a file or folder of data.
_DATA_ARGUMENTS = ("data", "corpus", "validation", "test", "labelled", "unlabelled")


def check_not_an_input(output: Path | TextIO, inputs: Iterable[Path | TextIO]) -> None:
    """Compares the files themselves, so that no link, path or redirection hides one."""
    written = _identity(output)
    if written is not None and written in map(_identity, inputs):
        name = output if isinstance(output, Path) else "Standard output"
        raise InputError(
            f"{name} is also an input of this command, and would be lost. Write somewhere else."
        )


def model_files(source: str) -> list[Path]:
    """The file that a MODEL argument names, and the other files of its run."""
    path = Path(source)
    if not path.exists():
        path = Path(source.partition(":")[2] or source)  # NAME:WEIGHTS
    folder = run_files.folder_of(path)
    if not folder.is_dir():
        return [path]
    return [*(folder / name for name in run_files.FILES), *(folder / SERVING_FOLDER).rglob("*")]


def check_run_folder(arguments: Namespace) -> None:
    """Whether `train`, `distill` or `pretrain` may write to --out."""
    folder, pretrains = arguments.out, arguments.command == "pretrain"
    not_written = (REPORT_FILE, RUNTIME_FILE) if pretrains else ()
    names = [name for name in run_files.FILES if name not in not_written]
    existing = [folder / name for name in names if os.path.lexists(folder / name)]
    foreign = [path for path in existing if not run_files.is_own(path)]
    _check_inputs_survive(arguments, existing, foreign)

    serving = folder / SERVING_FOLDER
    in_the_way = [path for path in existing if path.is_dir()]
    if not pretrains and os.path.lexists(serving) and not serving.is_dir():
        in_the_way.append(serving)
    if in_the_way:
        raise InputError(f"A run cannot replace {in_the_way[0]}. Move it, or choose another --out.")
    if arguments.overwrite:
        return

    finished = bool(run_files.own_record(folder))
    unfinished = run_files.is_own(folder / CHECKPOINT_FILE) or (
        not finished and run_files.is_provisional(folder / MODEL_FILE)
    )
    if foreign:
        raise InputError(
            f"{folder} holds files that no run wrote: {', '.join(path.name for path in foreign)}. "
            "Choose another --out, or --overwrite them."
        )
    resumes_anyway = pretrains and run_files.is_own(folder / CHECKPOINT_FILE)
    if unfinished and not (arguments.resume or resumes_anyway):
        raise InputError(f"{folder} holds an unfinished run. --resume it, or --overwrite it.")
    if finished and not unfinished and not arguments.resume:
        raise already_holds_a_run(folder)
    if not finished and not unfinished and any(serving.glob("*")):
        raise InputError(
            f"{serving} holds files that no run wrote. Choose another --out, or pass --overwrite "
            "to add a version beside them."
        )


def already_holds_a_run(folder: Path) -> InputError:
    return InputError(f"{folder} already holds a run. Choose another --out, or --overwrite it.")


def _check_inputs_survive(arguments: Namespace, existing: list[Path], foreign: list[Path]) -> None:
    data = [Path(source) for name in _DATA_ARGUMENTS if (source := vars(arguments).get(name))]
    data += map(Path, vars(arguments).get("add", ()))
    inputs = list(data)
    for channel in arguments.channels or ():
        inputs.append(Path(os.path.expanduser(channel.removeprefix("frozen:"))))
    if teacher := vars(arguments).get("teacher"):
        inputs += model_files(teacher)
    # A finished run may be trained on in place, since what that replaces is the run's own.
    if not run_files.own_record(arguments.out):
        inputs += model_files(arguments.weights)
    for path in existing:
        check_not_an_input(path, inputs)
    for path in foreign:  # any of which a folder of data may count among its files
        for folder in filter(Path.is_dir, data):
            check_not_an_input(path, folder.rglob("*"))


def _identity(file: Path | TextIO) -> tuple[int, int] | None:
    """The same for every name of a regular file. None for anything else, such as a terminal."""
    try:
        found = os.stat(file if isinstance(file, Path) else file.fileno())
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
