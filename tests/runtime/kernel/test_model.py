"""What a loaded model takes and gives, and how it behaves in a process."""

import copy
import json
import multiprocessing
import os
import pickle
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mvcnn_runtime
from mvcnn_runtime import InputError, Model, model_file
from mvcnn_runtime.kernel.engine import Engine
from mvcnn_runtime.kernel_errors import NoKernel
from mvcnn_runtime.planning import plan
from mvcnn_runtime.texts import Lines
from tests.runtime.kernel import networks
from tests.runtime.kernel.networks import FIXTURE

TEXTS = networks.texts([*range(30)] * 20)


@pytest.fixture(scope="module")
def model():
    return Model(networks.plus().contents, threads=3)


def new_words(batch, count=2000):
    return [f"a film {batch}x{n} good {n}y{batch} , film" for n in range(count)]


@pytest.mark.parametrize("version", range(1, model_file.FORMAT_VERSION + 1))
def test_a_file_of_each_format_answers_as_it_did(version):
    folder = FIXTURE.with_name(f"runtime-{version}")
    stored = json.loads((folder / "answers.json").read_text("utf-8"))
    model = mvcnn_runtime.load(folder)
    assert_allclose(model.predict(stored["texts"]), stored["probabilities"], atol=1e-5)
    assert model.classify(stored["texts"]) == stored["labels"]


def test_a_stored_file_that_was_pruned_and_packed_answers_as_it_did():
    folder = FIXTURE.with_name("packed-2")
    stored = json.loads((folder / "answers.json").read_text("utf-8"))
    answers = mvcnn_runtime.load(folder).predict(stored["texts"])
    assert_allclose(answers, stored["probabilities"], atol=5e-3)  # Processors round differently.


def test_texts_come_in_any_container(model):
    texts = ["a good film", "", "é 好"]
    expected = model.predict(texts)
    column = np.array(texts, object)[:, None]
    for given in (tuple(texts), iter(texts), np.array(texts), column, [x.encode() for x in texts]):
        assert_array_equal(model.predict(given), expected)
    assert (model.predict([]).shape, model.classify([]), model.rank([])) == ((0, 3), [], [])


@pytest.mark.parametrize("lines", [[""], ["a good film", "", "é\0好 \ud800"], ["a", "good"] * 4100])
def test_lines_that_were_never_split_are_answered_as_their_list_is(model, lines):
    assert_array_equal(model.predict(Lines("\n".join(lines))), model.predict(lines))


def test_what_has_no_encoding_parts_words_as_a_space_does(model):
    broken = model.predict(["a\0film", "\0", "a\ud800film", b"a\xfffilm", "good"])
    assert_array_equal(broken, model.predict(["a film", "", "a film", "a film", "good"]))
    assert_array_equal(model.predict(["a\0film"]), broken[:1])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("a film", "got one str"),
        (None, "got one NoneType"),
        (np.array("a film"), "got one str"),
        (["a", None], "Text 1 is None"),
        (["a"] * 9000 + [7], "Text 9000 is 7"),
        ([["a", "film"]], "Text 0 is"),
    ],
)
def test_other_things_are_refused(model, given, message):
    with pytest.raises(InputError, match=message):
        model.predict(given)


def test_thresholds_and_ranks(model):
    probabilities = model.predict(TEXTS)
    cut = float(np.median(probabilities.max(1)))
    sure = [row.argmax() if row.max() >= cut else None for row in probabilities]
    assert model.classify(TEXTS, threshold=cut) == sure
    order = np.argsort(-probabilities[5])[:2]
    assert model.rank(TEXTS[5:6], k=2) == [[(at, probabilities[5, at]) for at in order]]


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_bad_number_of_threads_is_refused(threads):
    with pytest.raises(InputError, match="threads must be"):
        mvcnn_runtime.load(FIXTURE, threads)


def test_any_number_of_threads_gives_the_same_bits(model):
    texts = TEXTS * 15  # more than one call of the kernel takes
    expected = np.tile(model.predict(TEXTS), (15, 1))
    for threads in (1, 2, 10**30):
        assert_array_equal(Model(networks.plus().contents, threads).predict(texts), expected)


@pytest.mark.parametrize("cache_bytes", [0, 20_000])
def test_threads_share_a_cache_that_keeps_filling_and_emptying(model, cache_bytes):
    engine = Engine(plan(networks.plus().contents), cache_bytes)
    batches = [new_words(batch % 4, 500) for batch in range(16)]
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda x: engine.answer("\0".join(x).encode(), len(x), 2), batches)
        for texts, answer in zip(batches, answers, strict=True):
            assert_array_equal(answer, model.predict(texts))


def test_a_pickle_and_a_loaded_model_outlive_the_file(tmp_path):
    file = Path(shutil.copy(FIXTURE / "model.safetensors", tmp_path))
    model = mvcnn_runtime.load(file, threads=3)
    model.threshold = 0.125
    file.write_bytes(b"")
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), model):
        assert_array_equal(twin.predict(TEXTS), mvcnn_runtime.load(FIXTURE).predict(TEXTS))
        assert (twin.threshold, twin.threads) == (0.125, 3)


@pytest.mark.unsanitized
def test_a_child_that_is_forked_during_a_call_answers():
    """The address sanitizer's allocator can leave one of its own locks held in such a child."""
    script = f"from {__name__} import fork_during_calls; fork_during_calls()"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120, cwd=FIXTURE.parents[2])


def fork_during_calls():
    """In a process of its own, since this one may hold TensorFlow's threads."""
    model, done = Model(networks.plus().contents, threads=2), threading.Event()
    expected = model.predict(TEXTS)

    def keep_busy():
        while not done.is_set():
            model.predict(TEXTS)

    threading.Thread(target=keep_busy, daemon=True).start()
    for _ in range(5):
        child = multiprocessing.get_context("fork").Process(
            target=lambda: assert_array_equal(model.predict(TEXTS), expected)
        )
        child.start()
        child.join()
        assert child.exitcode == 0
    done.set()


@pytest.mark.unsanitized
def test_memory_stops_growing_however_many_words_come(model):
    def megabytes_after(batches):
        for batch in batches:
            model.classify(new_words(batch))
            mvcnn_runtime.load(FIXTURE).predict(TEXTS[:50])
        return int(re.findall(r"\d+", Path("/proc/self/statm").read_text())[1]) * page / 1e6

    page = os.sysconf("SC_PAGE_SIZE")
    before = megabytes_after(range(20))
    assert megabytes_after(range(20, 100)) - before < 5


def test_a_missing_kernel_names_the_compiler(monkeypatch):
    monkeypatch.setitem(sys.modules, "mvcnn_runtime.kernel.compiled", None)
    with pytest.raises(NoKernel, match="C compiler"):
        mvcnn_runtime.load(FIXTURE)


def test_a_folder_whose_keras_file_is_another_is_refused(tmp_path):
    file = shutil.copy(FIXTURE / model_file.FILE_NAME, tmp_path)
    (tmp_path / "model.keras").write_bytes(b"a later model")
    with pytest.raises(InputError, match="has changed since"):
        mvcnn_runtime.load(tmp_path)
    assert mvcnn_runtime.load(file).labels
