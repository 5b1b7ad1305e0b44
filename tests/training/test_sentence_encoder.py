"""The tests marked `teacher` run a real, tiny encoder. The others need no PyTorch."""

import contextlib
import json
import shutil
import sqlite3
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from mvcnn_runtime import InputError
from mvcnn_tf.training.teaching import hub, sentence_encoder
from mvcnn_tf.training.teaching.fine_tuning import Labelled
from mvcnn_tf.training.teaching.sentence_encoder import SentenceEncoder
from tests.training import tiny_transformers
from tests.training.tiny_transformers import LONG_TEXT, POSITIONS, TEXTS, WIDTH, change_json

TICKETS = (Path(__file__).parents[2] / "examples" / "tickets.csv").read_text("utf-8").splitlines()
GERMAN = ["Ich habe mein Passwort vergessen", "Die Rechnung für März ist zu hoch"] * 40


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("MVCNN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "sentence-vectors"


@pytest.fixture
def read(monkeypatch):
    """The texts that a stand-in for the encoder reads. A vector is a text's length, and 1."""
    texts = []
    monkeypatch.setattr(hub, "require", lambda *modules: None)
    monkeypatch.setattr(
        SentenceEncoder, "_run", lambda _, x: texts.extend(x) or np.array([[len(t), 1] for t in x])
    )
    return texts


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "encoder").mkdir()
    return tmp_path / "encoder"


@pytest.fixture
def encoder(folder, tmp_path):
    """A BERT, mean pooling, and a dense layer that adds its input to its output."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

    bert = Transformer(str(tiny_transformers.save_bert(tmp_path / "bert")))
    modules = [bert, Pooling(WIDTH), Dense(WIDTH, WIDTH, use_residual=True)]
    SentenceTransformer(modules=modules, device="cpu").save(str(folder), create_model_card=False)
    return folder


def encode(folder, texts=TEXTS):
    return SentenceEncoder(str(folder), verbose=False).encode(texts)


def mean_of_tokens(folder, text, kind="AutoModel"):
    """Of one text alone, so that there is no padding."""
    import transformers

    ids = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids
    return getattr(transformers, kind).from_pretrained(folder)(ids)[0][0].mean(0).detach().numpy()


def assert_same_directions(vectors, wanted):
    np.testing.assert_allclose(vectors, wanted / np.linalg.norm(wanted, axis=1)[:, None], atol=1e-3)


def test_a_text_is_read_once_until_the_encoder_changes(read, folder):
    first = encode(folder, ["ccc", "a", "ccc"])
    np.testing.assert_allclose(first[:, 0] / first[:, 1], [3, 1, 3], rtol=1e-2)
    again = encode(folder, ["bb", "ccc"])
    assert read == ["a", "ccc", "bb"]
    assert (again[1] == first[0]).all()
    (folder / "model.safetensors").touch()
    encode(folder, ["a"])
    assert read[3:] == ["a"]


def test_a_damaged_cache_costs_only_time(read, folder, cache, caplog):
    first = encode(folder, ["a"])
    next(cache.iterdir()).write_bytes(b"not a database" * 20)
    assert (encode(folder, ["a"]) == first).all()
    assert caplog.text.count("Cannot keep the teacher's vectors") == 1


def test_unversioned_vectors_are_deleted_and_other_files_are_not(read, folder, cache):
    ours = "vectors (key BLOB PRIMARY KEY, vector BLOB)"
    tables = {"a" * 32: ours, "b" * 32: "notes (line TEXT)", "my copy": ours}
    cache.mkdir(parents=True)
    for name, table in tables.items():
        with contextlib.closing(sqlite3.connect(cache / f"{name}.sqlite")) as database:
            database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
    (cache / f"{'c' * 32}.sqlite").write_text("not a database" * 20)
    encode(folder)
    left = {file.stem for file in cache.iterdir() if not file.stem.endswith(".v2")}
    assert left == {"b" * 32, "c" * 32, "my copy"}


@pytest.mark.parametrize("missing", ["torch", "sentence_transformers"])
def test_without_its_libraries_the_extra_is_named(monkeypatch, folder, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(InputError, match=r"\.\[teacher\]"):
        encode(folder)


@pytest.mark.parametrize(
    ("module", "file", "settings", "cause"),
    [
        ("custom_st.Transformer", "config.json", {}, "own code"),
        ("sentence_transformers_plus.Pooling", "config.json", {}, "own code"),
        (".Router", "config.json", {}, "Router is not supported"),
        (".Dense", "config.json", {"activation_function": "mine.Tanh"}, "mine.Tanh"),
        (".Dense", "config.json", {"activation_function": "torch.hub.load"}, "torch.hub.load"),
        (".Dense", "config.json", {"activation_function": "torch.nn.Tanh"}, "no safetensors"),
        (".Transformer", "sentence_bert_config.json", {"model_args": {"a": 1}}, "model_args"),
        (".Transformer", "sentence_xlnet_config.json", {"tokenizer_name_or_path": "a"}, "or_path"),
    ],
)
def test_a_module_that_could_run_code_is_refused(read, folder, module, file, settings, cause):
    module = f"sentence_transformers.models{module}" if module.startswith(".") else module
    (folder / "modules.json").write_text(json.dumps([{"type": module, "path": ""}]))
    (folder / file).write_text(json.dumps(settings))
    (folder / "pytorch_model.bin").touch()
    with pytest.raises(InputError, match=cause):
        encode(folder)


@pytest.mark.teacher
def test_the_vectors_are_those_of_the_encoders_modules(encoder, capfd):
    pooled = np.array([mean_of_tokens(encoder, text) for text in TEXTS])
    dense = load_file(encoder / "2_Dense" / "model.safetensors")
    wanted = pooled + np.tanh(pooled @ dense["linear.weight"].T + dense["linear.bias"])
    capfd.readouterr()
    assert_same_directions(encode(encoder), wanted)
    assert capfd.readouterr() == ("", "")


@pytest.mark.teacher
def test_a_plain_transformer_is_mean_pooled_and_reads_no_more_than_it_has_positions(folder):
    tiny_transformers.save_bert(folder)
    start = " ".join(LONG_TEXT.split()[: POSITIONS - 2])  # Two tokens mark the ends.
    wanted = np.array([mean_of_tokens(folder, text) for text in (start, "")])
    assert_same_directions(encode(folder, [LONG_TEXT, ""]), wanted)


@pytest.mark.teacher
def test_of_a_t5_only_the_encoder_is_needed(folder):
    tiny_transformers.save_t5_encoder(folder)
    wanted = np.array([mean_of_tokens(folder, text, "T5EncoderModel") for text in TEXTS])
    assert_same_directions(encode(folder), wanted)


@pytest.mark.teacher
@pytest.mark.parametrize("name", ["Classification", "document"])
def test_the_prompt_for_classification_goes_before_the_default_one(encoder, name):
    wanted = encode(encoder, [f"{'bill' if name == 'Classification' else 'late'} {TEXTS[0]}"])
    settings = {"prompts": {name: "bill ", "query": "late "}, "default_prompt_name": "query"}
    change_json(encoder / "config_sentence_transformers.json", **settings)
    np.testing.assert_allclose(encode(encoder, TEXTS[:1]), wanted, atol=1e-3)


@pytest.mark.teacher
@pytest.mark.parametrize(
    "lost", ["tokenizer.json", "tokenizer*", "model.safetensors", "config.json", "1_Pooling/*"]
)
def test_an_encoder_that_lacks_a_file_is_refused_and_leaves_no_vectors(encoder, tmp_path, lost):
    whole = shutil.copytree(encoder, tmp_path / "whole")
    for file in encoder.glob(lost):
        file.unlink()
    with pytest.raises(InputError, match="Could not load"):
        encode(encoder)
    shutil.copytree(whole, encoder, dirs_exist_ok=True)
    np.testing.assert_array_equal(encode(encoder), encode(whole))


@pytest.mark.teacher
def test_pickled_weights_are_refused(encoder):
    tiny_transformers.pickle_weights(encoder)
    with pytest.raises(InputError, match=r"no file named model\.safetensors"):
        encode(encoder)


@pytest.mark.teacher
def test_no_code_that_the_config_names_is_run(encoder):
    wanted = encode(encoder)
    mark = tiny_transformers.add_own_code(encoder)
    np.testing.assert_array_equal(encode(encoder), wanted)
    change_json(encoder / "config.json", model_type="mine")
    with pytest.raises(InputError, match="custom code"):
        encode(encoder)
    assert not mark.exists()


@pytest.mark.parametrize(
    ("texts", "wanted"),
    [
        (TICKETS, sentence_encoder.ENGLISH),
        (GERMAN, sentence_encoder.MULTILINGUAL),
        (TICKETS + GERMAN, sentence_encoder.MULTILINGUAL),
        (TICKETS + ["我的包裹在哪里"] * 30, sentence_encoder.MULTILINGUAL),
        (["saya lupa kata sandi"], sentence_encoder.MULTILINGUAL),
        (["123", "🙂"], sentence_encoder.MULTILINGUAL),
    ],
)
def test_auto_goes_by_the_language_and_says_which(texts, wanted):
    name, sentence = sentence_encoder.chosen_encoder("auto", texts)
    assert name == wanted
    assert f"hf:{wanted}" in sentence


@pytest.mark.teacher
@pytest.mark.parametrize("multi_label", [False, True])
def test_a_tuned_copy_learns_the_labels_once_and_leaves_the_encoder_as_it_was(
    encoder, monkeypatch, multi_label
):
    teacher, texts = SentenceEncoder(str(encoder), verbose=False), list(dict.fromkeys(TEXTS))
    marks = np.eye(2, dtype=np.float32)[np.arange(len(texts)) % 2]
    examples = Labelled(texts, marks, np.ones(len(texts)), multi_label, epochs=1)
    brief, long = (teacher.tuned_logits(examples._replace(epochs=n), texts) for n in (1, 40))
    margins = [((logits - logits[:, ::-1]) * marks).sum(1).mean() for logits in (brief, long)]
    assert margins[1] > margins[0] > 0
    assert_same_directions(
        teacher.encode(["a fine", "film"]), _as_stored(encoder, ["a fine", "film"])
    )

    monkeypatch.setattr(sentence_encoder, "TunedEncoder", None)
    assert (teacher.tuned_logits(examples, texts) == brief).all()


def _as_stored(folder, texts):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(folder), device="cpu").encode(texts)
