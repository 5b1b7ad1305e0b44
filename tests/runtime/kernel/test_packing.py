"""Packed arrays come back as they were packed, and damaged ones are refused."""

import copy
import random
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from mvcnn_runtime import InputError, Model
from mvcnn_runtime.model_file import Contents
from mvcnn_runtime.planning import packing
from mvcnn_runtime.planning.packing import Basis, Rounded
from tests.runtime.kernel import networks
from tests.runtime.kernel.test_damaged_files import ODD_VALUES, ROUNDS, TEXTS

TYPES = st.sampled_from(["float32", "int8", "int16", "int32", "uint8", "uint32"])


def unpack(packed):
    settings, data = packed
    return packing.unpacked(Contents({"packed": {"x": settings}}, {"x": data})).arrays


def some_rows(count, width, has_basis=False):
    chance = np.random.default_rng(0)
    rows, rank = np.arange(0, count, 2), width - has_basis
    values = chance.integers(-3, 4, (len(rows), rank), np.int8)
    vectors, (scales, offset) = (
        chance.integers(-9, 9, (rank, width), np.int8),
        np.ones((2, width), "f"),
    )
    basis = Basis(vectors, scales[:rank] / 8, offset) if has_basis else None
    return Rounded(rows, chance.integers(0, 5, len(rows), np.uint8), values, 0.125, basis)


@given(TYPES.flatmap(lambda dtype: arrays(dtype, array_shapes(min_side=0))))
def test_an_exact_array_keeps_every_bit(array):
    back = unpack(packing.pack_exact(array))["x"]
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())


@pytest.mark.parametrize(("dtype", "has_basis"), [("float32", 0), ("float32", 1), ("int8", 0)])
def test_a_rounded_matrix_is_its_values_times_their_steps(dtype, has_basis):
    rounded, expected = some_rows(21, 5, has_basis), np.zeros((21, 5))
    rows = rounded.values * 0.125 * 2 ** (rounded.levels[:, None] / 2)
    expected[::2] = rows @ rounded.basis.vectors / 8 if has_basis else rows
    back = unpack(packing.pack_rounded(rounded, (21, 5), dtype))
    assert_allclose(back["x"] * back.get("x.scales", 1), expected + has_basis, atol=1e-5)


def test_empty_rows_take_no_room_and_come_back():
    table = np.zeros((50_000, 3), np.float32)
    table[[7, 49_999]], table[8] = 1, -0.0
    packed = packing.without_empty_rows(Contents({}, {"x": table, "full": table + 1}))
    assert (len(packed.arrays["x"]), len(packed.arrays["full"])) == (3, 50_000)
    description, back = packing.unpacked(packed)
    assert (description, set(back), back["x"].tobytes()) == ({}, {"x", "full"}, table.tobytes())
    packed.arrays["x.rows"][-1] += 1
    with pytest.raises(InputError, match="outside"):
        packing.unpacked(packed)


def test_a_small_file_cannot_ask_for_much_memory():
    bomb = np.frombuffer(zlib.compress(bytes(10**7)), np.uint8)
    with pytest.raises(InputError, match="does not unpack to its shape"):
        unpack(({"type": "uint8", "shape": [10], "lag": 0}, bomb))
    with pytest.raises(InputError, match="unpacks to more than"):
        unpack(({"type": "float32", "shape": [1 << 20, 1 << 20], "step": 1.0}, bomb))


def packed_network():
    description, plain = networks.plus_pieces().contents
    packed = {
        name: packing.pack_exact(plain[name]) for name in ("pieces.0.keys", "vocabulary.text")
    }
    for name, dtype, has_basis in [
        ("words.0.table", "float32", True),
        ("linear.0.table", "int8", False),
        ("encoder.0.kernel", "float32", False),
    ]:
        shape = plain[name].shape
        packed[name] = packing.pack_rounded(some_rows(*shape, has_basis), shape, dtype)
    packed["spelling.0.table"] = {"type": "float32", "shape": [40, 3]}, plain["spelling.0.table"]
    plain["spelling.0.table.rows"] = np.arange(37, dtype=np.uint32)
    description |= {"byte_products": True, "packed": {n: each[0] for n, each in packed.items()}}
    return Contents(description, plain | {name: each[1] for name, each in packed.items()})


def with_a_stream_altered(data, chance):
    """Its own checksum is made right, so that the change reaches the reader."""
    streams, rest = [], data.tobytes()
    while rest:
        inflater = zlib.decompressobj()
        streams.append(bytearray(inflater.decompress(rest)))
        rest = inflater.unused_data
    stream = chance.choice(streams)
    stream[chance.randrange(len(stream))] = chance.choice([0, 127, 128, 255])
    return np.frombuffer(b"".join(map(zlib.compress, streams)), np.uint8)


def test_altered_packing_is_refused_or_runs():
    original, chance, refused = packed_network(), random.Random(0), 0
    assert_array_equal(np.isfinite(Model(original).predict(TEXTS)), True)
    for _ in range(ROUNDS):
        description, changed = copy.deepcopy(original.description), dict(original.arrays)
        name, settings = chance.choice(list(description["packed"].items()))
        match chance.randrange(4):
            case 0:
                key = chance.choice(["type", "shape", "lag", "step", "rank"])
                settings[key] = chance.choice([*ODD_VALUES, "int8", "uint32", 1e300, [3], [0, 2]])
            case 1:
                settings["shape"][chance.randrange(len(settings["shape"]))] = chance.choice(
                    ODD_VALUES
                )
            case 2 if changed[name].dtype == np.uint8:
                changed[name] = with_a_stream_altered(changed[name], chance)
            case _:
                changed[name] = changed[name][: chance.randrange(len(changed[name]))]
        try:
            model = Model(Contents(description, changed))
        except InputError:
            refused += 1
            continue
        assert model.predict(TEXTS).shape == (len(TEXTS), 3)
    assert 0.5 * ROUNDS < refused < 0.95 * ROUNDS
