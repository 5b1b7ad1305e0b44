"""A bad file raises InputError, and never crashes. MVCNN_FUZZ_ROUNDS makes the fuzzing longer."""

import copy
import json
import math
import os
import random

import numpy as np
import pytest
import safetensors.numpy

import mvcnn_runtime
from mvcnn_runtime import InputError, Model, model_file
from tests.runtime.kernel import networks

ROUNDS = int(os.environ.get("MVCNN_FUZZ_ROUNDS", 300))
TEXTS = networks.texts([0, 1, 2, 7, 90])
ODD_VALUES = [None, True, -1, 0, 1, 2, 3, 7, 4096, 2**31, 2**64, 0.5, math.nan, "", "relu", [], {}]
BUILDERS = [networks.plus_pieces, networks.mvcnn, networks.dcnn, networks.bag]


@pytest.fixture
def file(tmp_path):
    model_file.write(networks.plus_pieces().contents, tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def test_a_cut_or_lengthened_file_is_refused(file):
    whole = file.read_bytes()
    for size in (0, 7, 8, 100, len(whole) // 2, len(whole) - 1, len(whole) + 1):
        file.write_bytes((whole + b"\0")[:size])
        with pytest.raises(InputError, match="damaged"):
            mvcnn_runtime.load(file)


def test_an_altered_byte_is_refused_or_changes_nothing(file):
    whole, chance = file.read_bytes(), random.Random(0)
    expected, header_end = mvcnn_runtime.load(file).predict(TEXTS), 8 + whole[0] + 256 * whole[1]
    for _ in range(ROUNDS):
        altered = bytearray(whole)
        at = chance.randrange(chance.choice([header_end, len(whole)]))
        altered[at] ^= chance.choice([1 << chance.randrange(8), chance.randrange(1, 256)])
        file.write_bytes(altered)
        try:
            model = mvcnn_runtime.load(file)
        except InputError:
            continue
        assert at < header_end  # such as a tab for a space
        assert (model.predict(TEXTS) == expected).all()


def test_other_files_are_named_for_what_they_are(file, tmp_path):
    def refusal(metadata):
        safetensors.numpy.save_file({"weights": np.zeros(3)}, file, metadata)
        with pytest.raises(InputError) as caught:
            mvcnn_runtime.load(file)
        return str(caught.value)

    assert "not one of this package's models" in refusal({"format": "pt"})
    assert not model_file.is_model_file(file)
    assert "Upgrade" in refusal({"mvcnn": json.dumps({"format_version": 3, "description": {}})})
    assert "unknown type" in refusal({"mvcnn": '{"format_version": 1, "description": {}}'})
    assert "damaged" in refusal({"mvcnn": "[" * 100_000})
    with pytest.raises(InputError, match="There is no file"):
        mvcnn_runtime.load(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="needs TensorFlow"):
        mvcnn_runtime.load(networks.FIXTURE.with_name("f009bf9") / "kim_cnn.keras")


def alter_a_setting(description, arrays, chance):
    lists = [each for each in description.values() if isinstance(each, list) and each]
    operations = [each for some in lists for each in some if isinstance(each, dict) and each]
    owner = chance.choice([description, *operations])
    kinds = [operation.get("kind") for operation in operations]
    name = chance.choice([*owner, "sums_pairs", "activation"])
    owner[name] = copy.copy(chance.choice(kinds if name == "kind" else ODD_VALUES))


def alter_the_operations(description, arrays, chance):
    """Puts an operation that has no weights in place of another, or after the last."""
    if isinstance(encoder := description["encoder"], list):
        kind = chance.choice(
            ["affine", "flatten", "k_max", "max_and_mean", "sum_channels", "sum_row_pairs"]
        )
        numbers = {name: chance.randint(1, 3) for name in ("k_top", "layer", "total_layers")}
        at = chance.randint(0, len(encoder))
        encoder[at : at + 1] = [{"kind": kind, "activation": "relu", "channels": 1, **numbers}]


def alter_an_array(description, arrays, chance):
    name = chance.choice(list(arrays))
    array = arrays.pop(name).copy()
    shape = list(array.shape) or [1]
    shape[chance.randrange(len(shape))] = chance.choice([0, 1, 2, 5, 17, 40])
    if array.size:
        odd = [math.nan, -math.inf, math.inf, 3e38] if array.dtype == np.float32 else [0, 1, 127]
        array.flat[chance.randrange(array.size)] = chance.choice(odd)
    retyped = np.ones(array.shape, chance.choice([np.uint8, np.int8, np.int16]))
    others = [np.resize(array, shape), array[None], array.T, retyped]
    arrays[name if chance.random() < 0.9 else f"{name}.scales"] = chance.choice([array, *others])


@pytest.mark.parametrize("builder", BUILDERS)
def test_altered_contents_with_a_right_checksum_are_refused_or_run(builder):
    rounding = np.int16 if builder in (networks.mvcnn, networks.dcnn) else np.int8
    originals = [builder(quantized=quantized).contents for quantized in (None, rounding)]
    originals[1].description["byte_products"] = True
    chance, refused = random.Random(0), 0
    for _ in range(ROUNDS):
        original = chance.choice(originals)
        contents = model_file.Contents(copy.deepcopy(original.description), dict(original.arrays))
        for _ in range(chance.randint(1, 2)):
            chance.choice([alter_a_setting, alter_the_operations, alter_an_array])(
                *contents, chance
            )
        try:
            model = Model(contents)
        except InputError:
            refused += 1
            continue
        assert model.predict(TEXTS).shape == (len(TEXTS), len(model.labels))
    assert 0.5 * ROUNDS < refused < 0.95 * ROUNDS
