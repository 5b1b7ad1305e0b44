"""A fine-tuned transformer from the Hugging Face hub, as a teacher."""

import contextlib
import os
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from mvcnn_runtime.errors import InputError, import_extra

_BATCH_SIZE = 32
_MAX_TOKENS = 512
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


class HubClassifier:
    """The sequence classifier in a folder, or in OWNER/REPO[@REVISION].

    Loading it runs no code from there.
    """

    def __init__(self, name: str, verbose: bool) -> None:
        self._torch = import_extra("torch", "teacher")
        transformers = import_extra("transformers", "teacher")
        self._verbose = verbose
        repo, _, revision = (name, "", "") if os.path.isdir(name) else name.partition("@")
        options = {"revision": revision or "main", "trust_remote_code": False}
        classifier = transformers.AutoModelForSequenceClassification
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(repo, **options)
            with _no_conversion():
                self._model, loading = classifier.from_pretrained(
                    repo, use_safetensors=True, output_loading_info=True, **options
                )
        except (OSError, ValueError) as error:
            raise InputError(
                f"Could not load hf:{name}, which needs safetensors weights: {error!s:.300}"
            ) from error
        config = self._model.config
        if loading["missing_keys"] or config.num_labels < 2:
            raise InputError(
                f"hf:{name} has no trained classification head. Name a fine-tuned model."
            )
        self.labels = [config.id2label[number] for number in range(config.num_labels)]
        self.multi_label: bool = config.problem_type == "multi_label_classification"

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        """Probabilities, `[texts, labels]`."""
        order = np.argsort([len(text) for text in texts])  # so that a batch needs little padding
        answers = np.zeros((len(texts), len(self.labels)), np.float32)
        starts = range(0, len(texts), _BATCH_SIZE)
        for start in tqdm(starts, "Teacher", disable=not self._verbose):
            rows = order[start : start + _BATCH_SIZE]
            batch = self._tokenizer(
                [texts[row] for row in rows],
                padding=True,
                return_tensors="pt",
                truncation=True,
                max_length=min(self._tokenizer.model_max_length, _MAX_TOKENS),
            )
            with self._torch.inference_mode():
                logits = self._model(**batch).logits.float()
            answers[rows] = (logits.sigmoid() if self.multi_label else logits.softmax(1)).numpy()
        return answers


@contextlib.contextmanager
def _no_conversion() -> Iterator[None]:
    """Otherwise transformers asks the hub to convert a repository that has only `.bin` weights."""
    before = os.environ.get(_NO_CONVERSION)
    os.environ[_NO_CONVERSION] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ[_NO_CONVERSION]
        else:
            os.environ[_NO_CONVERSION] = before
