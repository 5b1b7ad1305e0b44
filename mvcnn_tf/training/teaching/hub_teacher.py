"""A fine-tuned transformer from the Hugging Face hub, as a teacher."""

from collections.abc import Sequence

import numpy as np

from mvcnn_runtime.errors import InputError, import_extra
from mvcnn_tf.training.teaching import hub
from mvcnn_tf.training.teaching.progress import progress_bar

_BATCH_SIZE = 32


class HubClassifier:
    """The sequence classifier in a folder, or in OWNER/REPO[@REVISION].

    Loading it runs no code from there.
    """

    def __init__(self, name: str, verbose: bool) -> None:
        self._torch = import_extra("torch", "teacher")
        transformers = import_extra("transformers", "teacher")
        self._verbose = verbose
        folder = hub.model_folder(name)
        offline = {"local_files_only": True, "trust_remote_code": False}
        with hub.loading(name, "classifier"):
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **offline)
            hub.check_tokenizer(self._tokenizer)
            self._model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
                folder, output_loading_info=True, **offline, **hub.MODEL_OPTIONS
            )
        config = self._model.config
        if report["missing_keys"] or config.num_labels < 2:
            raise InputError(
                f"hf:{name} has no trained classification head. Name a fine-tuned model."
            )
        self.labels = [config.id2label[number] for number in range(config.num_labels)]
        self.multi_label: bool = config.problem_type == "multi_label_classification"
        positions = getattr(config, "max_position_embeddings", -1)  # -1 stands for no limit.
        limits = (self._tokenizer.model_max_length, positions, hub.MOST_TOKENS)
        self._most_tokens = min(limit for limit in limits if limit > 0)

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        """Returns `[texts, labels]` probabilities."""
        order = np.argsort([len(text) for text in texts])  # so that a batch needs little padding
        answers = np.zeros((len(texts), len(self.labels)), np.float32)
        with progress_bar("Teacher", len(texts), self._verbose) as bar:
            for start in range(0, len(texts), _BATCH_SIZE):
                rows = order[start : start + _BATCH_SIZE]
                answers[rows] = self._run([texts[row] for row in rows])
                bar.update(len(rows))
        return answers

    def _run(self, texts: list[str]) -> np.ndarray:
        batch = self._tokenizer(
            texts, padding=True, truncation=True, max_length=self._most_tokens, return_tensors="pt"
        )
        with self._torch.inference_mode():
            logits = self._model(**batch).logits
        return (logits.sigmoid() if self.multi_label else logits.softmax(1)).numpy()
