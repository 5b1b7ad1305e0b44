"""A text's wording: what is left without ids, addresses, greeting, sign-off and punctuation."""

import hashlib
import re
import unicodedata

LONGEST_SIGNATURE = 80  # characters

_ADDRESS = re.compile(r"(?:https?://|www\.)[!-~]+|(?<![\w.+-])[\w.+-]*@[\w.-]+", re.ASCII)
_CUE = r"(?:ticket|case|order|invoice|issue|ref|reference|id|no|number)"
_MONTH = (
    "(?:january|february|march|april|may|june|july|august|september|october|november|december"
    "|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_ID = re.compile(
    rf"""
    [\[(] (?=[^\])]{{0,40}}\d|\w+[ ]\#)  # [Ticket #12345]
        (?:[^\[\]()\#]{{0,20}}\#|{_CUE}\b) [ \w:.-]{{0,40}} [\])]
    | \#\d\d+\b
    | \b(?=[\w-]{{0,20}}[ :.]{{0,2}}[\d\#])(?:  # The look-ahead passes quickly over plain words.
        ({_CUE}) (?:[ :.]{{1,2}}\d{{3,}}\b | [ ]?\#[\w-]+)  # order 123, of which "order" stays
        | \d{{1,4}}[-/.年]\d\d?[-/.月]\d{{1,4}}(?:日|t[\d:.]+z?)?
        | \d\d?:\d\d(?::\d\d)?(?:[ ]?[ap]m\b)?
        | (?:{_MONTH}\.?[ ]{_DAY}|{_DAY}[ ]{_MONTH})\b(?:,?[ ]\d{{4}})?
        # Five characters or more, with three digits or with digits among letters: AB-123, a3f9c
        | (?<!error[ ])(?<!-)(?=[\w-]{{5}})
            (?=(?:[a-z_-]{{0,20}}\d){{3}}|[\w-]{{0,20}}[a-z]\d\d?[a-z])[\w-]+
    )""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
CAPITALS = "".join(filter(str.isupper, map(chr, range(0x530))))  # Latin, Greek and Cyrillic
_NAME = rf"[{CAPITALS}]\w*\b"
_OPENING = re.compile(
    rf"(?:\W{{0,4}}(?:(?i:rt\b|(?:re|fwd?|aw|wg) ?:|(?!no){_CUE}\W*:)"
    rf"|(?i:hi|hey|hello|dear)(?:(?: {_NAME}\.?){{0,3}}| \w+) ?[,!:]))+"
)
_SIGN_OFF = re.compile("sent from|regards|wishes|sincerely|thank|cheers")  # a quick first look
_SIGNATURE = re.compile(
    r"\s(?:Sent from .*|(?i:sent from my (?:iphone|ipad|android).*)"
    r"|(?i:(?:(?:best|kind|warm) )?regards|best wishes|sincerely|(?:many )?thanks|thank you|cheers)"
    rf"(?:,\s+\w+\b)?(?:\W+{_NAME})*)\W*$"
)
_DIGIT = re.compile(r"[0-9#]")
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def text_key(text: str) -> int:
    """A stable hash, which texts that differ only in case and spacing share."""
    return stable_hash(" ".join(text.casefold().split()))


def wording_key(text: str) -> int:
    """A stable hash, which texts share if they differ only in ids, links, punctuation and such."""
    return stable_hash(" ".join(words)) if (words := plain_words(text)) else text_key(text)


def stable_hash(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "big")


class _Separators(dict[int, str]):
    """A table for `str.translate` that blanks punctuation and sets apart emoji and ideographs."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character in "'’\ufe0f" or category == "Cf":
            self[code] = ""
        elif category[0] in "PZC" or character in "|~<>^`=":
            self[code] = " "
        elif category == "So" or unicodedata.name(character, "").startswith(_UNSPACED):
            self[code] = f" {character} "
        else:
            self[code] = character
        return self[code]


_SEPARATORS = _Separators()


def plain_words(text: str) -> list[str]:
    """The words of a text, without what commonly differs between copies."""
    text = unicodedata.normalize("NFKC", text)
    if "@" in text or "://" in text or "www." in text:
        text = _ADDRESS.sub(" ", text)
    if _DIGIT.search(text):
        text = _ID.sub(lambda found: f" {found[1] or ''} ", text)
    text = text[opening.end() :] if (opening := _OPENING.match(text)) else text
    end = max(len(text) - LONGEST_SIGNATURE, 10)
    if _SIGN_OFF.search(text[end:].lower()) and (signature := _SIGNATURE.search(text, end)):
        text = text[: signature.start()]
    text = text.casefold().replace(":)", "🙂").replace(":(", "🙁")
    return text.translate(_SEPARATORS).split()
