import json

import numpy as np
import pytest

from mvcnn_tf import InputError, load_model
from mvcnn_tf.text.augmentation import augmented
from mvcnn_tf.training.teaching.teachers import open_teacher
from tests.toy import LABELS, TEXTS, fitted, quick_model

CHANCES = [(0.9, 0.1) if label == "neg" else (0.2, 0.8) for label in LABELS]
FILES = {
    "csv": "Text,NEG,POS\n"
    + "".join(f'"{t}",{a},{b}\n' for t, (a, b) in zip(TEXTS, CHANCES, strict=True)),
    "no texts": "NEG\tPOS\n" + "".join(f"{a}\t{b}\n" for a, b in CHANCES),
    "from a spreadsheet": "Export;;;\n\nText;NEG;POS;\n"
    + "".join(
        f"{t};" + f"{a};{b};\n".replace(".", ",") for t, (a, b) in zip(TEXTS, CHANCES, strict=True)
    ),
    "other columns": "id,text,label,NEG,POS\n"
    + "".join(f'{n},"{TEXTS[n]}",{LABELS[n]},{a},{b}\n' for n, (a, b) in enumerate(CHANCES)),
    "jsonl": "".join(
        json.dumps({"text": t, "probabilities": {"NEG": a, "POS": b}}) + "\n"
        for t, (a, b) in zip(TEXTS, CHANCES, strict=True)
    ),
}


def test_a_student_learns_from_a_model_and_never_sees_held_out_texts():
    student, seen = quick_model(), {}
    fit = student.fit
    student.fit = lambda x, y, **options: (seen.update(options, x=x), fit(x, y, **options))
    student.distill(TEXTS, fitted(), exclude=["A  GOOD film"], verbose=0)
    assert student.classify(TEXTS) == LABELS
    assert len(seen["x"]) > 1.5 * len(TEXTS)
    assert {"a good film", *seen["validation_data"][0]}.isdisjoint(seen["x"])


@pytest.mark.parametrize("kind", FILES)
def test_a_file_gives_its_probabilities(tmp_path, kind):
    (tmp_path / "teacher").write_text(FILES[kind], "utf-8-sig")
    teacher = open_teacher(tmp_path / "teacher", False, load_model)
    assert teacher.labels == ["NEG", "POS"]
    assert teacher.predict(TEXTS) == pytest.approx(np.array(CHANCES))


def test_the_student_takes_the_users_spelling_and_the_teachers_confidence(tmp_path):
    (tmp_path / "teacher").write_text(FILES["csv"])
    student = quick_model(labels=["pos", "neg"], min_steps=100)
    student.distill(None, tmp_path / "teacher", verbose=0)
    assert student.labels == ["pos", "neg"]
    assert student.predict(["a bad film"], verbose=0)[0] == pytest.approx([0.1, 0.9], abs=0.06)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (FILES["csv"], {"augment": 2}, "cannot label augmented"),
        (FILES["csv"], {"labelled": (TEXTS[:2], ["x", "y"])}, "teacher_labels"),
        ("text,a,b\nother,0.5,0.5\n", {}, "no row for 160 texts"),
        ("a,b\n0.5,0.5\n", {}, "has 1 rows"),
        ("a,b\n0.5,0.5\n3,1\n", {}, "row 2 is not probabilities"),
        ("text,label\na,pos\n", {}, "a column of probabilities for each label"),
        ("text,a,b\nx,0.5,0.5\ny,oops,0.5\n", {}, "row 2 has 'oops' under 'a'"),
        ("sentence,a,b\nx,0.5,0.5\n", {}, "must have a 'text' column"),
    ],
    ids=range(8),
)
def test_a_teacher_that_does_not_fit_names_the_cause(tmp_path, content, options, message):
    (tmp_path / "teacher").write_text(content)
    with pytest.raises(InputError, match=message):
        quick_model().distill(TEXTS, tmp_path / "teacher", **options)


def test_variants_are_new_seeded_and_made_of_the_texts_own_words():
    texts = ["a warm and funny film", "这家店很好", ""]
    made = augmented(texts, 20, seed=0)
    assert made == augmented(texts, 20, seed=0) != augmented(texts, 20, seed=1)
    assert len(set(made) - set(texts)) == len(made) > 15
    assert set("".join(made)) <= set("".join(texts))
