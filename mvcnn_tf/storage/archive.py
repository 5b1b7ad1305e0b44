"""Opens a `.keras` file, on disk or on the Hugging Face hub."""

import contextlib
import json
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from mvcnn_runtime.errors import InputError, import_extra
from mvcnn_runtime.inspection import KERAS_KEY, KERAS_METADATA
from mvcnn_runtime.labelled_texts import LabelledTexts, of_run
from mvcnn_runtime.provenance import Provenance

MODEL_FILE = "model.keras"
HUB_PREFIX = "hf:"


def read_model(path: str | os.PathLike[str]) -> Any:
    """The classifier in a `.keras` file, a run folder or `hf:REPO`. It runs no code."""
    with _opened(path) as (file, _):
        return keras.saving.load_model(file.absolute(), safe_mode=True)


def read_labelled(path: str | os.PathLike[str], digest: str | None) -> LabelledTexts:
    """Returns the hashes of a model's training texts, if they are in the folder that it is in."""
    folder = Path(path) if os.path.isdir(path) else Path(path).parent
    return of_run(folder, digest) if digest else LabelledTexts.missing(digest)


def write_canonical(written: Path, target: Path, provenance: Provenance) -> None:
    """Copies a file that Keras has `written`, so that one model always gives the same bytes.

    Keras stores the time, and the memory addresses of shared objects. `provenance` goes where the
    light install can read it.
    """
    addresses: dict[bytes, int] = {}

    def numbered(found: re.Match[bytes]) -> bytes:
        return b"%s%d" % (found[1], addresses.setdefault(found[2], len(addresses) + 1))

    with zipfile.ZipFile(written) as old, zipfile.ZipFile(target, "w") as new:
        metadata = {"keras_version": keras.__version__, KERAS_KEY: provenance.as_json()}
        config = re.sub(rb'("shared_object_id": )(\d+)', numbered, old.read("config.json"))
        new.writestr(zipfile.ZipInfo(KERAS_METADATA), json.dumps(metadata))
        new.writestr(zipfile.ZipInfo("config.json"), config)
        for name in sorted(set(old.namelist()) - set(new.namelist())):
            member = zipfile.ZipInfo(name)
            member.file_size = old.getinfo(name).file_size  # which says whether it needs ZIP64
            with old.open(name) as source, new.open(member, "w") as copy:
                shutil.copyfileobj(source, copy, 1 << 20)


def is_stored(source: str) -> bool:
    """Says whether `source` is a path or is on the hub, and so is no name of shipped weights."""
    return source.startswith(HUB_PREFIX) or Path(source).exists()


def stored_name(path: str | os.PathLike[str]) -> str:
    """The name of the model that `read_model` would give."""
    with _opened(path) as (_, config):
        return str(config["name"])


@contextlib.contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The file and its model's configuration. What fails inside the block is the file's fault."""
    if isinstance(path, str) and path.startswith(HUB_PREFIX):
        path = _from_hub(path.removeprefix(HUB_PREFIX))
    file = Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"There is no model at {file}. Give a .keras file or a run folder.")
    try:
        with zipfile.ZipFile(file) as archive:
            stored = json.loads(archive.read("config.json"))
        if stored.get("registered_name") != "mvcnn_tf>TextClassifier":
            raise InputError("it is a Keras model, but not a classifier from this package.")
        yield file, stored["config"]
    except InputError as error:
        raise InputError(f"Cannot open {file}: {error}") from None
    except (zipfile.BadZipFile, AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        if unknown := re.search(r"Could not locate (\w+ '[^']{1,100}')", str(error)):  # Keras's
            raise InputError(
                f"Cannot open {file}: it uses the {unknown[1]}, which is not registered with "
                "Keras. First import the module that defines it. To run a command, do so in a "
                "script that then calls mvcnn_cli.main.main()."
            ) from error
        raise InputError(
            f"Cannot open {file}: it is damaged, or is not a saved model ({error!s:.200})."
        ) from error


def _from_hub(name: str) -> str:
    """`name` is OWNER/REPO, perhaps with @REVISION."""
    hub = import_extra("huggingface_hub", "hf")
    repo, _, revision = name.partition("@")
    try:
        return str(hub.hf_hub_download(repo, MODEL_FILE, revision=revision or None))
    except Exception as error:  # The hub's and its HTTP client's errors share no narrower base.
        raise InputError(
            f"Cannot get {MODEL_FILE} from {name} on the Hugging Face hub "
            f"({' '.join(str(error).split()):.200}). It has to be a model that this package saved; "
            "for a transformer's word vectors, use channels."
        ) from error
