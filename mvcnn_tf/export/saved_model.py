"""The SavedModel for TF Serving: raw text in, probabilities or vectors out, core ops only."""

import os
from pathlib import Path

import tensorflow as tf

from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_tf.export.quiet import quiet_tensorflow
from mvcnn_tf.network import Folded, precomputed
from mvcnn_tf.network.abstaining import are_answered
from mvcnn_tf.network.predictor import TEXTS, SharedPass
from mvcnn_tf.text.tokenizer import spelling_table

# Each is a request of its own: a server that batches does not load a model whose warm-up has more
# texts than its `max_batch_size`. The second is long enough to take the branch for large batches.
_WARM_UP_TEXTS = (
    "a short text",
    "It's a longer one (with @user, 42, 很好很, cafe\u0301 and 🙂)! " * 64,
)


def export_saved_model(folded: Folded, folder: str | os.PathLike[str], quantize: bool) -> Path:
    """Writes the export to `folder`, in one step. Only an earlier export is ever replaced."""
    target = Path(folder)
    if target.is_file() or (any(target.glob("*")) and not (target / "saved_model.pb").exists()):
        raise InputError(f"{target} exists and is not an export. Choose a new or empty folder.")

    folded = precomputed(folded, quantize, most_word_scores=0) if quantize else precomputed(folded)
    network = SharedPass(folded)

    @tf.function(input_signature=[TEXTS], autograph=False)
    def embed(text: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"vectors": network.sentence_vectors(text)}

    @tf.function(input_signature=[TEXTS], autograph=False)
    def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
        probabilities = network.probabilities(text)
        names = tf.constant(folded.labels.names)
        answer = {
            "probabilities": probabilities,
            "classes": tf.tile(names[None], [tf.size(text), 1]),
            "label": tf.gather(names, tf.argmax(probabilities, 1)),
            "answered": are_answered(folded, text, probabilities),
        }
        if folded.labels.multi:
            answer["selected"] = probabilities >= folded.threshold
        return answer

    # A bare module, and not the Keras model, which would bring its optimizer's state along.
    module = tf.Module()
    module.serve = serve.get_concrete_function()  # which saving would otherwise trace again
    module.embed = embed.get_concrete_function()
    module.weights = list(module.serve.variables)
    module.tables = [spelling_table(folded.tokenizer.version), folded.vocabulary.table]
    signatures = {"serving_default": module.serve, "embed": module.embed}
    with staged(target) as draft, quiet_tensorflow():
        try:
            tf.saved_model.save(module, str(draft), signatures)
            _write_warm_up(draft / "assets.extra" / "tf_serving_warmup_requests")
        except tf.errors.OpError as error:  # how TensorFlow reports a full disk
            raise OSError(f"Could not write {target}: {error.message.strip():.300}") from error
    return target


def next_version(base: str | os.PathLike[str]) -> Path:
    """The numbered folder under `base` that makes TF Serving load a new version."""
    taken = [int(path.name) for path in Path(base).glob("*") if path.name.isdecimal()]
    return Path(base, str(max(taken, default=0) + 1))


def _write_warm_up(path: Path) -> None:
    from tensorflow_serving.apis import prediction_log_pb2

    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as records:
        for text in _WARM_UP_TEXTS:
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = "serving_default"
            log.predict_log.request.inputs["text"].CopyFrom(tf.make_tensor_proto([text], tf.string))
            records.write(log.SerializeToString())
