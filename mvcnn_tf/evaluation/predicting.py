"""The loop of `predict`. Keras's own takes longer to set up than a short list takes to answer."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.examples import as_examples, as_texts, is_a_stream

_TEXTS_AT_ONCE = 16_384


def text_batches(x: Any, batch_size: int | None, steps: int | None, usual_size: int) -> Any:
    """A list or a dataset of vectors of strings. `usual_size` is what `steps` count by default."""
    if not (is_a_stream(x) or batch_size or steps):
        texts = as_texts(x)  # A pipeline would cost more than a thousand texts do to answer.
        return [texts[at : at + _TEXTS_AT_ONCE] for at in range(0, len(texts), _TEXTS_AT_ONCE)]
    examples = as_examples(x, steps=steps, step_size=batch_size or usual_size)
    batches = examples.texts()
    if batch_size or steps:
        batches = batches.rebatch(batch_size or examples.batch_size or usual_size)
    return batches.take(steps or -1)


def predict_batches(
    model: keras.Model,
    answer: Callable[[tf.Tensor], tf.Tensor],
    batches: Any,
    verbose: int | str,
    callbacks: Sequence[keras.callbacks.Callback] | None,
) -> list[np.ndarray]:
    """`answer` for each batch, with Keras's progress bar and callbacks, which see `model`."""
    verbose = 1 if verbose == "auto" else verbose
    has_length = isinstance(batches, list) or batches.cardinality() >= 0
    watchers = keras.callbacks.CallbackList(
        list(callbacks or ()),
        add_progbar=bool(verbose),
        model=model,
        verbose=verbose,
        epochs=1,
        steps=len(batches) if has_length else None,
    )
    results = []
    model.stop_predicting = False
    watchers.on_predict_begin()
    for step, batch in enumerate(batches):
        watchers.on_predict_batch_begin(step)
        results.append(answer(batch).numpy())
        watchers.on_predict_batch_end(step, {"outputs": results[-1]})
        if model.stop_predicting:
            break
    watchers.on_predict_end()
    return results
