"""The training that `test_distribution.py` runs alone, and as a script under a strategy."""

import contextlib
import json
import sys

import tensorflow as tf

from tests import tracing
from tests.toy import AWKWARD, LABELS, TEXTS, quick_model

MODELS = {
    "mvcnn_plus": {"weights": "default", "filters": 4, "projection": 8},  # on the int8 table
    "mvcnn": {"dim": 8, "random_channels": 2, "layers": 1, "filter_sizes": (2, 3), "k_top": 2},
}
# The Greek ones make `mvcnn_plus` take word pieces.
MIXED = TEXTS[:-16] + (["καλή ταινία"] * 4 + ["βαρετό έργο"] * 4) * 2
OBJECTIVES = ("matching", "nce", "windows")
# With no dropout, sharing out each batch changes nothing but rounding.
STEADY = {"learning_rate": 0.002, "dropout": 0, "word_dropout": 0, "vector_dropout": 0}


def trained(name, scope=contextlib.nullcontext):
    with scope():
        model = quick_model(name, **STEADY, **MODELS[name])
    rows, step = [], model.train_step

    def counted(batch):
        tf.numpy_function(lambda size: rows.append(int(size)), [tf.shape(batch[0].places)[0]], [])
        return step(batch)

    model.train_step = counted
    history = model.fit(MIXED, LABELS, epochs=2, validation_data=(MIXED, LABELS), verbose=0)
    answers = model.predict(AWKWARD + MIXED[-8:] + TEXTS[:8], verbose=0).tolist()
    return model, {"rows": sum(rows), "answers": answers, **history.history}


def pretrained(objective, epochs, scope=contextlib.nullcontext, seed=0):
    with scope():
        model = quick_model(seed=seed, objective=objective, pretrain_learning_rate=0.02)
    loss = model.pretrain(TEXTS, epochs=epochs, verbose=False)["loss"]
    return {"loss": loss, "table": model.embedding.get_channel(0).tolist()}


def run(strategy, folder):
    results = {}
    for name in MODELS:
        model, results[name] = trained(name, strategy.scope)
    if strategy.extended.should_checkpoint:  # which must not wait for the other worker
        model.save(f"{folder}/model.keras")
        model.export(f"{folder}/serving")
    for objective in OBJECTIVES:  # with no seed, so that the workers have to agree on one
        results[objective] = pretrained(objective, 4, strategy.scope, seed=None)
    with strategy.scope():
        model = quick_model("dcnn_lm", weights="general", filter_sizes=(3,), filters=(2,))
    (good,) = model.network.vocabulary.ids(["good"])
    before = model.embedding.get_channel(0)[good]
    model.pretrain(TEXTS, steps=1, verbose=False)
    results["tuned_by"] = float(abs(model.embedding.get_channel(0)[good] - before).max())
    return results


def two_devices():
    halves = [tf.config.LogicalDeviceConfiguration()] * 2
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def main():
    kinds = {"devices": two_devices, "workers": tf.distribute.MultiWorkerMirroredStrategy}
    tracing.spare_bookkeeping()
    # The test that kills a worker runs a cluster's graphs as they usually are.
    tracing.optimize_graphs(sys.argv[1] == "devices")
    print(json.dumps(run(kinds[sys.argv[1]](), sys.argv[2])))
