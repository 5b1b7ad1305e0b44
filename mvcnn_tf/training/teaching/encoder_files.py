"""Finds a sentence encoder's files, and reads how they say to make a text's vector."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import InputError, import_extra

logger = logging.getLogger(__name__)

# Settings, tokenizers and safetensors weights: no code, and no copies for other runtimes.
_FILES = {
    "allow_patterns": ["*.json", "*.txt", "*.model", "model*.safetensors", "*/model.safetensors"],
    "ignore_patterns": ["onnx/*", "openvino/*"],
}
_POOLINGS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "Sigmoid")
_MAX_TOKENS = 512


@dataclass(frozen=True)
class EncoderSettings:
    """What the files of a sentence-transformers model say. A plain transformer is mean-pooled.

    Attributes:
        transformer: The folder of its weights and its tokenizer.
        prompt: Goes before each text.
        pools_prompt: Whether the prompt's tokens count towards the vector.
        poolings: The vectors of these are joined.
        after_pooling: For each dense layer its weights and its activation's name, or None for a
            step that scales the vector to length 1.
    """

    transformer: Path
    max_tokens: int
    lower_case: bool
    prompt: str
    pools_prompt: bool
    poolings: list[str]
    after_pooling: list[tuple[Path, str] | None]


def encoder_folder(name: str) -> Path:
    """`name` is a folder, or OWNER/REPO[@REVISION]. Once downloaded, it needs no network."""
    if Path(name).is_dir():
        return Path(name).resolve()
    hub = import_extra("huggingface_hub", "teacher")
    repo, _, revision = name.partition("@")
    wanted = {"repo_id": repo, "revision": revision or None, **_FILES}
    try:
        try:
            folder = Path(hub.snapshot_download(**wanted, local_files_only=True))
            if any(folder.rglob("*.safetensors")) and any(folder.rglob("config.json")):
                return folder
        except OSError:  # It is not in the cache, or only a part is.
            pass
        with hub.utils.disable_progress_bars():
            files = hub.snapshot_download(**wanted, dry_run=True)
        if not any(file.filename.endswith(".safetensors") for file in files):
            raise ValueError("it has no safetensors weights")
        size = sum(file.file_size for file in files if file.will_download)
        logger.warning("Downloading %s from the Hugging Face hub, once: %.0f MB.", name, size / 1e6)
        return Path(hub.snapshot_download(**wanted))
    except Exception as error:  # The hub's and its HTTP client's errors share no narrower base.
        raise InputError(
            f"Cannot get the teacher hf:{name} from the Hugging Face hub "
            f"({' '.join(str(error).split()):.200}). Check the name and the network, or name a "
            "copy on disk as hf:FOLDER. With no teacher, the model teaches itself offline."
        ) from error


def read_settings(folder: Path) -> EncoderSettings:
    """Raises `ValueError` for a model that only its own code could run."""
    transformer, pooling = folder, {}
    after_pooling: list[tuple[Path, str] | None] = []
    for module in _json(folder / "modules.json"):
        kind, path = module["type"].rpartition(".")[2], folder / module["path"]
        if not module["type"].startswith("sentence_transformers."):
            raise ValueError(f"its module {module['type']} needs the repository's own code")
        if kind == "Transformer":
            transformer = path
        elif kind == "Pooling":
            pooling = _json(path / "config.json")
        elif kind == "Normalize":
            after_pooling.append(None)
        elif kind == "Dense":
            activation = _json(path / "config.json")["activation_function"].rpartition(".")[2]
            if activation not in _ACTIVATIONS:
                raise ValueError(f"its activation {activation} is not supported")
            after_pooling.append((path / "model.safetensors", activation))
        else:
            raise ValueError(f"its module {kind} is not supported")
    own = _json(transformer / "sentence_bert_config.json")
    return EncoderSettings(
        transformer,
        max_tokens=min(own.get("max_seq_length") or _MAX_TOKENS, _MAX_TOKENS),
        lower_case=own.get("do_lower_case", False),
        prompt=_prompt(_json(folder / "config_sentence_transformers.json")),
        pools_prompt=pooling.get("include_prompt", True),
        poolings=_poolings(pooling),
        after_pooling=after_pooling,
    )


def _prompt(config: dict[str, Any]) -> str:
    prompts = {name.lower(): text for name, text in (config.get("prompts") or {}).items()}
    default = (config.get("default_prompt_name") or "").lower()
    return prompts.get("classification") or prompts.get(default) or ""


def _poolings(config: dict[str, Any]) -> list[str]:
    """Older files have a flag for each pooling, and newer ones name them."""
    named = config.get("pooling_mode") or []
    flagged = [name for name, flag in _POOLINGS.items() if config.get(f"pooling_mode_{flag}")]
    poolings = ([named] if isinstance(named, str) else named) or flagged or ["mean"]
    if unknown := set(poolings) - _POOLINGS.keys():
        raise ValueError(f"its pooling {unknown.pop()} is not supported")
    return poolings


def _json(path: Path) -> Any:
    return json.loads(path.read_text("utf-8")) if path.exists() else {}
