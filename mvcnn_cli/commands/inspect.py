"""`mvcnn inspect`, for a model. `inspect_data` does it for data, which takes TensorFlow."""

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import Any, TextIO

from mvcnn_cli import tensorflow_start
from mvcnn_cli.answering import is_named, open_model
from mvcnn_cli.tables import print_table
from mvcnn_runtime import inspection
from mvcnn_runtime.errors import InputError


def run(arguments: Namespace, results: TextIO) -> None:
    source = arguments.data
    is_a_path = inspection.holds_a_model(source)
    if not is_a_path:
        tensorflow_start.require(f"{source} is no model's path. Inspecting data needs TensorFlow.")
        tensorflow_start.start()
        if not (source.startswith("hf:") or is_named(source)):
            from mvcnn_cli.commands import inspect_data

            return inspect_data.run(arguments, results)
    if arguments.channels:
        raise InputError(f"--channels goes with data, and {source} is a model.")
    facts = inspection.inspect(source if is_a_path else open_model(source))
    if arguments.json:
        print(json.dumps(facts), file=results)
        return
    print_table(results, ("model", facts["model"]), _rows(facts))
    if not facts["package_version"]:
        print("An earlier release wrote this model, and recorded no more about it.")


def _rows(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name in ("id", "version", "package_version", "fields", "rows"):
        if facts.get(name):
            yield name.replace("_", " "), _shown(facts[name])
    for data in facts["data"]:
        sizes = [f"{data['bytes']} bytes"] if "bytes" in data else []
        about = [data.get("name"), *sizes, f"SHA-256 {data.get('sha256')}"]
        yield f"data, {data.get('role')}", _shown(about)
    for split, scores in facts["scores"].items():
        yield from ((f"{split} {name.replace('_', ' ')}", _shown(x)) for name, x in scores.items())
    yield from ((name, json.dumps(x, ensure_ascii=False)) for name, x in facts["settings"].items())


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value))
    return f"{value:.4f}" if isinstance(value, float) else str(value)
