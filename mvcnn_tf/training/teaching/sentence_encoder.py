"""Chooses a teacher that turns texts into vectors, and runs it with sentence-transformers."""

import copy
import functools
import hashlib
import json
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize

from mvcnn_runtime.errors import InputError, import_extra
from mvcnn_tf.training.teaching import hub
from mvcnn_tf.training.teaching.fine_tuning import Labelled, TunedEncoder
from mvcnn_tf.training.teaching.progress import progress_bar
from mvcnn_tf.training.teaching.vector_cache import VectorCache

ENGLISH = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_PROMPTS = {ENGLISH: "query: "}  # which its card asks for, and its settings leave out

_WORD = re.compile(r"[^\W\d_]+")
_TEXTS_LOOKED_AT = 2000
_FEWEST_COMMON_WORDS = 0.3  # English prose has about 0.5, and other languages under 0.15
_MOST_FOREIGN_WORDS = 0.01

_CHARACTERS_IN_A_BATCH = 4096
_MOST_CHARACTERS_A_TOKEN = 16
_TEXTS_BETWEEN_SAVES = 512
_TEXTS_TIMED = 64

_SAFE_MODULES = ("Transformer", "Pooling", "Dense", "Normalize")
# With these, a repository chooses how transformers loads it, or sends it to another repository.
_UNSAFE_SETTINGS = (
    "model_args",
    "model_kwargs",
    "config_args",
    "config_kwargs",
    "tokenizer_name_or_path",
)


def check_teacher(teacher: object) -> None:
    """Refuses a `teacher` argument that names no sentence encoder."""
    if teacher is None or (isinstance(teacher, str) and re.fullmatch("auto|hf:.+", teacher)):
        return
    raise InputError(
        f"A teacher is 'auto', or a sentence encoder as hf:REPO[@REVISION], not {teacher!r:.60}. "
        "To learn from a trained classifier, use distill."
    )


def chosen_encoder(teacher: str, texts: Sequence[str]) -> tuple[str, str]:
    """Returns the encoder's name without `hf:`, and a sentence that tells the user."""
    if teacher != "auto":
        return teacher.removeprefix("hf:"), f"The teacher is {teacher}."
    if _is_english(texts):
        return ENGLISH, f"The texts seem to be English, so the teacher is hf:{ENGLISH}."
    why = "The texts seem not to be all English"
    return MULTILINGUAL, f"{why}, so the teacher is hf:{MULTILINGUAL}."


def _is_english(texts: Sequence[str]) -> bool:
    """In doubt it says no, since the multilingual encoder knows English too."""
    words = _WORD.findall(" ".join(texts[:: len(texts) // _TEXTS_LOOKED_AT + 1]).lower())
    common = sum(word in ENGLISH_STOP_WORDS for word in words)
    foreign = sum(not word.isascii() for word in words)
    return common > _FEWEST_COMMON_WORDS * len(words) and foreign < _MOST_FOREIGN_WORDS * len(words)


class SentenceEncoder:
    """The encoder in a folder, or in OWNER/REPO[@REVISION]. Loading it runs no code from there.

    A text goes through the encoder once, since its vector is kept in the cache folder. With
    `device=None` it runs on a GPU, if there is one.
    """

    def __init__(self, name: str, verbose: bool = True, device: str | None = "cpu") -> None:
        hub.require("torch", "sentence_transformers")
        self._name = name
        self._verbose = verbose
        self._device = device
        try:
            self._folder = hub.model_folder(name)
        except InputError as error:
            hint = "With no teacher, the model teaches itself offline."
            raise InputError(f"{error} {hint}") from error
        try:
            _check_modules(self._folder)
        except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
            raise InputError(f"Cannot use hf:{name} as a teacher: {error!s:.300}.") from error
        files = sorted(file for file in self._folder.rglob("*") if file.is_file())
        self._identity = repr([(str(file), file.stat().st_mtime_ns) for file in files])
        self._cache = VectorCache(self._identity)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Returns `[texts, width]` vectors of length 1."""
        vectors = self._cache.read(texts)
        missing = sorted(set(texts) - vectors.keys(), key=lambda text: (len(text), text))
        with progress_bar("Teacher", len(missing), self._verbose) as bar:
            for start in range(0, len(missing), _TEXTS_BETWEEN_SAVES):
                part = missing[start : start + _TEXTS_BETWEEN_SAVES]
                vectors |= self._cache.write(part, normalize(self._run(part)))
                bar.update(len(part))
        return np.array([vectors[text] for text in texts], np.float32)

    def tuned_logits(self, labelled: Labelled, texts: Sequence[str]) -> np.ndarray:
        """Fine-tunes a copy of the encoder, and returns its `[texts, classes]` logits.

        They are cached too, so a run that is resumed gets the very same ones, at once.
        """
        facts = (labelled.texts, labelled.targets.tobytes(), labelled.weights.tobytes())
        digest = hashlib.sha256(repr((facts, labelled.epochs)).encode()).hexdigest()
        cache = VectorCache(self._identity + digest)
        logits = cache.read(texts)
        if missing := sorted(set(texts) - logits.keys(), key=lambda text: (len(text), text)):
            tuned = TunedEncoder(copy.deepcopy(self._model), self._prompt, self._verbose)
            tuned.fit(labelled._replace(texts=self._cut(labelled.texts)))
            logits |= cache.write(missing, tuned.logits(self._cut(missing)))
        return np.array([logits[text] for text in texts], np.float32)

    def seconds_a_text(self, texts: Sequence[str]) -> float:
        """Times the encoder on a sample."""
        sample = sorted(texts[:: len(texts) // _TEXTS_TIMED + 1], key=len)
        self._run(sample[:1])  # which loads it
        started = time.perf_counter()
        self._run(sample)
        return (time.perf_counter() - started) / len(sample)

    def _run(self, texts: list[str]) -> np.ndarray:
        """Encodes `texts`, of which the last is the longest."""
        return self._model.encode(
            self._cut(texts),
            prompt=self._prompt,
            batch_size=max(_CHARACTERS_IN_A_BATCH // max(len(texts[-1]), 32), 4),
            show_progress_bar=False,
        )

    def _cut(self, texts: Sequence[str]) -> list[str]:
        return [text[: self._model.max_seq_length * _MOST_CHARACTERS_A_TOKEN] for text in texts]

    @property
    def _prompt(self) -> str | None:
        """The one for classification, or else the encoder's default, if it has either."""
        model = self._model
        prompts = {name.lower(): prompt for name, prompt in model.prompts.items()}
        default = model.prompts.get(model.default_prompt_name) or _PROMPTS.get(self._name)
        return prompts.get("classification") or default

    @functools.cached_property
    def _model(self) -> Any:
        """Loads the encoder, which is slow, when the first text is not in the cache."""
        library = import_extra("sentence_transformers", "teacher")
        with hub.loading(self._name, "sentence encoder"):
            model = library.SentenceTransformer(
                str(self._folder),
                device=self._device,
                local_files_only=True,
                trust_remote_code=False,
                model_kwargs=dict(hub.MODEL_OPTIONS),
            )
            hub.check_tokenizer(model.tokenizer)
        model.max_seq_length = min(model.max_seq_length, hub.MOST_TOKENS)
        model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
        return model


def _check_modules(folder: Path) -> None:
    """Raises `ValueError` unless each module is built from settings and safetensors alone.

    `trust_remote_code=False` is not enough. The library would still import any name of its own or
    of PyTorch, unpickle a layer's weights, and put tanh in place of an unknown activation.
    """
    if not (folder / "modules.json").exists():  # A plain transformer gets the library's pooling.
        return
    for module in _read_json(folder / "modules.json"):
        package, _, kind = module["type"].rpartition(".")
        files = folder / module["path"]
        if package.partition(".")[0] != "sentence_transformers":
            raise ValueError(f"its module {module['type']} needs the repository's own code")
        if kind not in _SAFE_MODULES:
            raise ValueError(f"its module {kind} is not supported")
        if kind == "Transformer":
            _check_transformer(files)
        elif kind == "Dense":
            _check_dense_layer(files)


def _check_transformer(folder: Path) -> None:
    for settings in map(_read_json, folder.glob("sentence_*_config.json")):
        if unsafe := [name for name in _UNSAFE_SETTINGS if settings.get(name)]:
            raise ValueError(f"its setting {unsafe[0]} could load code from elsewhere")


def _check_dense_layer(folder: Path) -> None:
    activation = _read_json(folder / "config.json").get("activation_function", "torch.nn.Tanh")
    if not activation.startswith("torch.nn."):
        raise ValueError(f"its activation {activation} is not one of torch.nn")
    if not (folder / "model.safetensors").is_file():
        raise ValueError(f"its layer {folder.name} has no safetensors weights")


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
