import keras
import pytest
import tensorflow as tf

from mvcnn_tf import InputError, datasets
from mvcnn_tf.datasets.official import is_official

ROWS = [("a fine film", "good"), ("a dull film", "bad"), ("a warm film", "good")]
TABLE = "text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS)


def labels_by_text(rows):
    return {text: label.tolist() for text, label, *_ in rows.as_numpy_iterator()}


@pytest.mark.parametrize("mode", ["int", "categorical", "binary"])
def test_labels_are_as_keras_gives_them(load, tmp_path, mode):
    for number, (text, label) in enumerate(ROWS):
        (tmp_path / label).mkdir(exist_ok=True)
        (tmp_path / label / f"{number}.txt").write_text(text)
    stock = keras.utils.text_dataset_from_directory(tmp_path, label_mode=mode, verbose=False)
    data = load(TABLE, "data.csv", label_mode=mode)
    assert data.class_names == stock.class_names == load(TABLE, "data.csv").class_names
    assert data.train.element_spec == stock.unbatch().element_spec
    assert labels_by_text(data.train) == labels_by_text(stock.unbatch())


def test_a_benchmark_trains_a_stock_model_and_its_splits_share_their_numbers(tmp_path, monkeypatch):
    monkeypatch.setenv("MVCNN_DATA_DIR", str(tmp_path))
    (tmp_path / "trec").mkdir()
    (tmp_path / "trec" / "train_5500.label").write_text("NUM:date when\nHUM:ind who\n")
    (tmp_path / "trec" / "TREC_10.label").write_text("NUM:date when\nLOC:city where\n")
    data = datasets.load("trec", label_mode="int")
    assert data.class_names == ["HUM", "LOC", "NUM"]
    assert labels_by_text(data.test) == {b"when": 2, b"where": 1}
    assert is_official(data.test)

    words = keras.layers.StringLookup(vocabulary=["when", "who"], output_mode="one_hot")
    model = keras.Sequential([keras.Input((), dtype=tf.string), words, keras.layers.Dense(3)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(10.0), loss, metrics=["accuracy"])
    assert model.fit(data.train.batch(2), epochs=3, verbose=0).history["accuracy"][-1] == 1


def test_several_labels_become_marks_and_weights_stay(load):
    table = "text,label,weight\na fine film,x;y,2\na dull film,z,3\n"
    options = {"label_separator": ";", "weight_column": "weight"}
    data = load(table, "data.csv", label_mode="categorical", **options)
    rows = [(marks.tolist(), weight) for _, marks, weight in data.train.as_numpy_iterator()]
    assert rows == [([1, 1, 0], 2), ([0, 0, 1], 3)]
    with pytest.raises(InputError, match="label_mode='categorical'"):
        load(table, "data.csv", label_mode="int", **options)


def test_a_mode_that_does_not_fit_is_refused(load):
    with pytest.raises(InputError, match="the data has 3"):
        load(TABLE + "an odd film,mixed\n", "data.csv", label_mode="binary")
    with pytest.raises(InputError, match="label_mode"):
        load(TABLE, "data.csv", label_mode="integer")
