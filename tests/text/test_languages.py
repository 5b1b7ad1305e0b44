"""What tokenizer 2 does for other languages, and that tokenizer 1 stays as it was."""

import random
import string
import sys
import unicodedata

import pytest
import tensorflow as tf

from mvcnn_runtime.normalization import normalized
from mvcnn_runtime.tokenizer import token_spans, tokenize
from mvcnn_tf.text import Tokenizer, normalization
from tests.text.odd_texts import odd_texts

CHARACTERS = [chr(code) for code in range(32, sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]


def tokens(text, max_tokens=512, version=2):
    """As the graph and Python agree on them."""
    (found,) = Tokenizer(max_tokens, version).tokenize([text])
    assert tokenize(text, max_tokens, version) == found
    return found


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ("영화 좋다", [unicodedata.normalize("NFD", "영화 좋다")]),
        ("أحمد آمن", ["ا\u0654حمد ا\u0653من", "ﺃﺣﻤﺪ ﺁﻣﻦ", "أحـــمد آمن"]),
        ("क\u093cलम কো", ["\u0958लम ক\u09c7\u09be"]),
        ("việt", ["vie\u0323\u0302t", "vie\u0302\u0323t", "VIÊ\u0323T"]),
        ("ガ イ ド パ ー", ["ｶﾞｲﾄﾞﾊﾟｰ", "カ\u3099イト\u3099ハ\u309aー"]),
        ("ש\u05bc\u05c1", ["\ufb2c", "ש\u05c1\u05bc"]),
        ("kirmizi istanbul", ["KIRMIZI İSTANBUL", "kırmızı I\u0307stanbul"]),
        ("οδοσ μαιοσ τωι", ["ΟΔΟΣ ΜΑΪΟΣ ΤΩΙ", "οδός Μάιος τῷ", "ὁδο\u0301ς μάϊος τω\u0345\u0342"]),
        ("strasse", ["Straße", "STRASSE", "STRAẞE", "stra&szlig;e"]),
        ("bold 人", ["𝐁𝐨𝐥𝐝 ⼈"]),
        ("น้ำ แม ว", ["น้ำแมว", "นํ้าเเมว"]),
        ("ส นุ ก มา ก ก 555", ["สนุกมากกกกก555"]),
        ("ສະ ບາ ຍ ດີ", ["ສະບາຍດີ"]),
        ("ខ្ញុំ ស្រ ឡា ញ់", ["ខ្ញុំស្រឡាញ់"]),
        ("မြ န် မာ စာ", ["မြန်မာစာ"]),
        ("ᦟ ᦲ ᥖ ᥭ ꪀ ꪒꪾ ㄅ ㄆ", ["ᦟᦲᥖᥭꪀꪒꪾㄅㄆ"]),
        ("葛 城", ["葛\U000e0100城", "葛\ufe00城"]),
        ("བོད སྐད །", ["བོད་སྐད།"]),
    ],
)
def test_ways_to_write_a_text_give_the_same_tokens(expected, spellings):
    for text in [expected, *spellings]:
        assert tokens(text) == expected.split()


def test_words_that_differ_stay_apart():
    words = ["schon", "schön", "ma", "má", "mạ", "мой", "мои", "カ", "ガ", "x2", "x²", "امن", "آمن"]
    assert tokens(" ".join(words)) == words


def test_every_character_has_the_tokens_of_its_parts_and_of_its_capital():
    for character in CHARACTERS[:0x30000]:
        if (parts := unicodedata.normalize("NFD", character)) != character:
            assert normalized(parts) == normalized(character), ascii(character)
        if character.upper() != character.lower() and character != "\N{MICRO SIGN}":
            assert tokenize(character.upper(), 9) == tokenize(character.lower(), 9), ascii(
                character
            )


def test_the_graph_normalizes_every_character_as_python_does():
    texts = ["".join(CHARACTERS[at : at + 999]) for at in range(0, len(CHARACTERS), 999)]
    texts += [unicodedata.normalize("NFD", text) for text in texts[:200]]
    found = normalization.normalized(tf.constant(texts)).numpy()
    assert [text.decode() for text in found] == [normalized(text) for text in texts]


@pytest.mark.parametrize("max_tokens", [1, 512])
def test_composed_and_decomposed_texts_agree_wherever_they_are_cut(max_tokens):
    texts = [*odd_texts(2000, seed=1), "한국어" * 9, "대한민국대한민국 " * 600]
    expected = Tokenizer(max_tokens, 2).tokenize(texts)
    for form in ("NFC", "NFD"):
        others = [unicodedata.normalize(form, text) for text in texts]
        assert Tokenizer(max_tokens, 2).tokenize(others) == expected


@pytest.mark.parametrize(("version", "max_tokens"), [(1, 512), (2, 512), (2, 1), (3, 2)])
def test_the_graph_and_python_agree_on_odd_texts(version, max_tokens):
    texts = odd_texts(1500, seed=2)
    for text, found in zip(texts, Tokenizer(max_tokens, version).tokenize(texts), strict=True):
        spans = token_spans(text, max_tokens, version)
        assert tokenize(text, max_tokens, version) == [x.text for x in spans] == found, ascii(text)


@pytest.mark.parametrize("max_tokens", [2, 512])
def test_english_has_the_same_tokens_in_both_versions(max_tokens):
    chance = random.Random(0)
    pieces = [
        *string.printable,
        *"’“”—…é£µ½™🙂",
        "n't",
        "&amp;",
        "&#39;",
        "www.",
        "cannot",
        "x" * 30,
    ]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(40))) for _ in range(3000)]
    assert Tokenizer(max_tokens, 2).tokenize(texts) == Tokenizer(max_tokens, 1).tokenize(texts)


def test_version_1_is_as_it_was():
    words = ["straße", "kırmızı", "οδός", "สนุกมาก", "\u1100\u1161", "ﺃحـمد"]
    assert tokens(" ".join(words), version=1) == words


def test_tokens_trace_back_through_normalization():
    words = ["STRAẞE", unicodedata.normalize("NFD", "영화"), "ｶﾞ", "أحـمد", "vie\u0302\u0323t", "ok"]
    text = " ".join(words)
    assert [text[token.start : token.end] for token in token_spans(text, 512)] == words
