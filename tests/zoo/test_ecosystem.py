"""scikit-learn, Keras's stock callbacks, and the Hugging Face hub."""

import http.server
import pickle
import threading

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from huggingface_hub import constants
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import zoo
from mvcnn_cli.main import main
from mvcnn_tf import InputError, load_model
from tests.toy import LABELS, TEXTS, fitted, quick_model


def estimator(**changes):
    quick = {"epochs": 6, "batch_size": 16, "learning_rate": 0.02, "random_state": 0}
    return zoo.SklearnClassifier("nbow", **quick | changes)


def test_cross_validates_with_probabilities():
    scores = cross_val_score(estimator(), TEXTS, np.array(LABELS) == "pos", cv=2, scoring="roc_auc")
    assert scores.min() > 0.99


def test_is_tuned_inside_a_pipeline_and_pickles():
    table = pd.DataFrame({"id": range(len(TEXTS)), "body": TEXTS})
    pipeline = make_pipeline(FunctionTransformer(pd.DataFrame.filter, kw_args={"items": ["body"]}))
    pipeline.steps.append(("cnn", estimator()))
    halves = [(range(80), range(80, 160))]
    search = GridSearchCV(pipeline, {"cnn__learning_rate": [1e-9, 0.02]}, cv=halves)
    search.fit(table, pd.Series(LABELS))
    assert search.best_params_ == {"cnn__learning_rate": 0.02}
    restored = pickle.loads(pickle.dumps(search.best_estimator_))
    assert restored.predict(table).tolist() == LABELS
    assert_allclose(restored.predict_proba(table), search.predict_proba(table), atol=1e-6)


def test_takes_a_matrix_of_tags_and_refuses_to_predict_before_fit():
    tags = np.array([["what" in x, y == "pos"] for x, y in zip(TEXTS, LABELS, strict=True)], int)
    with pytest.raises(NotFittedError):
        estimator().predict(TEXTS)
    assert_array_equal(estimator(epochs=12).fit(TEXTS, tags).predict(TEXTS), tags)


def test_stock_callbacks_work_together(tmp_path):
    model = quick_model("mvcnn_plus", dim=4, filters=2, ngram_buckets=64, linear_buckets=64)
    callbacks = [
        keras.callbacks.TensorBoard(tmp_path / "logs", histogram_freq=1),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
        keras.callbacks.BackupAndRestore(tmp_path / "backup"),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.ReduceLROnPlateau(min_delta=9, patience=1, factor=0.5),
        keras.callbacks.EarlyStopping(min_delta=9, patience=2, restore_best_weights=True),
        keras.callbacks.TerminateOnNaN(),
    ]
    history = model.fit(
        TEXTS, LABELS, epochs=9, validation_split=0.2, callbacks=callbacks, verbose=0
    ).history
    assert history["learning_rate"] == pytest.approx([0.02, 0.02, 0.01])
    assert pd.read_csv(tmp_path / "log.csv")["val_loss"].tolist() == history["val_loss"]
    assert load_model(tmp_path / "best.keras").labels == ["neg", "pos"]
    records = tf.data.TFRecordDataset(list(map(str, tmp_path.glob("logs/*/events.*"))))
    events = map(tf.compat.v1.Event.FromString, records.as_numpy_iterator())
    tags = {value.tag for event in events for value in event.summary.value}
    assert {"epoch_loss", "epoch_accuracy"} <= tags
    assert any("histogram" in tag for tag in tags)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on loopback, which has the one repository team/tickets."""
    fitted().save(tmp_path / "model.keras")
    content = (tmp_path / "model.keras").read_bytes()

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            found = self.path == "/team/tickets/resolve/main/model.keras"
            self.send_response(200 if found else 404)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", '"abc"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield
        server.shutdown()


def test_weights_come_from_the_hub(hub, capsys):
    assert zoo.build("nbow", weights="hf:team/tickets").classify(TEXTS) == LABELS
    assert main(["explain", "hf:team/tickets@main", "a warm film"]) == 0
    assert "warm" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"Cannot get model\.keras from team/other"):
        zoo.build("nbow", weights="hf:team/other")
