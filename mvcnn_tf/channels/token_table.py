"""The token table of a Hugging Face model, without PyTorch or the model's other weights."""

import hashlib
import json
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import ml_dtypes
import numpy as np

from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError, import_extra
from mvcnn_tf.cache import cache_dir
from mvcnn_tf.channels.source import Source

_TABLE_NAME = re.compile(
    r"(^|\.)(word_embeddings|wte|shared|embed_tokens|tok_embeddings|embed_in)\b"
)
_DTYPES = {"F32": "<f4", "F16": "<f2", "F64": "<f8", "BF16": ml_dtypes.bfloat16}
_LONGEST_HEADER = 100_000_000  # the limit of the safetensors format


class TokenTable(Source):
    """A word is the mean of its subwords' rows, as they would be in the middle of a sentence.

    `repo` is on the hub, or a local folder. What comes from the hub is cached.
    """

    def __init__(self, repo: str) -> None:
        self.name = f"hf:{repo}"
        tokenizers = import_extra("tokenizers", "hf")
        try:
            definition, self._table = _local(Path(repo)) if Path(repo).is_dir() else _cached(repo)
        except (OSError, ValueError, struct.error) as error:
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
        table = self._nothing_known(words)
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


def _local(folder: Path) -> tuple[str, np.ndarray]:
    definition = (folder / "tokenizer.json").read_text("utf-8")
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            if (table := _read_table(file)) is not None:
                return definition, table
    raise FileNotFoundError("found no token table")


def _cached(repo: str) -> tuple[str, np.ndarray]:
    folder = cache_dir() / "token-tables" / hashlib.sha256(repo.encode()).hexdigest()[:16]
    if not folder.exists():
        definition, table = _from_hub(repo)
        with staged(folder) as draft:
            draft.mkdir()
            (draft / "tokenizer.json").write_text(definition, "utf-8")
            np.save(draft / "table.npy", table)
    table = np.asarray(np.load(folder / "table.npy", mmap_mode="r"))
    return (folder / "tokenizer.json").read_text("utf-8"), table


def _from_hub(repo: str) -> tuple[str, np.ndarray]:
    hub = import_extra("huggingface_hub", "hf")
    try:
        definition = Path(hub.hf_hub_download(repo, "tokenizer.json")).read_text("utf-8")
        files = hub.get_safetensors_metadata(repo).weight_map
        for name in sorted({file for key, file in files.items() if _TABLE_NAME.search(key)}):
            # Each read of this file is one HTTP range request.
            with hub.HfFileSystem().open(f"{repo}/{name}", "rb", cache_type="none") as file:
                if (table := _read_table(file)) is not None:
                    return definition, table
    except Exception as error:  # The hub's and its HTTP client's errors share no narrower base.
        raise OSError(error) from error
    raise FileNotFoundError("found no token table")


def _read_table(file: IO[bytes]) -> np.ndarray | None:
    """From a safetensors file: the length of a JSON header, the header, then the tensors."""
    (length,) = struct.unpack("<Q", file.read(8))
    if length > _LONGEST_HEADER:
        raise ValueError("the weights are not a safetensors file")
    header: dict[str, Any] = json.loads(file.read(length))
    for name, tensor in header.items():
        if _TABLE_NAME.search(name) and len(tensor["shape"]) == 2 and tensor["dtype"] in _DTYPES:
            start, end = tensor["data_offsets"]
            file.seek(8 + length + start)
            values = np.frombuffer(file.read(end - start), _DTYPES[tensor["dtype"]])
            return values.reshape(tensor["shape"]).astype(np.float32, copy=False)
    return None
