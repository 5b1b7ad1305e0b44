"""The shipped word pieces: what they know, and which of them some texts are given."""

import csv
from pathlib import Path

import numpy as np
import pytest

from mvcnn_runtime.tokenizer import tokenize
from mvcnn_tf.channels import piece_table

MEANINGS = ["dog", "money", "rain", "music"]
TRANSLATIONS = {
    "Arabic": "كلب المال المطر موسيقى",
    "Bulgarian": "куче пари дъжд музика",
    "Chinese": "狗 金钱 下雨 音乐",
    "Czech": "pes peníze déšť hudba",
    "Danish": "hund penge regn musik",
    "Dutch": "hond geld regen muziek",
    "Finnish": "koira rahaa sade musiikki",
    "French": "chien argent pluie musique",
    "German": "Hund Geld Regen Musik",
    "Greek": "σκύλος χρήματα βροχή μουσική",
    "Hebrew": "כלב כסף גשם מוזיקה",
    "Hindi": "कुत्ता पैसे बारिश संगीत",
    "Hungarian": "kutya pénz eső zene",
    "Indonesian": "anjing uang hujan musik",
    "Italian": "cane soldi pioggia musica",
    "Japanese": "犬 お金 雨 音楽",
    "Korean": "강아지 돈 비가 음악",
    "Lithuanian": "šuo pinigai lietus muzika",
    "Macedonian": "куче пари дожд музика",
    "Persian": "سگ پول باران موسیقی",
    "Polish": "pies pieniądze deszcz muzyka",
    "Portuguese": "cachorro dinheiro chuva música",
    "Romanian": "câine bani ploaie muzică",
    "Russian": "собака деньги дождь музыка",
    "Spanish": "perro dinero lluvia música",
    "Swedish": "hund pengar regn musik",
    "Thai": "สุนัข เงิน ฝนตก ดนตรี",
    "Turkish": "köpek para yağmur müzik",
    "Ukrainian": "собака гроші дощ музика",
    "Vietnamese": "chó tiền mưa nhạc",
}
with (Path(__file__).parents[2] / "examples" / "tickets.csv").open(encoding="utf-8") as file:
    ENGLISH = [row["text"] for row in csv.DictReader(file)]
GERMAN = ["Mein Paket ist noch nicht angekommen.", "Warum wurde die Karte zweimal belastet?"]
RUSSIAN = ["Моя посылка до сих пор не пришла."]


def tokenized(texts):
    return [tokenize(text, 512) for text in texts]


def test_a_word_is_nearest_to_its_english_meaning_in_each_language():
    words = [*MEANINGS, *" ".join(TRANSLATIONS.values()).split()]
    vectors = piece_table.text_vectors(piece_table.read(piece_table.groups()), tokenized(words))
    nearest = (vectors[4:] @ vectors[:4].T).argmax(1).reshape(-1, 4)
    assert len(TRANSLATIONS) >= 30
    assert not [name for name, x in zip(TRANSLATIONS, nearest, strict=True) if any(x != range(4))]


@pytest.mark.parametrize(
    ("texts", "groups"),
    [
        (ENGLISH, set()),
        ([*ENGLISH, *GERMAN, *RUSSIAN], set()),
        (["", "12 :-)", "🙂"], set()),
        (GERMAN, {"latin"}),
        (ENGLISH + GERMAN * 10 + RUSSIAN * 20, {"latin", "cyrillic"}),
        (["我的 iPhone 还没有到", "パスワードを忘れました"], {"cjk"}),
        (["พัสดุของฉันยังมาไม่ถึง", "소포가 아직 안 왔어요"], {"thai", "hangul"}),
    ],
)
def test_the_groups_follow_from_the_texts(texts, groups):
    assert piece_table.groups_of(tokenized(texts)) == groups


def test_a_table_keeps_its_groups_when_it_is_extended():
    russian = piece_table.extended(np.zeros(0), tokenized(RUSSIAN))
    assert piece_table.extended(russian.keys, tokenized(RUSSIAN + ENGLISH)) is None
    assert piece_table.extended(russian.keys[1:], tokenized(GERMAN)) is None
    both = piece_table.extended(russian.keys, tokenized(["Το δέμα μου δεν έχει φτάσει."]))
    kept = np.isin(both.keys, russian.keys)
    assert not kept.all()
    assert np.array_equal(both.table.values[kept], russian.table.values)
