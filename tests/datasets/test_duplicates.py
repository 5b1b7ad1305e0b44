import itertools
import json
import random
import string
import uuid

import numpy as np
import pytest

from mvcnn_cli.main import main
from mvcnn_runtime.spool import TextSpool
from mvcnn_runtime.wording import text_key
from mvcnn_tf.datasets import duplicates
from mvcnn_tf.datasets.duplicates import duplicate_keys
from tests.toy import AWKWARD, TEXTS

SHORT = "my parcel never came"
LONG = (
    "The kettle that we bought last spring has started leaking around its base, and yesterday "
    "morning the switch stayed down until all the water had boiled away, so please replace it."
)
CHINESE = (
    "我们去年春天买的水壶底部开始漏水，昨天早上开关一直没有跳起来，"
    "直到水全部烧干为止，所以请你们尽快给我们换一个新的。"
)
FOOTER = (
    "This message and its attachments are confidential and meant for the named recipient alone. "
    "If it reached you by mistake, tell the sender at Acme Limited and delete every copy of it."
)


def made_up(count, words, seed=0):
    choose = random.Random(seed).choices
    return [
        " ".join("".join(choose(string.ascii_lowercase, k=6)) for _ in range(words))
        for _ in range(count)
    ]


def clusters(texts):
    return len(set(duplicate_keys(texts).tolist()))


@pytest.mark.parametrize(
    "frames",
    [
        ["{} [Ticket #12345]", "{} [Ticket #7]", "[Ticket #AB-X] {}", "{} (ref 9KQ2)"],
        ["Ticket #12345: {}", "Case 881: {}", "{} #4411", "{} INC0012345", "{} OPS-1234"],
        ["{} a3f9c2e", f"{{}} {uuid.UUID(int=7**45)}", "{} 5550199"],
        ["{} 2024-03-01T10:15:00Z", "1/3/24 9:15 pm {}", "{} March 3rd, 2024", "{} 3 Sept"],
        ["{} https://t.co/aB?x=y", "{} www.example.com", "@ann_b {}", "{} ann.b@example.com"],
        ["{}!!!", "“{}…”", "RT @ann: {}", "Re: Fwd: RE: {}", "Hi Ann, {}", "Dear Mr. Li,\n{}"],
        ["{}\n\nSent from my iPhone", "{}. Thanks, Ann", "{}\nKind regards,\nBo Li\nAcme Ltd"],
        ["{} - Ann", "{}\n--\nAnn, Acme", "{}. Posted with Chirp"],
    ],
)
@pytest.mark.parametrize("text", [SHORT, LONG, "посылка так и не пришла ко мне"])
def test_what_commonly_differs_between_copies_is_ignored(text, frames):
    for frame in frames:
        assert clusters([text, frame.format(text)]) == 1, frame


@pytest.mark.parametrize(
    "copies",
    [
        ["包裹没有到[Ticket #12345]", "包裹没有到。", "包裹没有到12345", "包裹没有到2024年3月1日"],
        ["where is order 123", "Where is order #98765?", "where is order AB-1234"],
        [LONG, LONG.replace("switch", "swich"), LONG.replace("last ", ""), f"Bo here. {LONG}"],
        [CHINESE, CHINESE.replace("早上", "早晨")],
        [f"{LONG} Ann from accounts", f"{LONG} with love and a wet floor"],
        [" ".join(made_up(1, 70_000)) + end for end in ("", " and so on")],
    ],
)
def test_copies_get_the_smallest_of_their_keys(copies):
    assert set(duplicate_keys(copies).tolist()) == {min(map(text_key, copies))}


@pytest.mark.parametrize(
    "texts",
    [
        ["turn on the lights", "turn off the lights"],
        ["this is good", "this is not good", "this is good, not"],
        ["1 star", "5 stars", "5 star", "rate it 1", "rate it 5", "2-star", "4-star"],
        ["error 404", "error 500", "error 50001", "error 50002", "order 1 pizza", "order 5 pizza"],
        ["an update (issue solved)", "an update (issue remains)", "No: go on", "go on"],
        ["where is my order 12345", "where is my invoice 12345"],
        ["a question with regards to refunds", "a question with regards to cards"],
        ["it was sent from my savings account", "it was sent from my credit card"],
        ["that is all fine thanks, cancel it", "that is all fine thanks, renew it"],
        ["I bought this phone last week. Love it.", "I bought this phone last week. Hate it."],
        ["fly me to Paris", "fly me to Rome", "back at work :)", "back at work :(", "👍", "👎"],
        ["请把客厅和卧室里面所有的灯都打开好吗", "请把客厅和卧室里面所有的灯都关掉好吗"],
        ["यह दिन है", "यह दान है", "เปิดไฟ", "ปิดไฟ"],
        ["12345", "67890", "https://a.example", "https://b.example", "?", "!", "\ud83d"],
        TEXTS,
        AWKWARD,
        [],
    ],
)
def test_texts_that_say_different_things_keep_their_own_keys(texts):
    keys = duplicate_keys(texts)
    assert keys.dtype == np.uint64
    assert keys.tolist() == [text_key(text) for text in texts]


@pytest.mark.parametrize("frame", [f"{{}}\n\n{FOOTER}", f"{FOOTER}\n{{}}", f"{LONG} {{}} {FOOTER}"])
def test_boilerplate_does_not_join_different_messages(frame):
    messages = ["", *TEXTS, *made_up(100, 8)]
    assert clusters(map(frame.format, messages)) == len(messages)


def test_copies_are_found_under_boilerplate():
    messages = [*made_up(50, 8), LONG, LONG.replace("switch", "swich")]
    assert clusters(f"{message} {FOOTER}" for message in messages) == 51


def test_texts_made_of_stock_sentences_do_not_chain():
    stock = made_up(30, 8)
    texts = [". ".join(three) for three in itertools.combinations(stock, 3)][::20]
    assert np.unique(duplicate_keys(texts), return_counts=True)[1].max() < 10


def test_keys_depend_on_neither_order_nor_container():
    texts = [copy for text in made_up(100, 24) for copy in (text, text.upper(), "x" + text)]
    keys = duplicate_keys(texts)
    order = np.random.default_rng(0).permutation(len(texts))
    assert len(set(keys.tolist())) == 100
    assert (duplicate_keys(texts[row] for row in order) == keys[order]).all()
    assert (duplicate_keys(TextSpool(texts)) == keys).all()


def test_a_tenth_of_the_clusters_is_held_out():
    texts = [f"{text} [Ticket #{n}]" for text in made_up(4000, 3) for n in range(2)]
    keys = np.unique(duplicate_keys(texts))
    assert len(keys) == 4000
    assert 0.085 < (keys % 10 == 0).mean() < 0.115


@pytest.mark.parametrize("copies", [200, 2000])
def test_copies_of_a_template_are_one_cluster_for_linear_work(monkeypatch, copies):
    pairs, neighbours = [], duplicates._neighbours  # noqa: SLF001

    def counted(values):
        found = neighbours(values)
        pairs.append(found.shape[1])
        return found

    monkeypatch.setattr(duplicates, "_neighbours", counted)
    names = map(str.title, made_up(copies, 2))
    assert clusters(f"For {name} about {n + 10_000}: {LONG}" for n, name in enumerate(names)) == 1
    assert copies - 1 <= sum(pairs) <= 4 * copies


def test_inspect_counts_near_duplicates_apart_from_repeats(capsys, tmp_path):
    texts = [SHORT, SHORT.upper(), f"{SHORT} [Ticket #1]", f"{SHORT} [Ticket #2]", "it is broken"]
    (tmp_path / "data.csv").write_text("text,label\n" + "".join(f"{x},a\n" for x in texts))
    assert main(["inspect", str(tmp_path / "data.csv"), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["repeated_texts"], report["near_duplicates"]) == (1, 2)
    assert main(["inspect", str(tmp_path / "data.csv")]) == 0
    assert "near-duplicates 2" in " ".join(capsys.readouterr().out.split())
