"""Gets all of a Hugging Face model's files, and sets the rules by which they are loaded."""

import contextlib
import importlib.util
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import InputError, import_extra

logger = logging.getLogger(__name__)

MOST_TOKENS = 512

# The options of `from_pretrained`. Even without `trust_remote_code`, a config could name a
# repository of compiled code as its attention or its experts.
MODEL_OPTIONS = {
    "use_safetensors": True,
    "dtype": "float32",
    "attn_implementation": None,
    "experts_implementation": None,
}

# Settings, tokenizers and safetensors weights: no code, and no copies for other runtimes.
_TOKENIZER_FILES = ["*.txt", "*.model", "*.spm", "*.codes", "*.jinja"]
_FILES = {
    "allow_patterns": ["*.json", *_TOKENIZER_FILES, "model*.safetensors", "*/model*.safetensors"],
    "ignore_patterns": ["onnx/*", "openvino/*", "coreml/*", "*checkpoint*/*"],
}
_FEWEST_TOKENS = 10  # An empty tokenizer has a few, such as the mark of a word's start.


def require(*modules: str) -> None:
    """Names the extra if one of `modules` is missing, without the long wait of importing them."""
    for module in modules:
        if not importlib.util.find_spec(module):
            import_extra(module, "teacher")


def model_folder(name: str) -> Path:
    """Returns the folder `name`, or one that holds all we need of OWNER/REPO[@REVISION].

    Once that has been downloaded, it needs no network.
    """
    if Path(name).is_dir():
        return Path(name).resolve()
    hub = import_extra("huggingface_hub", "teacher")
    errors = import_extra("huggingface_hub.errors", "teacher")
    repo, _, revision = name.partition("@")
    version = {"repo_id": repo, "revision": revision or None}
    try:
        with contextlib.suppress(
            errors.CachedRepoTreeNotFoundError, errors.LocalEntryNotFoundError
        ):
            # Only with the repository's list of files can the library tell that some are missing.
            # Without it, any snapshot passes, such as the part that `from_pretrained` leaves.
            hub.get_cached_repo_tree(**version)
            return Path(hub.snapshot_download(**version, **_FILES, local_files_only=True))
        with hub.utils.disable_progress_bars():
            files = hub.snapshot_download(**version, **_FILES, dry_run=True)
        if not any(file.filename.endswith(".safetensors") for file in files):
            raise ValueError("it has no safetensors weights")
        size = sum(file.file_size for file in files if file.will_download)
        logger.warning("Downloading %s from the Hugging Face hub, once: %.0f MB.", name, size / 1e6)
        # If the network fails now, the library falls back on the part that it has.
        folder = Path(hub.snapshot_download(**version, **_FILES))
        if not all((folder / file.filename).is_file() for file in files):
            raise ValueError("only a part of it was downloaded")
        return folder
    except Exception as error:  # The hub's and its HTTP client's errors share no narrower base.
        raise InputError(
            f"Cannot get the teacher hf:{name} from the Hugging Face hub "
            f"({' '.join(str(error).split()):.200}). Check the name and the network, or name a "
            "whole copy on disk as hf:FOLDER."
        ) from error


@contextlib.contextmanager
def loading(name: str, kind: str) -> Iterator[None]:
    """Hides the bars of transformers, and turns any failure to load a `kind` into `InputError`."""
    set_hook = import_extra("transformers", "teacher").logging.set_tqdm_hook
    users_hook = set_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    except Exception as error:  # Those of torch, tokenizers and safetensors share no other base.
        raise InputError(
            f"Could not load hf:{name}, which has to be a {kind} with safetensors weights and no "
            f"code of its own: {error!s:.300}"
        ) from error
    finally:
        set_hook(users_hook)


def check_tokenizer(tokenizer: Any) -> None:
    """Refuses the empty tokenizer that transformers builds, in silence, when it finds no files."""
    if len(tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys()) < _FEWEST_TOKENS:
        raise ValueError("its tokenizer's files are missing")
