"""What a classifier does once it is trained: predict, explain, encode and export."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_runtime.errors import unknown_name
from mvcnn_tf.datasets.examples import as_examples, as_texts
from mvcnn_tf.evaluation import deletion, filters
from mvcnn_tf.export import portable
from mvcnn_tf.export.saved_model import export_saved_model
from mvcnn_tf.models.labels import Label
from mvcnn_tf.models.network import TextNetwork
from mvcnn_tf.models.predictor import Predictor, over_texts
from mvcnn_tf.scopes import alone
from mvcnn_tf.text.vocabulary import RESERVED
from mvcnn_tf.training.distribution import is_chief

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_TEXTS_AT_ONCE = 16_384
_SAVED_MODEL = ("tf_saved_model", "savedmodel")


class AnsweringNetwork(TextNetwork):
    """The half of `TextClassifier` that changes no weight."""

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
    ) -> np.ndarray:
        """Probabilities, `[texts, classes]`, with columns in the order of `labels`."""
        self._require_labels()
        size = batch_size or self.recipe.batch_size
        if isinstance(x, tf.data.Dataset) or batch_size or steps:
            examples = as_examples(x, steps=steps, step_size=size)
            batches = examples.texts()
            if batch_size or steps:
                batches = batches.rebatch(batch_size or examples.batch_size or size)
            batches = batches.take(steps or -1)
        else:  # A pipeline would cost more to set up than a thousand texts do to answer.
            texts = as_texts(x)
            batches = [texts[n : n + _TEXTS_AT_ONCE] for n in range(0, len(texts), _TEXTS_AT_ONCE)]
        known = isinstance(batches, list) or batches.cardinality() >= 0

        # Keras's own loop takes longer to set up than a short list of texts takes to answer.
        verbose = 1 if verbose == "auto" else verbose
        watchers = keras.callbacks.CallbackList(
            list(callbacks or ()),
            add_progbar=bool(verbose),
            model=self,
            verbose=verbose,
            epochs=1,
            steps=len(batches) if known else None,
        )
        answer, results = self._answer(), [np.zeros((0, len(self._labels)), np.float32)]
        self.stop_predicting = False
        watchers.on_predict_begin()
        for step, batch in enumerate(batches):
            watchers.on_predict_batch_begin(step)
            results.append(answer(batch).numpy())
            watchers.on_predict_batch_end(step, {"outputs": results[-1]})
            if self.stop_predicting:
                break
        watchers.on_predict_end()
        return np.concatenate(results)

    def predict_on_batch(self, x: Any) -> np.ndarray:
        """`predict` with no progress bar, for a few texts at a time."""
        self._require_labels()
        return self._answer()(as_texts(x)).numpy()

    def classify(self, texts: Any, threshold: float | None = None) -> list[Any]:
        """Each text's most probable label, or None if its probability is below `threshold`.

        A multi-label model gives a list of the labels that reach `threshold`, by default its own.
        """
        return self._decide(self.predict(texts, verbose=0), threshold)

    def rank(self, texts: Any, k: int = 3) -> list[list[tuple[Label, float]]]:
        """Each text's `k` most probable labels, with their probabilities."""
        return self._labels.ranked(self.predict(texts, verbose=0), k)

    def explain(self, text: Any, label: Label | None = None) -> Any:
        """The words and phrases behind `label`, by default the predicted one: an `Explanation`.

        A list of texts gives a list of them.
        """
        if not isinstance(text, str):
            texts = (x.decode(errors="replace") for x in as_texts(text).numpy())
            return [self.explain(one, label) for one in texts]
        self._require_labels()
        self._require_words()
        scorer = self._traced("explain", lambda: deletion.make_scorer(self))
        return deletion.explain(self, scorer, text, label)

    def top_ngrams(self, texts: Any, count: int = 5) -> list[filters.Filter]:
        """For each filter of the first convolution, the n-grams in `texts` that excite it most."""
        self._require_words()
        return filters.top_ngrams(self, texts, count)

    def encode(self, texts: Any) -> np.ndarray:
        """Sentence vectors, `[texts, dim]`: what `encoder` gives and the head takes."""
        self._require_words()
        encode = self._traced("encode", lambda: over_texts(Predictor(self).sentence_vectors))
        none = np.zeros((0, self.encoder.output_shape[-1]), np.float32)
        return np.concatenate([none, *map(encode, as_examples(texts).texts())])

    def word_vectors(self, channel: int | None = None) -> "KeyedVectors":
        """One channel's word vectors, or all channels joined, as gensim `KeyedVectors`."""
        from gensim.models import KeyedVectors

        self._require_words()
        chosen = range(len(self.embedding.dims)) if channel is None else [channel]
        table = np.hstack([self.embedding.get_channel(number)[RESERVED:] for number in chosen])
        vectors = KeyedVectors(table.shape[1])
        vectors.add_vectors(self._vocabulary.words, table)
        return vectors

    def export(
        self,
        filepath: str | os.PathLike[str],
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        *,
        quantize: bool = False,
    ) -> Path:
        """Writes the model for serving, and returns its path.

        Args:
            filepath: A folder. For ONNX and LiteRT it may be a `.onnx` or `.tflite` file.
            format: "tf_saved_model" (or "savedmodel") for TF Serving, "onnx" or "litert".
            verbose: Keras's argument. Nothing is printed.
            quantize: Whether the tables take a byte a value.
        """
        if format not in (*_SAVED_MODEL, *portable.SUFFIXES):
            raise unknown_name("format", format, (*_SAVED_MODEL, *portable.SUFFIXES))
        self._require_labels()
        self._require_words()
        if not is_chief(self._strategy):
            return Path(filepath)
        if format in _SAVED_MODEL:
            return alone(lambda: export_saved_model(self, filepath, quantize))
        return alone(lambda: portable.export_portable(self, filepath, format, quantize))

    def _answer(self) -> Callable[[tf.Tensor], tf.Tensor]:
        if self.run_eagerly:
            return self
        return self._traced("predict", lambda: over_texts(Predictor(self).probabilities))

    def _traced(self, name: str, trace: Callable[[], Any]) -> Any:
        functions = self._functions()
        if name not in functions:
            functions[name] = trace()
        return functions[name]

    def _require_words(self) -> None:
        """Makes sure that the tables hold their channels."""
