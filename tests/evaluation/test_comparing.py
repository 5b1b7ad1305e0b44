"""The verdicts on made-up answers, and `compare` on models that need no training."""

import csv
import dataclasses

import numpy as np
import pytest

import mvcnn_runtime
from mvcnn_runtime import InputError
from mvcnn_runtime.abstention import NEVER, Assessment
from mvcnn_runtime.answerer import Answerer
from mvcnn_runtime.labelled_texts import LabelledTexts
from mvcnn_runtime.labels import Labels
from mvcnn_runtime.provenance import Provenance
from mvcnn_runtime.scoring.comparing import account
from mvcnn_runtime.scoring.verdicts import Ratio, difference
from tests.runs.desk import write


def accuracy(right):
    return Ratio(right, np.ones(len(right)))


@pytest.mark.parametrize("rows", [4, 12, 40, 300])
@pytest.mark.parametrize(("right", "agreement"), [(0.5, 0), (0.8, 0.5), (0.95, 0.9)])
@pytest.mark.parametrize("repeats", [1, 8])
def test_an_equal_model_is_called_better_in_at_most_one_run_of_twenty(
    rows, right, agreement, repeats
):
    chance, verdicts = np.random.default_rng(0), []
    for _ in range(1000):
        old, other = chance.random((2, rows)) < right
        new = np.where(chance.random(rows) < agreement, old, other)
        old, new, copies = (x.repeat(repeats) for x in (old, new, np.arange(rows)))
        verdicts.append(difference(accuracy(old), accuracy(new), copies).verdict)
    assert max(map(verdicts.count, ("better", "worse"))) <= 50


@pytest.mark.parametrize("gain", [0, 0.05])
def test_the_interval_of_a_micro_f1_holds_the_true_difference(gain):
    chance = np.random.default_rng(0)

    def sample(rows):
        true = chance.random((rows, 8)) < 0.25
        # A hard text is hard for both models, and in all its labels.
        flips = chance.random((rows, 1)) * np.array([0.4, 0.4 - 2 * gain])[:, None, None]
        chosen = true ^ (chance.random((2, rows, 8)) < flips)
        scores = (Ratio(2 * (true & x).sum(1), true.sum(1) + x.sum(1)) for x in chosen)
        return difference(*scores, np.arange(rows))

    truth, found = sample(100_000), [sample(300) for _ in range(400)]
    assert np.mean([x.interval[0] <= truth.new - truth.old <= x.interval[1] for x in found]) > 0.93
    called_better = np.mean([x.verdict == "better" for x in found])
    assert called_better > 0.8 if gain else called_better <= 0.05


def name(row):
    return "".join(chr(ord("a") + int(digit)) for digit in str(row))


TEXTS = [f"text {name(row)}" for row in range(100)]
ROWS = (TEXTS, ["x", "y"] * 50)


def model(wrong=(), unsure=(), labels="xy", multi=False, **changes):
    """It is sure of the true label of each of `ROWS`, except for the rows that are named."""
    chances = np.zeros((100, len(labels)), np.float32)
    for row in range(100):
        top = (row + (row in wrong)) % 2
        chances[row, [top, 1 - top]] = (0.6, 0.4) if row in unsure else (0.99, 0.01)

    def assess(texts):
        return Assessment(chances[[TEXTS.index(text.split(" #")[0]) for text in texts]])

    plain = Answerer(Labels(list(labels), multi), 0.5, None, assess, (100, 3), LabelledTexts)
    return dataclasses.replace(plain, **changes)


def test_it_gives_the_difference_the_classes_and_the_rows_that_changed(tmp_path):
    data, output = write(tmp_path / "a.csv", zip(*ROWS, strict=True)), tmp_path / "changed.csv"
    old, new = model(wrong=range(0, 30, 2)), model(wrong=[0, 99])
    result = mvcnn_runtime.compare(old, new, data, output=output)
    assert (result["verdict"], result["changed"], result["examples"]) == ("better", 15, 100)
    assert result["difference"] == pytest.approx(0.98 - 0.85)
    assert 0 < result["interval"][0] < 0.13 < result["interval"][1] < 0.25
    assert list(result["classes"]) == ["x", "y"] and result["classes"]["x"]["new"] == 0.98
    rows = list(csv.DictReader(output.read_text("utf-8-sig").splitlines()))
    assert [row["change"] for row in rows] == ["wrong to right"] * 14 + ["right to wrong"]
    last = [rows[-1][key] for key in ("text", "label", "old", "new", "line")]
    assert last == [TEXTS[99], "y", "y", "x", "101"]
    assert mvcnn_runtime.compare(new, old, data)["verdict"] == "worse"
    assert mvcnn_runtime.compare(new, new, data)["verdict"] == "unclear"

    before = data.read_bytes()
    with pytest.raises(InputError, match="also an input"):
        mvcnn_runtime.compare(old, new, data, output=data)
    assert data.read_bytes() == before


def test_one_text_under_many_numbers_counts_once():
    copies = [f"{TEXTS[0]} #{n}00" for n in range(30)]
    rows = ([*TEXTS, *copies], [*ROWS[1], *"x" * 30])
    assert mvcnn_runtime.compare(model(wrong=[0]), model(), rows)["verdict"] == "unclear"


def test_abstaining_is_allowed_for():
    def verdict(old, new, **options):
        result = mvcnn_runtime.compare(old, new, ROWS, **options)
        assert result["verdict"] in account(result)
        return result["verdict"]

    careful = model(wrong=range(15), unsure=range(40), abstain_below=0.9)
    assert verdict(careful, model(range(15), range(20), abstain_below=0.9)) == "better"
    assert verdict(careful, model(abstain_below=NEVER)) == "worse"
    assert verdict(careful, model(abstain_below=NEVER), threshold=0) == "better"
    as_often_right = model(wrong=range(40))
    assert (verdict(as_often_right, careful), verdict(careful, as_often_right)) == (
        "better",
        "worse",
    )
    rash = model(wrong=range(15))
    assert verdict(careful, rash) == verdict(rash, careful) == "unclear"
    modest = dataclasses.replace(careful, provenance=Provenance(settings={"precision": 0.8}))
    assert verdict(modest, rash) == "better"


def test_nor_is_an_equal_model_that_abstains_called_better_more_often():
    chance = np.random.default_rng(0)

    def at_random():
        unsure = chance.random(100) < 0.3
        wrong = chance.random(100) < np.where(unsure, 0.4, 0.15)
        return model(set(np.flatnonzero(wrong)), set(np.flatnonzero(unsure)), abstain_below=0.9)

    found = [mvcnn_runtime.compare(at_random(), at_random(), ROWS)["verdict"] for _ in range(400)]
    assert found.count("better") <= 20


def test_multi_label_models_go_by_micro_f1_at_their_own_thresholds():
    lists = (TEXTS, [[label] for label in ROWS[1]])
    new = model(unsure=range(50), multi=True)
    result = mvcnn_runtime.compare(dataclasses.replace(new, threshold=0.3), new, lists)
    assert (result["verdict"], result["measure"]) == ("better", "micro_f1")
    assert result["old"]["score"] == result["old"]["micro_f1"] == 0.8


def test_a_renamed_class_is_no_gain():
    renamed = (TEXTS, ["x", "z"] * 50)
    with pytest.raises(InputError, match="--label-map y=z"):
        mvcnn_runtime.compare(model(), model(labels="xz"), renamed)
    for rows in (renamed, ROWS):
        result = mvcnn_runtime.compare(model(), model(labels="xz"), rows, label_map={"y": "z"})
        assert (result["difference"], result["changed"], result["old"]["score"]) == (0, 0, 1)
