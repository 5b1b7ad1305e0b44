"""On texts that are not English, `mvcnn` and `dcnn` are the models of `weights=None`."""

from collections import Counter

import keras
import pytest
from numpy.testing import assert_array_equal

import zoo
from mvcnn_cli.main import main
from mvcnn_tf import InputError, load_model
from mvcnn_tf.channels import piece_table
from mvcnn_tf.text import Tokenizer
from tests.fixtures.write_unfinished import stop_after
from tests.toy import LABELS, TEXTS

SMALL = {"seed": 0, "extra_words": 30, "dim": 4, "filter_sizes": (2,), "filters": (2,)}
SMALL_MVCNN = SMALL | {"filters": 2, "layers": 1}
CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз")
FOREIGN = [text.translate(CYRILLIC) for text in TEXTS]

FIRST_CALLS = {
    "fit": lambda model: model.fit(FOREIGN, LABELS, epochs=1, verbose=0),
    "folds": lambda model: model.fit(FOREIGN, LABELS, epochs=1, folds=2, verbose=0),
    "train_on_batch": lambda model: model.train_on_batch(FOREIGN, LABELS),
    "pretrain": lambda model: model.pretrain(FOREIGN, verbose=False),
}


def table_width(model):
    return model.embedding.table_dims[0]


def first_step(model, texts=FOREIGN):
    model.train_on_batch(texts, LABELS)
    return model


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "recipe", "call"),
    [*(("dcnn", None, call) for call in FIRST_CALLS), ("mvcnn", "paper", "train_on_batch")],
)
def test_on_foreign_text_the_default_trains_exactly_as_a_random_start(name, recipe, call):
    options = (SMALL if name == "dcnn" else SMALL_MVCNN) | {"recipe": recipe, "dropout": 0.3}
    default, plain = (zoo.build(name, weights=w, **options) for w in ("default", None))
    FIRST_CALLS[call](default)
    FIRST_CALLS[call](plain)
    assert default.recipe == plain.recipe
    for ours, theirs in zip(default.get_weights(), plain.get_weights(), strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("text", "is_foreign"),
    [
        ("order AX17K119 never arrived, sku zq17b", False),
        ("sooo excited 4 tonight #fridayfeeling @user lol 😀😀😀", False),
        ("please send my tocilizumab to the pharmacy in München", False),
        ("12 345 !", False),
        ("je voudrais annuler ma commande avant demain", True),
        ("quiero cancelar mi pedido antes de mañana", True),
        ("ich möchte meine Bestellung stornieren", True),
        ("我想取消我的 iPhone 订单", True),
    ],
)
def test_rare_words_do_not_make_a_text_foreign_but_another_language_does(text, is_foreign):
    assert piece_table.is_foreign(Counter(*Tokenizer().tokenize([text]))) == is_foreign


def test_an_english_mvcnn_keeps_its_channels_when_it_resumes(tmp_path):
    options = {"epochs": 1, "checkpoint": tmp_path / "progress", "verbose": 0}
    first, resumed = (zoo.build("mvcnn", **SMALL_MVCNN) for _ in range(2))
    for model in (first, resumed):
        model.fit(TEXTS, LABELS, **options)
    assert "of" in resumed.word_vectors()  # which only the channels have
    assert_array_equal(resumed.embedding.get_channel(0), first.embedding.get_channel(0))


def test_the_first_text_decides():
    model = first_step(zoo.build("dcnn", **SMALL), TEXTS)
    assert table_width(first_step(model)) == 384


@pytest.mark.parametrize("options", [{"weights": "general"}, {"freeze": True}])
def test_the_table_stays_if_it_is_named_or_frozen(options):
    assert table_width(first_step(zoo.build("dcnn", **SMALL | options))) == 384


def test_the_users_optimizer_and_rate_stay():
    own, changed = zoo.build("dcnn", **SMALL), zoo.build("dcnn", **SMALL)
    own.compile(keras.optimizers.SGD(0.5))
    changed.optimizer.learning_rate = 0.25
    assert isinstance(first_step(own).optimizer, keras.optimizers.SGD)
    assert first_step(changed).optimizer.learning_rate == 0.25


def test_its_weights_load_into_a_new_default_model_and_a_refusal_changes_nothing(tmp_path):
    file, trained = tmp_path / "foreign.weights.h5", first_step(zoo.build("dcnn", **SMALL))
    trained.save_weights(file)
    (fresh := zoo.build("dcnn", **SMALL)).load_weights(file)
    assert_array_equal(fresh.predict_on_batch(FOREIGN), trained.predict_on_batch(FOREIGN))

    other = first_step(zoo.build("dcnn", **SMALL | {"filters": (3,)}), TEXTS)
    answers, recipe = other.predict_on_batch(TEXTS), other.recipe
    with pytest.raises(ValueError, match="another architecture"):
        other.load_weights(file)
    assert_array_equal(other.predict_on_batch(TEXTS), answers)
    assert other.recipe == recipe
    assert table_width(first_step(other, TEXTS)) == 384


def test_a_refused_checkpoint_leaves_the_shipped_table(tmp_path):
    options = {"epochs": 1, "checkpoint": tmp_path / "progress", "verbose": 0}
    zoo.build("dcnn", **SMALL).fit(FOREIGN, LABELS, **options)
    model = zoo.build("dcnn", **SMALL)
    with pytest.raises(InputError, match="the data or the settings changed"):
        model.fit(TEXTS, LABELS, **options)
    assert table_width(first_step(model, TEXTS)) == 384


@pytest.mark.thorough
def test_the_command_resumes_such_a_run(tmp_path, capsys):
    data, out = tmp_path / "data.tsv", tmp_path / "run"
    data.write_text("".join(f"{x}\t{y}\n" for x, y in zip(FOREIGN, LABELS, strict=True)), "utf-8")
    command = ["train", str(data), "--out", str(out), "--model", "dcnn", "--epochs", "2"]
    command += ["--set", "filters=2", "--set", "filter_sizes=2"]
    stop_after(command, epochs=1)
    assert main([*command, "--resume"]) == 0
    said = "".join(capsys.readouterr())
    assert "after 1 epochs" in said and "other defaults" not in said
    assert table_width(load_model(out)) == 48
