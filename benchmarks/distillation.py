"""`mvcnn_plus` with a teacher. These figures are kept apart from those without one."""

import argparse
from pathlib import Path

import keras
import numpy as np

from benchmarks import unlabelled
from benchmarks.training import train_and_record
from mvcnn_tf import TextClassifier, datasets
from mvcnn_tf.evaluation.scores import read_rows
from mvcnn_tf.text.augmentation import augmented
from mvcnn_tf.training.hub_teacher import HubClassifier

# Trained on the training phrases of GLUE's SST-2, which come from the treebank's training split.
TEACHER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_CACHE = Path("runs/teacher-sst2.npz")
_VARIANTS = 4
_TEMPERATURE = 2


def _taught_reviews() -> tuple[list[str], np.ndarray]:
    """The treebank's training sentences, Subj's review snippets, and variants of each."""
    if not _CACHE.exists():
        held = [
            text for part in ("validation", "test") for text in unlabelled.texts_of("sst5", part)
        ]
        own = unlabelled.texts_of("sst5", "train", sentences_only=True)
        subj = datasets.load("subj")
        texts, labels = read_rows(subj.train.concatenate(subj.test))
        snippets = [x for x, y in zip(texts, labels, strict=True) if y == "subjective"]
        texts = own + unlabelled.without(snippets, held + own)
        texts += unlabelled.without(augmented(texts, _VARIANTS, seed=0), held)
        answers = HubClassifier(TEACHER, verbose=True).predict(texts)
        _CACHE.parent.mkdir(exist_ok=True)
        np.savez(_CACHE, texts=texts, answers=answers)
    with np.load(_CACHE) as stored:
        return stored["texts"].tolist(), stored["answers"]


def _with_distilbert(model: TextClassifier, data: datasets.Splits) -> keras.callbacks.History:
    """What `model.distill` does, with the teacher's answers kept for all seeds."""
    texts, answers = _taught_reviews()
    soft = answers ** (1 / _TEMPERATURE)
    true_texts, labels = read_rows(data.train)
    true = np.array([[label == name for name in model.labels] for label in labels])
    targets = np.concatenate([soft / soft.sum(1, keepdims=True), true])
    return model.fit(texts + true_texts, targets, validation_data=data.validation, verbose=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    for seed in parser.parse_args().seeds:
        key = {"data": "sst2", "teacher": TEACHER, "seed": seed}
        labels = ["negative", "positive"]
        train_and_record("distillation", key, "mvcnn_plus", train=_with_distilbert, labels=labels)


if __name__ == "__main__":
    main()
