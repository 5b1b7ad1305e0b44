import json
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

from mvcnn_tf import InputError
from tests.toy import AWKWARD, LABELS, TEXTS, quick_model

pytestmark = pytest.mark.optimized

# The session loader is the path that TF Serving takes: restore the variables, run the tables'
# initialiser, then feed the signature's tensors by name.
SERVER = """
import gc, json, sys
gc.disable()  # which would take a third of the import's time
import tensorflow as tf

with tf.compat.v1.Session(graph=tf.Graph()) as session:
    graph = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1])
    signature = graph.signature_def["serving_default"]
    outputs = {name: tensor.name for name, tensor in signature.outputs.items()}
    batches = [json.load(sys.stdin), [], [b"\\xff\\x00good"]]
    answers = [session.run(outputs, {signature.inputs["text"].name: b}) for b in batches]
assert not {"mvcnn_tf", "zoo"} & set(sys.modules)
plain = [{name: value.tolist() for name, value in answer.items()} for answer in answers]
json.dump(plain, sys.stdout, default=bytes.decode)
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A model that was trained with XLA, which must not leak into its export."""
    model = quick_model("mvcnn", random_channels=2, filter_sizes=(2, 3), k_top=2, batch_size=160)
    model.compile(jit_compile=True)
    model.fit(TEXTS, LABELS, epochs=10, verbose=0)
    folder = tmp_path_factory.mktemp("serving") / "1"
    model.export(folder)
    return model, folder


@pytest.mark.thorough
def test_answers_through_the_serving_loader_without_this_package_or_xla(exported, tmp_path):
    model, folder = exported
    assert b"_XlaMustCompile" not in (folder / "saved_model.pb").read_bytes()
    texts = [*AWKWARD, *TEXTS]  # enough to be cut into parts
    done = subprocess.run(
        [sys.executable, "-I", "-c", SERVER, folder],
        input=json.dumps(texts),
        env={**os.environ, "TF_XLA_FLAGS": "--tf_xla_auto_jit=-1"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    answer, empty, invalid = json.loads(done.stdout)
    assert set(answer) == {"probabilities", "classes", "label", "answered"}
    assert answer["answered"] == [True] * len(texts)
    assert_allclose(answer["probabilities"], model.predict(texts, verbose=0), atol=1e-5)
    assert answer["classes"] == [["neg", "pos"]] * len(texts)
    assert answer["label"] == model.classify(texts)
    assert empty == {"probabilities": [], "classes": [], "label": [], "answered": []}
    assert_allclose(invalid["probabilities"], model.predict_on_batch(["good"]), atol=1e-5)


def test_large_requests_at_the_same_time_each_get_their_own_answers(exported):
    model, folder = exported
    serve = tf.saved_model.load(folder).signatures["serving_default"]
    requests = [tf.constant(TEXTS[n:] + TEXTS) for n in range(8)]
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda texts: serve(text=texts)["probabilities"], requests))
    expected = model(requests[0]).numpy()
    for n, answer in enumerate(answers):
        assert_allclose(answer, expected[n:], atol=1e-5)


@pytest.mark.parametrize("texts", [[], AWKWARD[:2], [*AWKWARD, *TEXTS]])
def test_embed_gives_the_vectors_that_encode_gives(exported, texts):
    model, folder = exported
    answer = tf.saved_model.load(folder).signatures["embed"](text=tf.constant(texts, tf.string))
    assert set(answer) == {"vectors"}
    assert_allclose(answer["vectors"], model.encode(texts), atol=1e-5)


def test_both_signatures_run_one_copy_of_the_network(exported):
    saved = saved_model_pb2.SavedModel.FromString((exported[1] / "saved_model.pb").read_bytes())
    functions = saved.meta_graphs[0].graph_def.library.function
    with_word_ids = {
        function.signature.name
        for function in functions
        for node in function.node_def
        if node.op == "LookupTableFindV2" and node.attr["Tout"].type == tf.int32.as_datatype_enum
    }
    assert len(with_word_ids) == 1


def test_holds_the_weights_and_no_optimizer_state(exported):
    model, folder = exported
    stored = tf.train.list_variables(str(folder / "variables" / "variables"))
    sizes = [math.prod(shape) for name, shape in stored if name.endswith("VARIABLE_VALUE")]
    assert 0.9 * model.embedding.count_params() < sum(sizes) <= model.count_params()


def test_warm_up_requests_fit_the_signature_and_any_max_batch_size(exported):
    _, folder = exported
    records = tf.data.TFRecordDataset(str(folder / "assets.extra" / "tf_serving_warmup_requests"))
    logs = [prediction_log_pb2.PredictionLog.FromString(record.numpy()) for record in records]
    assert logs
    for log in logs:
        assert log.predict_log.request.model_spec.signature_name == "serving_default"
        (name, texts), *others = log.predict_log.request.inputs.items()
        assert (name, tf.make_ndarray(texts).shape, others) == ("text", (1,), [])


def test_never_replaces_a_folder_of_other_files(exported, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not an export"):
        exported[0].export(tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"
