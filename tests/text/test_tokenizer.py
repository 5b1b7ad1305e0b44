import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mvcnn_runtime.tokenizer import is_cut, token_spans, tokenize
from mvcnn_tf.text import Tokenizer


def tokens(text, **options):
    return Tokenizer(**options).tokenize([text])[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("ÉCOLE Straße ΩΜΕΓΑ", "école strasse ωμεγα"),
        ("a\u00a0b\u2003c\u2028d\x85e\tf\x00g", "a b c d e f g"),
        ("Wait... what?!", "wait . . . what ? !"),
        ("I'm sure they'd've won't", "i 'm sure they 'd 've wo n't"),
        ("good🙂👍🏽 🇩🇪🇫🇷", "good 🙂 👍🏽 🇩🇪 🇫🇷"),
        ("这部电影 すごい ok", "这 部 电 影 す ご い ok"),
        ("R&amp;B &lt;3 &quot;x&quot; &amp;amp; caf&#233;", 'r & b < 3 " x " & café'),
        ("@Bob_1 see https://t.co/x?a=1, www.a.com", "user see url , url"),
        ("bob@mail.com", "bob @ mail . com"),
        ("coooooool 1000", "cool 1000"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
    ],
)
def test_rules(text, expected):
    assert tokens(text) == expected.split()


@pytest.mark.parametrize(
    ("typed", "other_spelling"),
    [
        ("I don't, can't, cannot", "I do n't , ca n't , can not"),
        ("It’s “great” (really)", "It 's `` great '' -LRB- really -RRB-"),
        ("‘odd’ — and/or…", "` odd ' -- and\\/or ..."),
        ("the kids' film", "the kids ' film"),
        ("@bob look http://bit.ly/a", "USER look URL"),
        ("café", "cafe\u0301"),
        ("ok!", "\ufeffＯＫ！"),
    ],
)
def test_spellings_agree(typed, other_spelling):
    assert tokens(typed) == tokens(other_spelling)


def test_broken_text_is_not_an_error():
    assert tokens("a\ud800b") == ["a", "b"]
    assert Tokenizer()(tf.constant([b"a\xff\xfeb"])).to_list() == [[b"a", b"b"]]
    assert Tokenizer().tokenize([]) == []


def test_a_long_text_keeps_its_start_and_its_end():
    assert tokens("a b c d e", max_tokens=3) == ["a", "b", "e"]
    assert tokens("a b c d e", max_tokens=1) == ["a"]
    assert len(tokens("word " * 8192)) == 8192
    text = "first " + "word " * 2_000_000 + "last"
    assert tokens(text) == tokenize(text, 8192) == ["first", *["word"] * 8190, "last"]
    assert [text[x.start : x.end] for x in token_spans(text, 2)] == ["first", "last"]


@pytest.mark.parametrize("version", [1, 2])
def test_earlier_versions_keep_only_the_start(version):
    assert tokens("a b c d", max_tokens=3, version=version) == ["a", "b", "c"]
    assert tokens("word " * 2_000_000 + "last", version=version) == ["word"] * 512


def test_a_limit_beyond_any_text_cuts_nothing():
    assert tokens("a b c", max_tokens=10**12) == ["a", "b", "c"]


PIECES = [*"abN '’\"-.@&;#/(🙂好İ\u0301\n", "n't", "&amp;", "-LRB-", "http://", "ooo", "cannot"]
PIECES += ["\x00", "\t", " ", "`", "Σ", "'S"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example("cannotİ")
def test_the_rules_give_the_same_tokens_without_tensorflow(text):
    assert tokenize(text, 512) == [token.text for token in token_spans(text, 512)] == tokens(text)


@settings(max_examples=200)
@given(st.text(st.characters(max_codepoint=0x3100), max_size=80), st.integers(1, 3))
@example("好" * 21 + "a", 1)
@example("x" + "é" * 70 + " y", 2)
def test_both_tokenizers_cut_any_text_at_the_same_place(text, max_tokens):
    for version in (2, 3):
        expected = tokens(text, max_tokens=max_tokens, version=version)
        assert tokenize(text, max_tokens, version) == expected
        _, are_cut = Tokenizer(max_tokens, version).distinct_and_cut(tf.constant([text]))
        assert are_cut.numpy().tolist() == [is_cut(text, max_tokens, version)]


def test_the_shortcut_agrees_with_the_rules_on_every_ascii_character_and_special_word():
    texts = [*map(chr, range(128)), "gonna", "Wanna", "zzz", "aaah", "1111", "N'T", "'ll", "'x"]
    expected = [[token.text for token in token_spans(text, 512)] for text in texts]
    assert Tokenizer().tokenize(texts) == expected


def test_tokens_trace_back_to_the_original_characters():
    text = "Don’t  @Bob &amp; Sooooo"
    spans = [text[token.start : token.end] for token in token_spans(text, 512)]
    assert spans == ["Do", "n’t", "@Bob", "&amp;", "Sooooo"]
