"""The C tokenizer against the graph, under the address and undefined-behaviour sanitizers."""

import random
import struct
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
import tensorflow as tf

import mvcnn_runtime
from mvcnn_tf.text import Tokenizer
from mvcnn_tf.text.kernel_tables import kernel_tables
from tests.text.odd_texts import odd_texts

KERNEL = Path(mvcnn_runtime.__file__).with_name("kernel")
FLAGS = ["-std=c11", "-O1", "-g", "-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror"]
FLAGS += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
every_version = pytest.mark.parametrize("version", [1, 2, 3])


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    sources = [Path(__file__).with_name("tokenizer_driver.c"), *KERNEL.glob("tokenizer*.c")]
    subprocess.run(["cc", *FLAGS, "-I", KERNEL, *sources, "-o", folder / "driver"], check=True)

    def lines(tables, mode, inputs):
        tables.tofile(folder / "tables")
        given = b"".join(struct.pack("<I", len(item)) + item for item in inputs)
        command = [folder / "driver", folder / "tables", str(mode)]
        done = subprocess.run(command, input=given, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.split(b"\n")[:-1]

    return lines


def assert_as_in_the_graph(drive, texts, version, max_tokens=512):
    texts = [text.encode() if isinstance(text, str) else text for text in texts]
    tokenizer = Tokenizer(max_tokens, version)
    tokens = tf.strings.reduce_join(tokenizer(tf.constant(texts)), 1, separator=" ")
    _, are_cut = tokenizer.distinct_and_cut(tf.constant(texts))
    expected = (tokens + tf.where(are_cut, "\tcut", "")).numpy()
    found = drive(kernel_tables(version), max_tokens, texts)
    for text, from_c, from_graph in zip(texts, found, expected, strict=True):
        assert from_c == from_graph, ascii(text.decode(errors="backslashreplace"))


@pytest.mark.parametrize("version", [1, 3])  # Version 2 has the characters of version 3.
def test_every_character(drive, version):
    codes = [*range(0xD800), *range(0xE000, 0x20000), *range(0x2F800, 0x2FA20)]
    codes += [*range(0xE0000, 0xE0200), *range(0x20000, sys.maxunicode + 1, 97), sys.maxunicode]
    texts = ["x".join(map(chr, codes[at : at + 64])) for at in range(0, len(codes), 64)]
    assert_as_in_the_graph(
        drive, [*texts, *(unicodedata.normalize("NFD", x) for x in texts)], version
    )


@every_version
@pytest.mark.parametrize("max_tokens", [1, 3, 512])
def test_odd_texts(drive, version, max_tokens):
    assert_as_in_the_graph(drive, odd_texts(4000, max_tokens, longest=40), version, max_tokens)


@every_version
def test_the_shortcut_for_plain_words(drive, version):
    words = ["", "Word", "a1", "Gonna", "cannot", "xwanna", "aaa", "1000", "www", "x" * 29 + "yz"]
    texts = [
        f"{word}{chr(code)}{rest}"
        for word in words
        for code in range(129)
        for rest in ("", " b", "b")
    ]
    texts += [" " * count + "ab, cde\u0301" for count in range(20, 70)]
    for max_tokens in (1, 2, 9):
        assert_as_in_the_graph(drive, texts, version, max_tokens)


@every_version
def test_broken_bytes(drive, version):
    chance = random.Random(0)
    edges = b"ab \x00\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xcc\xdf\xe0\xe1\xed\xef\xf0\xf4\xf5\xff"
    texts = [bytes(chance.choices(edges, k=chance.randrange(90))) for _ in range(3000)]
    for max_tokens in (2, 512):
        assert_as_in_the_graph(drive, texts, version, max_tokens)


@every_version
def test_long_texts_and_those_that_grow_most(drive, version):
    pieces = [
        "@a ",
        "@a.",
        "…",
        "\U0001d160",
        "ﷲ",
        "ΐ",
        "Ⱥ",
        "\u0301\u0323",
        "Σ'",
        "&amp;",
        "www.",
        "\xad",
    ]
    texts = [piece * count for piece in pieces for count in (1, 2, 9, 30_000)]
    assert_as_in_the_graph(drive, texts, version)
    assert_as_in_the_graph(drive, ["@a", "…" * 999], version, 100_000)


@every_version
def test_altered_tables_are_refused_or_do_no_harm(drive, version):
    tables, chance = kernel_tables(version), random.Random(version)
    text = " ".join(odd_texts(40, seed=0)).encode()
    # The header, the rows of ASCII, and then anywhere.
    places = [
        *range(6),
        *chance.choices(range(300), k=150),
        *chance.sample(range(len(tables)), 350),
    ]
    inputs = [struct.pack("<III", 512, at, 1 << chance.randrange(32)) + text for at in places]
    refusals = drive(tables, "altered", inputs)
    assert all(refusals[:6]) and b"" in refusals
    assert b"the tokenizer's characters are damaged" in refusals
    assert b"the tokenizer's spellings are damaged" in refusals
    for size in (0, 5, 6, len(tables) - 1):
        assert drive(tables[:size], 512, [b"a"])[0].startswith(b"the tokenizer's tables are")
