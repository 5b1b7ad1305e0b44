"""A file is read in its own encoding, or refused with the flag to pass."""

import pytest

from mvcnn_tf import InputError
from mvcnn_tf.datasets.corpus import Corpus
from tests.datasets.saving import delimited, examples

SENTENCES = {
    "cp1253": ["Η παραγγελία μου δεν έχει φτάσει ακόμα", "Θέλω να αλλάξω τον κωδικό μου"],
    "cp1254": ["Siparişim hâlâ gelmedi, yardım eder misiniz", "Şifremi değiştirmek istiyorum"],
    "cp1255": ["ההזמנה שלי עדיין לא הגיעה", "אני רוצה לשנות את הסיסמה שלי"],
    "cp1256": ["لم يصل طلبي حتى الآن", "أريد تغيير كلمة المرور الخاصة بي"],
    "cp949": ["주문한 물건이 아직 도착하지 않았습니다", "비밀번호를 바꾸고 싶어요"],
    "cp874": ["สินค้าที่สั่งยังมาไม่ถึง", "ฉันต้องการเปลี่ยนรหัสผ่าน"],
    "big5": ["我訂的東西到現在還沒有送到", "我想要更改我的密碼"],
    "cp1252": ["Meine Bestellung ist leider noch nicht da", "Ich möchte mein Passwort ändern"],
}
ENGLISH = [(f"my order number {n} has not come yet", "ab"[n % 2]) for n in range(7000)]


def rows_in(encoding, count=6):
    return [(f"{SENTENCES[encoding][n % 2]} {n}", "ab"[n % 2]) for n in range(count)]


@pytest.mark.parametrize("encoding", SENTENCES)
def test_a_short_file_in_a_code_page(load, encoding):
    rows = rows_in(encoding)
    assert examples(load(delimited(rows).encode(encoding)).train) == rows


@pytest.mark.parametrize("encoding", ["cp1253", "cp1254", "cp949"])
def test_a_code_page_that_shows_only_late_in_the_file(load, encoding):
    rows = ENGLISH + rows_in(encoding, 40)
    assert examples(load(delimited(rows).encode(encoding)).train) == rows


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "rows", [ENGLISH[:100], ENGLISH[:99] + rows_in("cp949"), rows_in("cp1253")]
)
def test_utf16_without_a_byte_order_mark(load, encoding, rows):
    assert examples(load(delimited(rows).encode(encoding)).train) == rows


@pytest.mark.parametrize("language", ["cp1252", "cp1253", "cp949"])
@pytest.mark.parametrize("count", [20, 7000])
def test_utf8_with_a_stray_byte_is_refused(load, language, count):
    content = delimited(rows_in(language, count)).encode() + b"it\x92s late,a\n"
    with pytest.raises(InputError, match="--encoding"):
        load(content)


def test_a_stray_byte_past_the_sample_is_shown(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_bytes(("é " * 1000 + "\n").encode() * 3000 + b"it\x92s late\n")
    with pytest.raises(InputError, match=r"byte 0x92 in .*it\\x92s late.*--encoding"):
        list(Corpus(path).blocks())


def test_ascii_with_control_characters_is_no_code_page(load, caplog):
    rows = [("\x1b[32mgreen\x1b[0m text", "a"), *ENGLISH[:20]]
    assert examples(load(delimited(rows)).train) == rows
    assert "--encoding" not in caplog.text


def test_too_little_to_tell_the_code_page_is_refused(load):
    content = b"text,label\ncaf\xe9,a\n"
    with pytest.raises(InputError, match=r"in doubt\. Pass --encoding"):
        load(content)
    assert examples(load(content, encoding="cp1252").train) == [("café", "a")]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *((encoding, texts[0]) for encoding, texts in SENTENCES.items()),
        ("cp1250", "Moja paczka jeszcze nie dotarła, proszę o zwrot"),
        ("cp1254", "Tom bir şey yemek istemediğini söyledi"),
        ("cp1257", "Atsiprašau, ar aš tave pažadinau"),
        ("cp1251", "Йде дощ"),
        ("cp1252", "Il tavolo è verde"),
    ],
)
def test_one_foreign_line_is_read_rightly_or_refused(load, encoding, text):
    rows = [*ENGLISH[:60], (text, "a")]
    try:
        assert examples(load(delimited(rows).encode(encoding)).train) == rows
    except InputError as error:
        assert "--encoding" in str(error)
