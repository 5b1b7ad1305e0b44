"""What users of Keras and Python try without reading the manual."""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import zoo
from mvcnn_tf import InputError, load_model
from tests.toy import AWKWARD, LABELS, TAGS, TEXTS, TINY_PLUS, fitted, quick_model


@pytest.fixture(scope="module")
def model():
    return fitted()


@pytest.fixture(scope="module")
def tagger():
    model = quick_model("mvcnn_plus", **TINY_PLUS)
    model.fit(TEXTS, TAGS, epochs=4, keep_best=True, verbose=0)
    return model


@pytest.mark.parametrize(
    "column",
    [
        pa.array,
        lambda values: pa.chunked_array([values[:7], values[7:]]),
        lambda values: pa.array(values).dictionary_encode(),
        lambda values: pa.table({"only": values}),
        lambda values: list(pa.array(values)),
    ],
    ids=["array", "chunked", "dictionary", "table", "scalars"],
)
def test_a_pyarrow_column_is_a_list(model, column):
    assert model.classify(column(TEXTS)) == LABELS
    assert model.test_on_batch(column(TEXTS), column(LABELS), column([1.0] * len(TEXTS)))[1] == 1


def test_a_pyarrow_column_of_lists_is_multi_label_and_a_null_is_named(model):
    tagger = quick_model()
    tagger.train_on_batch(pa.array(TEXTS), pa.array(TAGS))
    assert (tagger.multi_label, tagger.labels) == (True, ["long", "neg", "pos"])
    with pytest.raises(InputError, match="Text 1 is None"):
        model.predict(pa.array(["good", None]))


@pytest.mark.parametrize("values", [[0, 1], [3, 17], [False, True]])
@pytest.mark.parametrize("shape", [list, np.array])
def test_a_column_of_labels_keeps_their_type(values, shape):
    model = quick_model()
    model.train_on_batch(["bad", "good"], shape([[value] for value in values]))
    assert [(type(x), x) for x in model.labels] == [(type(x), x) for x in values]
    assert not model.multi_label


def test_multi_label_takes_a_threshold_for_each_label(tagger, model):
    texts = ["a good film", "what a bad plot it was , all in all"]
    assert [sorted(x) for x in tagger.classify(texts)] == [["pos"], ["long", "neg"]]
    chosen = tagger.classify(texts, threshold={"long": 0, "neg": 1.1})
    assert [sorted(x) for x in chosen] == [["long", "pos"], ["long"]]
    with pytest.raises(InputError, match="Did you mean 'long'"):
        tagger.classify(texts, threshold={"lung": 0.3})
    with pytest.raises(InputError, match="multi-label"):
        model.classify(texts, threshold={"pos": 0.3})
    with pytest.raises(InputError, match="is a number"):
        model.classify(texts, threshold="high")
    with pytest.raises(InputError, match="one number"):
        tagger.threshold = {"long": 0.3}


@pytest.mark.filterwarnings("error:Skipping variable loading")
def test_saved_weights_load_into_a_fresh_build(tagger, model, tmp_path):
    for trained, fresh in (
        (model, quick_model()),
        (tagger, quick_model("mvcnn_plus", **TINY_PLUS)),
    ):
        trained.save_weights(tmp_path / "a.weights.h5")
        fresh.load_weights(tmp_path / "a.weights.h5")
        assert (fresh.labels, fresh.threshold) == (trained.labels, trained.threshold)
        assert int(fresh.optimizer.iterations) == int(trained.optimizer.iterations)
        assert_allclose(fresh.predict_on_batch(AWKWARD), trained.predict_on_batch(AWKWARD))
    assert fresh.evaluate(TEXTS, TAGS, verbose=0) == tagger.evaluate(TEXTS, TAGS, verbose=0)


def test_weights_load_over_channels_that_were_not_read_and_from_a_whole_model(tmp_path):
    options = {"seed": 0, "extra_words": 30, "layers": 1, "filter_sizes": (2,)}
    trained, fresh = zoo.build("mvcnn", **options), zoo.build("mvcnn", **options)
    trained.train_on_batch(TEXTS, LABELS)
    trained.save(tmp_path / "model.keras")
    fresh.load_weights(tmp_path / "model.keras")
    assert_allclose(fresh.predict_on_batch(TEXTS), trained.predict_on_batch(TEXTS))


def test_a_tensorflow_checkpoint_holds_every_weight(tmp_path):
    model = quick_model("mvcnn_plus", **TINY_PLUS)
    model.train_on_batch(TEXTS, LABELS)
    weights, path = model.get_weights(), tf.train.Checkpoint(model=model).write(tmp_path / "a")
    model.set_weights([weight + 1 for weight in weights])
    tf.train.Checkpoint(model=model).read(path)
    for restored, weight in zip(model.get_weights(), weights, strict=True):
        assert_allclose(restored, weight)


def test_weights_of_another_architecture_change_nothing(model, tmp_path):
    model.save_weights(tmp_path / "a.weights.h5")
    other = quick_model(dim=7)
    with pytest.raises(ValueError, match="another architecture"):
        other.load_weights(tmp_path / "a.weights.h5")
    assert other.labels == []


@pytest.mark.thorough
@pytest.mark.parametrize(("name", "options"), [("nbow", {}), ("mvcnn_plus", TINY_PLUS)])
def test_a_loop_of_single_batches_learns(name, options):
    model, batches = quick_model(name, **options), np.split(np.arange(len(TEXTS)), 10)
    for rows in batches * 3:
        logs = model.train_on_batch(np.array(TEXTS)[rows], np.array(LABELS)[rows], return_dict=True)
    assert logs["accuracy"] == 1
    assert int(model.optimizer.iterations) == 30  # although new words came on the way
    assert model.classify(TEXTS) == LABELS
    scores = model.evaluate(TEXTS, LABELS, verbose=0)
    assert model.test_on_batch(TEXTS, LABELS) == pytest.approx(scores, rel=1e-4)


def test_counts_say_what_they_leave_out(tagger, caplog, capsys):
    fresh = zoo.build("mvcnn")
    fresh.count_params()
    fresh.summary()
    assert "leaves out the word vectors, and the head" in caplog.text
    assert "leaves out the word vectors, and the head" in capsys.readouterr().out

    caplog.clear()
    tagger.summary()
    assert f"Total params: {tagger.count_params():,} " in (shown := capsys.readouterr().out)
    assert "leaves out" not in shown + caplog.text


def test_a_model_that_was_never_trained_warns_once(model, caplog):
    model.classify(["a"])
    assert not caplog.text
    untrained = quick_model(labels=["x", "y"])
    untrained.classify(["a"])
    untrained.classify(["a"])
    assert caplog.text.count("has not been trained") == 1


def test_steps_per_execution_runs_the_same_steps():
    one, several = quick_model(), quick_model()
    several.compile(steps_per_execution=32)
    histories = []
    for model in (one, several):
        steady = keras.callbacks.LearningRateScheduler(lambda epoch: 0.01)
        options = {"batch_size": 4, "epochs": 2, "validation_split": 0.05, "callbacks": [steady]}
        histories.append(model.fit(TEXTS, LABELS, verbose=0, **options).history)
    assert int(several.optimizer.iterations) == 76
    for key in ("loss", "val_loss"):
        assert histories[1][key] == pytest.approx(histories[0][key], rel=1e-4)


def test_loss_scaling_is_refused_before_training():
    with pytest.raises(InputError, match="LossScaleOptimizer"):
        quick_model().compile(keras.optimizers.LossScaleOptimizer(keras.optimizers.Adam()))


def test_a_mixed_precision_policy_changes_nothing(tagger, tmp_path):
    policy = "mixed_float16"
    keras.mixed_precision.set_global_policy(policy)
    try:
        model = quick_model("mvcnn_plus", **TINY_PLUS)
        model.fit(TEXTS, TAGS, epochs=4, keep_best=True, verbose=0)
        model.save(tmp_path / "model.keras")
        answers = load_model(tmp_path).predict_on_batch(TEXTS)
        assert keras.mixed_precision.global_policy().name == policy
    finally:
        keras.mixed_precision.set_global_policy("float32")
    assert_allclose(answers, tagger.predict_on_batch(TEXTS), atol=1e-6)


FORKING = """
import gc, multiprocessing, sys
gc.disable()  # which would take a third of the import's time
import mvcnn_tf

model = mvcnn_tf.load_model(sys.argv[1])

def inherited(texts):
    return model.predict(texts)

def loaded_again(texts):
    return mvcnn_tf.load_model(sys.argv[1]).predict(texts)

with multiprocessing.get_context("fork").Pool(1) as pool:
    for job in (inherited, loaded_again, model.classify):  # the last is pickled
        try:
            pool.apply_async(job, [["good"]]).get(60)
        except mvcnn_tf.InputError as error:
            print("spawn" in str(error))
print(model.classify(["good"]))
"""


@pytest.mark.thorough
def test_a_forked_process_is_told_to_spawn(model, tmp_path):
    model.save(tmp_path / "model.keras")
    command, root = [sys.executable, "-c", FORKING, tmp_path], Path(__file__).parents[2]
    done = subprocess.run(command, capture_output=True, text=True, cwd=root)
    assert done.stdout.splitlines() == ["True"] * 3 + ["['pos']"], done.stderr
