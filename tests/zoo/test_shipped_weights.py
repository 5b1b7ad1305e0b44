import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import zoo
from mvcnn_tf import InputError, datasets, load_model
from mvcnn_tf.channels import shared_table
from mvcnn_tf.evaluation import score_model
from zoo import shipped

READY = {
    "sst2": ("a warm, clever and moving film", "positive"),
    "sst5": ("an utterly dreadful, stupid mess", "very negative"),
    "subj": ("when her father dies , a young woman returns to her home town .", "objective"),
    "sentiment140": ("@bob missed my train again, so sad", "negative"),
    "trec": ("Who wrote Middlemarch?", "HUM"),
}


def test_all_weights_fit_the_budget_have_a_card_and_hold_no_code():
    files = [*shipped.FOLDER.iterdir(), *shared_table.PATH.parent.iterdir()]
    assert sum(file.stat().st_size for file in files) < 70e6
    assert max(file.stat().st_size for file in files) < 45e6
    assert shipped.names("mvcnn_plus") == ["general", "unsupervised", *sorted(READY)]
    for file in shipped.FOLDER.glob("*.*.npz"):
        assert "Rebuild" in file.with_suffix(".md").read_text("utf-8")
        with np.load(file, allow_pickle=False) as stored:
            assert b"Lambda" not in stored["config"].tobytes()


@pytest.mark.parametrize("name", READY)
def test_a_ready_classifier_answers_and_leaves_the_table_as_it_is(name):
    model, (text, label) = zoo.build("mvcnn_plus", weights=name), READY[name]
    assert model.classify([text]) == [label]
    assert_array_equal(model.embedding.tables[0][2:], shared_table.read().values)


@pytest.mark.parametrize(("name", "best_in_the_papers"), [("sst2", 89.4), ("trec", 93.6)])
def test_a_ready_classifier_scores_what_its_card_says(real_data, name, best_in_the_papers):
    scores = score_model(zoo.build("mvcnn_plus", weights=name), datasets.load(name).test)
    stated = float(shipped.summary_and_accuracy("mvcnn_plus", name)[1].rstrip("%"))
    assert 100 * scores["accuracy"] == pytest.approx(stated, abs=0.25)
    assert stated >= best_in_the_papers


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["mvcnn_plus", "mvcnn"])
def test_general_weights_carry_over_to_words_that_training_lacked(name, tmp_path):
    good = ["good", "great", "lovely", "excellent", "wonderful", "fantastic", "brilliant"]
    bad = ["bad", "awful", "poor", "terrible", "horrible", "lousy", "dismal"]
    model = zoo.build(name, seed=0, extra_words=20_000)
    labels = [1] * len(good) + [0] * len(bad)
    model.fit([f"a {word} one" for word in good + bad], labels, epochs=40, verbose=0)
    model.save(tmp_path / "model.keras")
    assert load_model(tmp_path).classify(["a superb one", "a dreadful one"]) == [1, 0]


def test_a_language_that_the_table_lacks_is_learned_from_spelling():
    rows = [
        (f"{n} {word}", y) for n in range(20) for word, y in (("прекрасный", 1), ("ужасный", 0))
    ]
    model = zoo.build("mvcnn_plus", seed=0, linear_buckets=0)
    model.fit(*zip(*rows, strict=True), epochs=15, verbose=0)
    assert model.classify(["прекрасная", "ужасная"]) == [1, 0]


def test_what_each_choice_keeps_of_the_weights():
    texts, ready = ["a fine film"], zoo.build("mvcnn_plus", weights="sst2")
    new_head = zoo.build("mvcnn_plus", weights="sst2", labels=["bug", "praise"])
    assert new_head.labels == ["bug", "praise"]
    assert_allclose(new_head.encode(texts), ready.encode(texts))

    reshaped = zoo.build("mvcnn_plus", filters=8)
    assert (reshaped.embedding.dims, reshaped.encode(texts).shape) == ((384,), (1, 48))
    assert zoo.build("mvcnn_plus", channels=[]).embedding.vocabulary_size == 2
    assert zoo.build("mvcnn", dim=20).embedding.dims == (20,) * 5
    assert zoo.build("mvcnn", random_channels=2).embedding.dims == (50,) * 2
    assert zoo.build("dcnn_lm", dim=8).embedding.dims == (8,)
    assert "film" in zoo.build("dcnn_lm").word_vectors()
    assert "film" in zoo.build("mvcnn", extra_words=3000).word_vectors()
    with pytest.raises(InputError, match="Did you mean 'sst"):
        zoo.build("mvcnn_plus", weights="sst")


def test_a_benchmark_starts_from_weights_that_saw_none_of_its_labels():
    texts = ["a fine film"]
    clean = zoo.build("mvcnn_plus", weights="unsupervised").encode(texts)
    assert_array_equal(zoo.build("mvcnn_plus", task="sst2").encode(texts), clean)
    assert not np.allclose(zoo.build("mvcnn_plus").encode(texts), clean, atol=0.1)


def test_only_the_untrained_general_encoder_gives_way_to_that_for_other_languages():
    def pieces_are_read(model):
        model.network.learn_pieces([["собака"], ["кошка"]])
        return model.network.input_stage.pieces.kernel.numpy().any()

    general = zoo.build("mvcnn_plus")
    assert pieces_are_read(general)
    good, bad, asked = general.encode(["a wonderful day", "an awful day", "ужасный день"])
    assert np.linalg.norm(asked - bad) < np.linalg.norm(asked - good)

    changed = zoo.build("mvcnn_plus")
    kernel = changed.network.input_stage.projection.kernels[0]
    kernel.assign(kernel + 1e-3)
    assert not pieces_are_read(changed)
    assert_allclose(
        kernel, zoo.build("mvcnn_plus").network.encoder_weights()["projection.kernel_0"] + 1e-3
    )
