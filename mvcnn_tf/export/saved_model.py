"""The SavedModel for TF Serving: raw text in, probabilities or vectors out, core ops only."""

import json
import keyword
import os
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.fields import FIELDS_SIGNATURE
from mvcnn_runtime.provenance import content_id
from mvcnn_runtime.run_files import PROVENANCE_FILE, RUNTIME_FILE, SAVED_MODEL_FILE, version_number
from mvcnn_tf.export.notice import NOTICE_FILE, notice_for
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
    if target.is_file() or (any(target.glob("*")) and not (target / SAVED_MODEL_FILE).exists()):
        raise InputError(f"{target} exists and is not an export. Choose a new or empty folder.")
    if (target / RUNTIME_FILE).exists() and version_number(target) is not None:
        raise InputError(f"{target} was promoted, and a number means one model. Promote this one.")
    provenance, fields = folded.provenance, folded.provenance.fields
    if quantize:
        provenance = provenance.made_smaller(content_id([provenance.id, SAVED_MODEL_FILE], {}))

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
    module.weights = sorted(module.serve.variables, key=_by_contents)
    module.tables = [spelling_table(folded.tokenizer.version), folded.vocabulary.table]
    signatures = {"serving_default": module.serve, "embed": module.embed}
    if fields:
        module.fields = signatures[FIELDS_SIGNATURE] = _from_fields(module.serve, fields)
    with staged(target) as draft, quiet_tensorflow():
        try:
            tf.saved_model.save(module, str(draft), signatures)
            (draft / "fingerprint.pb").unlink(missing_ok=True)  # optional, and holds a random id
            _write_warm_up(draft / "assets.extra" / "tf_serving_warmup_requests")
            (draft / PROVENANCE_FILE).write_text(json.dumps(provenance.as_json()) + "\n", "utf-8")
            if notice := notice_for(folded):
                (draft / "assets.extra" / NOTICE_FILE).write_text(notice, "utf-8")
            if _argument_names(fields) != list(fields):
                _name_inputs(draft / SAVED_MODEL_FILE, fields)
        except tf.errors.OpError as error:  # how TensorFlow reports a full disk
            raise OSError(f"Could not write {target}: {error.message.strip():.300}") from error
    return target


def _by_contents(variable: tf.Variable) -> tuple[str, int]:
    """TensorFlow lists a function's variables in an order that changes from run to run."""
    return variable.name, zlib.crc32(np.ascontiguousarray(variable.numpy()).data)


def _from_fields(serve: Any, fields: tuple[str, ...]) -> Any:
    def answer(*parts: tf.Tensor) -> dict[str, tf.Tensor]:
        return serve(tf.strings.strip(tf.strings.join(list(map(tf.strings.strip, parts)), " ")))

    inputs = [tf.TensorSpec([None], tf.string, name) for name in _argument_names(fields)]
    return tf.function(answer, inputs, autograph=False).get_concrete_function()


def _argument_names(fields: tuple[str, ...]) -> list[str]:
    """TensorFlow takes only names that could be both a Python argument's and an op's."""
    are_plain = len({name.lower() for name in fields}) == len(fields) and all(
        re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and name not in (*keyword.kwlist, "self")
        for name in fields
    )
    return list(fields) if are_plain else [f"field_{at}" for at in range(1, len(fields) + 1)]


def _name_inputs(file: Path, fields: tuple[str, ...]) -> None:
    """TF Serving finds an input by its key in the signature, which may be any string."""
    from tensorflow.core.protobuf import saved_model_pb2

    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    inputs = saved.meta_graphs[0].signature_def[FIELDS_SIGNATURE].inputs
    tensors = [inputs[name].SerializeToString() for name in _argument_names(fields)]
    inputs.clear()
    for name, tensor in zip(fields, tensors, strict=True):
        inputs[name].ParseFromString(tensor)
    file.write_bytes(saved.SerializeToString(deterministic=True))


def _write_warm_up(path: Path) -> None:
    from tensorflow_serving.apis import prediction_log_pb2

    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as records:
        for text in _WARM_UP_TEXTS:
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = "serving_default"
            log.predict_log.request.inputs["text"].CopyFrom(tf.make_tensor_proto([text], tf.string))
            records.write(log.SerializeToString())
