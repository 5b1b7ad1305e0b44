"""An export that has to fit a size."""

import csv
import random
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mvcnn_runtime
import zoo
from mvcnn_cli.main import main
from mvcnn_runtime import InputError, Model, model_file
from mvcnn_runtime.abstention import NEVER
from mvcnn_tf import load_model, shrinking
from mvcnn_tf.shrinking.rounding import Matrix, in_basis
from tests.runtime.kernel import networks
from tests.toy import LABELS, TAGS, TEXTS, fitted, scrambled

with (Path(__file__).parents[2] / "examples" / "tickets.csv").open(encoding="utf-8") as tickets:
    WORDS = " ".join(row["text"] for row in csv.DictReader(tickets)).split()
OPINIONS = ["good", "great", "warm", "funny", "bad", "dull", "cold", "awful"]


def new_texts(count, seed=0):
    """They are like the toy task's, and no model has been trained on them."""
    chance = random.Random(seed)
    rows = [(chance.choice(TEXTS[:80]).split(), chance.choice(TEXTS).split()) for _ in range(count)]
    texts = [
        " ".join([*first, *(x for x in second if x not in OPINIONS)]) for first, second in rows
    ]
    return texts, ["pos" if set(text.split()) & set(OPINIONS[:4]) else "neg" for text in texts]


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    model, file = fitted("kim_cnn", filters=8, dim=64), tmp_path_factory.mktemp("a") / "m.keras"
    model.tune_threshold(*new_texts(300), precision=0.9, verbose=False)
    assert 0 < model.abstain_below < NEVER
    with pytest.raises(InputError, match="at least 26 new ones, and there are 0"):
        model.export(file.parent, "runtime", max_size="120KB", texts=TEXTS, labels=LABELS)
    model.save(file)
    return file


def export(capsys, *arguments, status=0):
    assert main(["export", *map(str, arguments), "--format", "runtime"]) == status
    return "".join(capsys.readouterr())


def write_rows(path, texts, labels):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(texts, labels, strict=True)])
    return path


@pytest.mark.thorough
def test_the_shipped_classifier_keeps_its_answers_in_a_fortieth_of_the_room(tmp_path):
    model, chance = zoo.build("mvcnn_plus", weights="sst2"), random.Random(0)
    texts = [" ".join(chance.choices(WORDS + OPINIONS * 60, k=12)) for _ in range(1000)]
    shrunk = shrinking.export_within(model, tmp_path, "500KB", texts)
    assert 480_000 < shrunk.path.stat().st_size <= 500_000
    small, full = mvcnn_runtime.load(tmp_path), model.predict(TEXTS + texts, verbose=0)
    assert np.abs(small.predict(TEXTS + texts) - full).mean() < 0.02
    assert shrunk.held_out == 200 and shrunk.agreement > 0.95
    assert small.provenance.settings["made_smaller_from"] == model.current_record().provenance.id
    assert "creativecommons.org/licenses/by-sa/4.0" in small.notice
    unknown = ["an unwatchablest film", "a delightfullest film"]  # which spelling tells apart
    assert np.diff(small.predict(unknown)[:, 1]) > np.diff(model.predict(unknown)[:, 1]) / 2 > 0


@pytest.mark.parametrize("build", [networks.plus_pieces, networks.mvcnn, networks.dcnn])
@pytest.mark.parametrize("texts", [[], networks.texts([1, 5, 9] * 10)])
def test_each_kind_of_network_is_kept_closely_if_there_is_room(build, texts):
    contents = build().contents
    if "linear.0.idf" in contents.arrays:
        contents.arrays["linear.0.idf"] = 2 + 4 * np.abs(contents.arrays["linear.0.idf"]).round()
    small = shrinking.Shrinker(contents, texts).fit(200_000)
    questions = [" ".join(networks.WORDS[:n]) for n in range(10)]
    assert model_file.size_of(small) < 100_000
    assert (
        np.abs(Model(small).predict(questions) - Model(contents).predict(questions)).mean() < 0.02
    )


def test_a_size_that_cannot_be_met_names_one_that_can(tmp_path):
    model = scrambled(TAGS)
    with pytest.raises(InputError, match="The least is") as refusal:
        model.export(tmp_path, "runtime", max_size="20KB")
    assert not list(tmp_path.iterdir())
    least = int(re.findall(r"(\d+)KB", str(refusal.value))[0])
    assert model.export(tmp_path, "runtime", max_size=f"{least}KB").stat().st_size <= 1000 * least
    small = mvcnn_runtime.load(tmp_path)
    assert small.multi_label and not small.notice
    assert small.predict(TEXTS).std(0).min() > 0


def test_a_model_that_fits_is_written_whole(tmp_path):
    model = scrambled()
    within = model.export(tmp_path / "a", "runtime", max_size="1MiB", texts=TEXTS)
    assert within.read_bytes() == model.export(tmp_path / "b", "runtime").read_bytes()


def test_a_model_that_abstains_is_tuned_again_on_new_labelled_texts(tuned, tmp_path, capsys):
    size, lines = ["--max-size", "120KB"], tmp_path / "lines.txt"
    lines.write_text("\n".join(TEXTS[:8]))
    few = write_rows(tmp_path / "few.csv", *new_texts(20))
    for data in ([], ["--data", lines], ["--data", few]):
        assert "labelled texts" in export(capsys, tuned, tmp_path / "out", *size, *data, status=2)
    assert not (tmp_path / "out").exists()

    texts, labels = new_texts(300, seed=1)
    new = write_rows(tmp_path / "new.csv", texts, labels)
    printed = export(capsys, tuned, tmp_path / "out", *size, "--data", new)
    assert re.search(r"agrees with the full model on (9\d|100)\.\d% of \d+ texts", printed)
    small, full = mvcnn_runtime.load(tmp_path / "out"), load_model(tuned)
    assert full.abstain_below <= small.abstain_below < NEVER
    questions = [*texts, "the weather in Lisbon is good"]
    assert_array_equal(small.assess(questions).familiar, full.assess(questions).familiar)
    assert small.classify(questions)[-1] is None

    wrong = write_rows(tmp_path / "wrong.csv", texts, labels[::-1])
    assert "every text" in export(capsys, tuned, tmp_path / "out", *size, "--data", wrong, status=3)
    assert mvcnn_runtime.load(tmp_path / "out").abstain_below == NEVER


def test_a_threshold_that_the_user_set_never_falls(tuned, tmp_path):
    model = load_model(tuned)
    model.abstain_below = 0.75
    texts, labels = new_texts(50, seed=1)
    model.export(tmp_path, "runtime", max_size="120KB", texts=texts, labels=labels)
    assert 0.75 <= mvcnn_runtime.load(tmp_path).abstain_below < NEVER


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--max-size", "2MB"], "Add --format runtime"),
        (["--format", "runtime", "--data", "x.csv"], "Add --max-size"),
        (["--format", "runtime", "--max-size", "large"], "such as 500KB"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(tuned, tmp_path, capsys, flags, message):
    assert main(["export", str(tuned), str(tmp_path), *flags]) == 2
    assert message in capsys.readouterr().err


def test_bits_go_to_the_rows_that_are_read_and_the_directions_that_matter():
    table = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    usage, metric = np.repeat([1, 1e-3, 1e-9], 100), np.diag([1e-8, 1, 1e-8, 1e-8])
    values, basis = in_basis(table, usage, metric, np.zeros(4, np.float32))
    rounded = Matrix(values, usage, basis, bits=7).rounded(1e-5)
    assert rounded.values.shape[1] == 1 and len(rounded.rows) > 150 and rounded.rows.max() < 200
    assert rounded.levels[rounded.rows < 100].max() < rounded.levels[rounded.rows >= 100].min()
