"""What a Keras user does by habit gives what it does in Keras, or in scikit-learn."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import mvcnn_tf
from mvcnn_tf import InputError, datasets
from mvcnn_tf.training import losses, rereading
from tests.toy import LABELS, TEXTS, TINY_PLUS, quick_model

ONCE = {"epochs": 1, "verbose": 0}
NEW_TEXTS = [f"{text} indeed" for text in TEXTS]


def plus(**options):
    return quick_model("mvcnn_plus", **TINY_PLUS, **options)


def values(layer):
    return np.concatenate([np.ravel(weight) for weight in layer.get_weights()])


def stock_model(optimizer):
    model = keras.Sequential([keras.Input(()), keras.layers.Reshape((1,)), keras.layers.Dense(1)])
    model.compile(optimizer, "mse", run_eagerly=True)
    return model


def picked_log(y_true, y_pred):
    return -tf.math.log(tf.gather(y_pred, tf.cast(y_true, tf.int32), batch_dims=1))


def test_what_is_frozen_does_not_move():
    model = plus()
    model.fit(TEXTS, LABELS, **ONCE)
    model.network.head.linear.trainable = False
    linear, encoder = values(model.network.head.linear), values(model.encoder)
    model.fit(TEXTS, LABELS[::-1], **ONCE)
    assert_array_equal(values(model.network.head.linear), linear)
    assert (values(model.encoder) != encoder).any()

    model.trainable = False
    before = values(model)
    model.fit(NEW_TEXTS, LABELS[::-1], keep_best=True, **ONCE)
    model.train_on_batch(NEW_TEXTS, LABELS)
    assert_array_equal(values(model), before)


def test_a_model_that_was_built_frozen_unfreezes():
    model = plus(freeze=True)
    model.train_on_batch(TEXTS, LABELS)
    model.trainable = True
    before = model.word_vectors()["good"]
    model.train_on_batch(TEXTS, LABELS)
    assert (model.word_vectors()["good"] != before).any()
    never_frozen = plus()
    never_frozen.train_on_batch(TEXTS, LABELS)
    assert len(model.trainable_weights) == len(never_frozen.trainable_weights)


def test_a_loss_of_ones_own_trains_both_paths():
    model = plus()
    model.compile(loss=lambda y_true, y_pred: picked_log(1 - y_true, y_pred))
    model.fit(TEXTS, LABELS, epochs=4, verbose=0)
    rows = model.network.word_list(tf.constant(["", "good", "bad"])).batch(tf.constant([[1], [2]]))
    for logits in model.network.paths(rows):
        assert [model.labels[column] for column in np.argmax(logits, 1)] == ["neg", "pos"]


@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize(
    ("loss", "is_sparse"),
    [
        (keras.losses.SparseCategoricalCrossentropy(name="mine"), True),
        (lambda y, p: keras.losses.sparse_categorical_crossentropy(y, p), True),
        (lambda y, p: picked_log(y, p), True),
        (keras.losses.CategoricalCrossentropy(name="not_sparse"), False),
        (keras.losses.CategoricalFocalCrossentropy(), False),
        ("mse", False),
    ],
)
def test_a_sparse_loss_is_not_known_by_its_name(loss, is_sparse, classes):
    assert losses.kind_of(loss, classes).is_sparse == is_sparse


@pytest.mark.parametrize("loss", ["categorical_crossentropy", "sparse_categorical_crossentropy"])
def test_binary_metrics_are_those_of_the_positive_class(loss, tmp_path):
    model = quick_model()
    chosen = [keras.metrics.AUC(5000, name="auc"), keras.metrics.Precision(name="precision")]
    model.compile(loss=loss, metrics=[*chosen, "Recall"], weighted_metrics=["TruePositives"])
    model.fit(TEXTS, LABELS, epochs=2, verbose=0)
    model.save(tmp_path / "model.keras")
    truth = np.array([label == "pos" and row % 3 > 0 for row, label in enumerate(LABELS)])
    truth[4::16] = True
    scores = model.predict(TEXTS, verbose=0)[:, 1]
    expected = {
        "auc": metrics.roc_auc_score(truth, scores),
        "precision": metrics.precision_score(truth, scores > 0.5),
        "Recall": metrics.recall_score(truth, scores > 0.5),
        "TruePositives": (truth & (scores > 0.5)).sum(),
    }
    loaded = mvcnn_tf.load_model(tmp_path / "model.keras")
    logs = loaded.test_on_batch(TEXTS, np.where(truth, "pos", "neg"), return_dict=True)
    assert {name: logs[name] for name in expected} == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("loss", ["mse", keras.losses.Huber()])
@pytest.mark.parametrize("ratings", [np.arange(160) % 9 / 2 + 1, np.linspace(1, 5, 160)])
def test_regression_is_refused_with_a_pointer_to_the_backbone(loss, ratings):
    model = quick_model()
    model.compile("adam", loss)
    for train in (model.fit, model.train_on_batch):
        with pytest.raises(InputError, match=r"zoo\.backbone"):
            train(TEXTS, ratings)
    assert model.labels == []


def test_the_users_optimizer_and_its_schedule_go_on_over_new_words():
    def adam():
        return keras.optimizers.Adam(keras.optimizers.schedules.ExponentialDecay(0.01, 2, 0.5))

    model, optimizer, stock = quick_model(), adam(), stock_model(adam())
    model.compile(optimizer)
    model.fit(TEXTS, LABELS, batch_size=160, keep_best=True, **ONCE)
    before, at_start = [variable.numpy() for variable in optimizer.variables], []
    watch = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: at_start.extend(x.numpy() for x in optimizer.variables)
    )
    model.fit(NEW_TEXTS, LABELS, batch_size=160, callbacks=[watch], **ONCE)
    for _ in range(2):
        stock.train_on_batch(np.ones(2), np.ones(2))
    assert model.optimizer is optimizer
    assert float(optimizer.learning_rate) == float(stock.optimizer.learning_rate)
    assert sum(x.size for x in at_start) > sum(x.size for x in before)
    for old, new in zip(before, at_start, strict=True):
        assert_array_equal(new[tuple(map(slice, old.shape))], old)


def changing(readings):
    """Returns a dataset whose labels are the wrong ones in its first reading alone."""

    def rows():
        readings.append(None)
        for text, label in zip(TEXTS, LABELS, strict=True):
            yield text, int((label == "pos") == (len(readings) > 1))

    spec = (tf.TensorSpec([], tf.string), tf.TensorSpec([], tf.int32))
    return tf.data.Dataset.from_generator(rows, output_signature=spec)


def test_a_dataset_is_read_in_every_epoch():
    model, readings = quick_model(), []
    model.fit(changing(readings), epochs=6, verbose=0)
    assert len(readings) == 6
    assert model.classify(["a good film", "a bad film"]) == [1, 0]


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_held_out_rows_stay_out_of_later_readings(is_shuffled, caplog, monkeypatch):
    readings, taken = itertools.count(), []

    def rows():
        reading = next(readings)
        order = np.random.default_rng(reading).permutation(160) if is_shuffled else range(160)
        for row in order:
            yield f"{TEXTS[row]} {'again' * reading}", LABELS[row]

    usual = rereading.with_targets
    monkeypatch.setattr(rereading, "with_targets", lambda *x: taken.append(x[0]) or usual(*x))
    data = tf.data.Dataset.from_generator(
        rows, output_signature=(tf.TensorSpec([], tf.string),) * 2
    )
    quick_model().fit(data, epochs=2, validation_split=0.25, verbose=0)
    assert ("read no more" in caplog.text) == is_shuffled
    assert [len(part) for part in taken] == ([] if is_shuffled else [120])
    assert not any("tone" in part.word_counts() for part in taken)  # a word of the last rows


def test_our_own_files_are_read_once(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("text,label\ngood,pos\nfine,pos\nbad,neg\ndull,neg\n")
    monkeypatch.setattr(rereading, "tokenize", lambda *_: pytest.fail("It was read again."))
    quick_model().fit(datasets.load(tmp_path / "a.csv").train, epochs=2, verbose=0)


class Slices(keras.utils.PyDataset):
    def __init__(self, *columns):
        super().__init__()
        self.columns, self.epochs = columns, 0

    def __len__(self):
        return 5

    def __getitem__(self, number):
        return tuple(np.array(column[32 * number : 32 * number + 32]) for column in self.columns)

    def on_epoch_end(self):
        self.epochs += 1


def test_a_py_dataset_and_a_generator_give_what_lists_do():
    model, on_lists, batches = quick_model(), quick_model(), Slices(TEXTS, LABELS)
    model.fit(batches, epochs=2, verbose=0)
    on_lists.fit(TEXTS, LABELS, batch_size=32, epochs=2, verbose=0)
    assert batches.epochs == 2
    expected = on_lists.predict(TEXTS, verbose=0)
    assert_allclose(model.predict(batches, verbose=0), expected, atol=1e-6)
    assert_allclose(model.predict((x for x, _ in batches), verbose=0), expected, atol=1e-6)
    assert_allclose(model.predict(iter(TEXTS), verbose=0), expected, atol=1e-6)
    scores = model.evaluate(itertools.cycle(batches), steps=5, verbose=0)
    assert scores == pytest.approx(model.evaluate(TEXTS, LABELS, verbose=0))
    model.fit(itertools.cycle(batches), steps_per_epoch=3, epochs=2, verbose=0)
    assert int(model.optimizer.iterations) == 16
