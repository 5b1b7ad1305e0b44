"""The token table of a Hugging Face model, without PyTorch or the model's other weights."""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import ml_dtypes
import numpy as np

from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError, import_extra
from mvcnn_tf.cache import cache_dir, writing_cache
from mvcnn_tf.channels.source import Source

_TABLE_NAME = re.compile(
    r"(^|\.)(word_embeddings|wte|shared|embed_tokens|tok_embeddings|embed_in)\b"
)
_DTYPES = {"F32": "<f4", "F16": "<f2", "F64": "<f8", "BF16": ml_dtypes.bfloat16}


class TokenTable(Source):
    """A word is the mean of its subwords' rows, as they would be in the middle of a sentence.

    `repo` is a local folder, or OWNER/REPO[@REVISION] on the hub. Downloads are cached.
    """

    def __init__(self, repo: str) -> None:
        self.name = f"hf:{repo}"
        tokenizers = import_extra("tokenizers", "hf")
        try:
            definition, self._table = _local(Path(repo)) if Path(repo).is_dir() else _cached(repo)
        except InputError:  # a missing extra
            raise
        except (OSError, ValueError) as error:
            raise InputError(
                f"Could not read {self.name}: {error!s:.300}. It needs a tokenizer.json and "
                "safetensors weights; check the name and the network."
            ) from error
        self.width = self._table.shape[1]
        parts = json.loads(definition) | {"padding": None, "truncation": None}
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(parts))
        # tokenizers 1.0 added this step, and transformers 5 needs an earlier version.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        model = parts["model"]
        self._unknown = model.get("unk_id")
        if model.get("unk_token"):
            self._unknown = self._tokenizer.token_to_id(model["unk_token"])

    def frequent_words(self, count: int) -> list[str]:
        """The whole words among the tokens, whose ids are roughly in order of frequency."""
        ids = range(min(self._tokenizer.get_vocab_size(), len(self._table)))
        words = ((n, self._tokenizer.decode([n]).strip()) for n in ids)
        return [word.lower() for n, word in words if self._subwords(word) == [n]][:count]

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        table = self.nothing_known(words)
        for row, word in enumerate(words):
            ids = self._subwords(word)
            if ids and self._unknown not in ids and max(ids) < len(self._table):
                table[row] = self._table[ids].mean(0)
        return table

    def splits(self, words: Sequence[str]) -> np.ndarray:
        """Which of `words` have no row of their own, and so only a rough vector."""
        return np.array([len(self._subwords(word)) != 1 for word in words])

    def _subwords(self, word: str) -> list[int]:
        return list(self._tokenizer.encode(f" {word}", add_special_tokens=False).ids)


def _is_table(name: str, shape: Sequence[int], dtype: str) -> bool:
    return bool(_TABLE_NAME.search(name)) and len(shape) == 2 and dtype in _DTYPES


def _local(folder: Path) -> tuple[str, np.ndarray]:
    safetensors = import_extra("safetensors", "hf")
    definition = (folder / "tokenizer.json").read_text("utf-8")
    for path in sorted(folder.glob("*.safetensors")):
        try:
            with safetensors.safe_open(path, "numpy") as weights:
                for name in weights.offset_keys():
                    tensor = weights.get_slice(name)
                    if _is_table(name, tensor.get_shape(), tensor.get_dtype()):
                        return definition, weights.get_tensor(name).astype(np.float32, copy=False)
        except safetensors.SafetensorError as error:
            raise ValueError(f"{path.name} is damaged ({error})") from error
    raise FileNotFoundError("found no token table")


def _cached(name: str) -> tuple[str, np.ndarray]:
    """`name` includes any revision, so each has a folder of its own."""
    folder = cache_dir() / "token-tables" / hashlib.sha256(name.encode()).hexdigest()[:16]
    with (
        writing_cache(folder.parent),
        filelock.FileLock(folder.with_suffix(".lock")),
    ):  # for other workers
        if not folder.exists():
            definition, table = _from_hub(name)
            with staged(folder) as draft:
                draft.mkdir()
                (draft / "tokenizer.json").write_text(definition, "utf-8")
                np.save(draft / "table.npy", table)
    table = np.asarray(np.load(folder / "table.npy", mmap_mode="r"))
    return (folder / "tokenizer.json").read_text("utf-8"), table


def _from_hub(name: str) -> tuple[str, np.ndarray]:
    """`safetensors` opens only whole local files, so the table is fetched by its range of bytes."""
    hub = import_extra("huggingface_hub", "hf")
    repo, _, pinned = name.partition("@")
    revision = pinned or None
    try:
        tokenizer_file = hub.hf_hub_download(repo, "tokenizer.json", revision=revision)
        files = hub.get_safetensors_metadata(repo, revision=revision).files_metadata
        file_name, tensor = _find_table(files)
        start, end = tensor.data_offsets
        # Offsets count from the end of the header, and the last tensor ends the file.
        data_size = max(other.data_offsets[1] for other in files[file_name].tensors.values())
        remote = f"{repo}/{file_name}"
        with hub.HfFileSystem().open(remote, "rb", revision=revision, cache_type="none") as file:
            file.seek(start - data_size, os.SEEK_END)
            values = np.frombuffer(file.read(end - start), _DTYPES[tensor.dtype])
    except Exception as error:  # The hub's and its HTTP client's errors share no narrower base.
        raise OSError(error) from error
    table = values.reshape(tensor.shape).astype(np.float32, copy=False)
    return Path(tokenizer_file).read_text("utf-8"), table


def _find_table(files: Mapping[str, Any]) -> tuple[str, Any]:
    """The name of the file that holds the table, and the hub's description of the tensor."""
    for file_name in sorted(files):
        for name, tensor in files[file_name].tensors.items():
            if _is_table(name, tensor.shape, tensor.dtype):
                return file_name, tensor
    raise FileNotFoundError("found no token table")
