"""What a spreadsheet can make of a cell that nobody has touched."""

import datetime
import math
import re
import unicodedata
from collections import Counter
from contextlib import suppress

_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_LONGEST_EXCEL_CELL = 32_767
_LONGEST_VALUE = 64  # of a number or a date

_TRUE = "true wahr vrai verdadero verdadeiro vero waar sant sand tosi prawda истина"
_FALSE = "false falsch faux falso onwaar falskt falsk usann epätosi fałsz ложь"
TRUTHS = dict.fromkeys(_TRUE.split(), "1") | dict.fromkeys(_FALSE.split(), "0")
_MISSING = {"na", "n/a", "#n/a", "nan", "none", "null", "<na>"}  # which pandas saves as blanks
_FORMULA_ERROR = re.compile(r"#[\w/¿]+[?!]?|Err:\d+")

_NUMBER = re.compile(r"([-+(]?)[$€£¥]? ?([\d.,]*\d[.,]?(?:e[-+]?\d+)?) ?([-+%$€£]?)\)?", re.I)
_MIXED_FRACTION = re.compile(r"(\d+) (\d+)/([1-9]\d*)")
_SPACED_THOUSANDS = re.compile(r"(?<=\d) (?=\d{3}(?!\d))")
_THOUSANDS = re.compile(r"[.,](?=\d{3}(?!\d))")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_TIME = r"\d{1,3}:\d\d?(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?|\d\d? ?[ap]m"
_TYPED_DAY = (
    rf"\d{{1,4}}(?:(?: ?[-/.] ?)\d{{1,4}}){{1,2}}\.?|(?:\d\d?\W*)?{_MONTH}(?:\W*\d+){{0,2}}"
)
_TYPED_DATE = re.compile(rf"(?=.*\d)(?:(?:{_TYPED_DAY})(?:[ t](?:{_TIME})z?)?|{_TIME})")
_SAVED_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d+[月年]\d+[日月]"
    r"|\d\d?\W+[^\W\d]{3,9}\.?(?:\W+\d{2,4})?|[^\W\d]{3,5}\.?[- ]\d\d"
)
_SAVED_DATE = re.compile(rf"(?:{_SAVED_DAY})(?:[ t](?:{_TIME}))?|{_TIME}")
_DAY_ZERO = datetime.date(1899, 12, 30)


def plain_text(cell: str) -> str:
    """Evens out what editors change unasked: spaces, accents, quotes and a leading apostrophe."""
    straight = unicodedata.normalize("NFC", cell).translate(_STRAIGHT_QUOTES)
    return " ".join(straight.split()).lstrip("'")


def could_become(written: str, saved: str) -> bool:
    """Whether opening and saving a file is enough to turn the cell `written` into `saved`.

    >>> could_become("0012345", "12345"), could_become("3/4", "4-Mar"), could_become("1.10", "1.2")
    (True, True, False)
    """
    before, after = plain_text(written), plain_text(saved)
    if before == after or before == plain_text(redecoded(saved)):
        return True
    if len(saved) >= _LONGEST_EXCEL_CELL - 1 and before.startswith(after):
        return True
    if before.startswith(("=", "+", "-", "@")) and _FORMULA_ERROR.fullmatch(after):
        return True
    if _has_lost_letters(written.strip(), saved.strip()) or _has_lost_letters(before, after):
        return True
    return is_fragile(before) and _is_same_value(before.casefold(), after.casefold())


def is_fragile(cell: str) -> bool:
    """Whether a spreadsheet may take the cell for a number, a date or a truth value."""
    value = cell.strip().casefold()
    if len(value) > _LONGEST_VALUE:
        return False
    return (
        value in TRUTHS
        or value in _MISSING
        or bool(_numbers(value) or _TYPED_DATE.fullmatch(value))
    )


def letter_counts(text: str) -> tuple[int, int]:
    """Counts the letters that an old encoding may lack, and the marks that would replace them."""
    marks = text.count("?") + text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - text.count("\ufffd"), marks


def shows_loss(before: tuple[int, int], saved: str) -> bool:
    """Whether `saved` has traded letters for question marks since it had these `letter_counts`."""
    letters, marks = letter_counts(saved)
    return letters < before[0] and marks > before[1]


def redecoded(cell: str) -> str:
    """Mends UTF-8 that was opened in the Western code page of Windows or macOS."""
    for encoding in ("cp1252", "latin-1", "mac-roman"):
        with suppress(UnicodeError):
            return cell.encode(encoding).decode()
    return cell


def _has_lost_letters(written: str, saved: str) -> bool:
    """An old encoding has `?` for a letter that it lacks, or the letter without its accent."""
    if written.isascii():
        return False
    # Windows writes two marks for a character that takes two units of UTF-16, such as an emoji.
    doubled = "".join(letter * (1 + (letter > "\uffff")) for letter in written)
    original = written if len(written) == len(saved) else doubled
    if len(original) != len(saved):
        return False
    changes = [(old, new) for old, new in zip(original, saved, strict=True) if old != new]
    stand_ins = (not old.isascii() and (new in "?\ufffd" or new.isascii()) for old, new in changes)
    # A Western accent that went by itself was more likely taken off by a person.
    is_forced = any(new in "?\ufffd" or "\u0100" <= old < "\u0250" for old, new in changes)
    return is_forced and all(stand_ins)


def _is_same_value(written: str, saved: str) -> bool:
    if written in _MISSING:
        return not saved
    if written in TRUTHS:
        return TRUTHS[written] == TRUTHS.get(saved, saved)
    # A long number keeps 15 digits, or as few as the column had room to show.
    mantissa, is_scientific, _ = saved.partition("e")
    digits = sum(map(str.isdigit, mantissa))
    shown = max(digits, 3) if is_scientific else digits if digits > 8 and "." in saved else 15
    tolerance = 10.0 ** (1 - min(shown, 15))
    pairs = ((old, new) for old in _numbers(written) for new in _numbers(saved))
    if any(math.isclose(old, new, rel_tol=tolerance) for old, new in pairs):
        return True
    return bool(_TYPED_DATE.fullmatch(written)) and _is_same_date(written, saved)


def _numbers(cell: str) -> set[float]:
    """Lists what the cell may stand for, since a comma or a point may each mark the decimals."""
    if fraction := _MIXED_FRACTION.fullmatch(cell):
        whole, numerator, denominator = map(int, fraction.groups())
        return {whole + numerator / denominator}
    if not (match := _NUMBER.fullmatch(_SPACED_THOUSANDS.sub("", cell))):
        return set()
    sign, digits, unit = match.groups()
    scale = (-1 if sign in ("-", "(") or unit == "-" else 1) / (100 if unit == "%" else 1)
    values = set()
    for reading in (digits, _THOUSANDS.sub("", digits)):
        with suppress(ValueError):
            values.add(scale * float(reading.replace(",", ".")))
    return values


def _is_same_date(written: str, saved: str) -> bool:
    """Compares the numbers in any order, since the order depends on the machine's region."""
    if re.fullmatch(r"[2-5]\d{4}", saved):  # a date that has lost its format
        saved = str(_DAY_ZERO + datetime.timedelta(int(saved)))
    if not _SAVED_DATE.fullmatch(saved):
        return False
    missing = _date_parts(written) - _date_parts(saved)
    del missing[0]  # Seconds and midnight come and go.
    has_foreign_month = re.search(r"[^\W\d]{3}", saved) and not re.search(_MONTH, saved)
    if has_foreign_month and missing.total() == 1:
        return min(missing) <= len(_MONTHS)
    return not missing


def _date_parts(cell: str) -> Counter[int]:
    """A year counts by its last two digits, and an hour as on a clock's face."""
    cell = re.sub(r"(:\d\d)\.\d+", r"\1", cell)  # parts of a second
    cell = re.sub(r"(?<![:\d])\d+(?=:| ?[ap]m)", lambda hour: str(int(hour[0]) % 12), cell)
    cell = re.sub(_MONTH, lambda month: f" {_MONTHS.index(month[0][:3]) + 1} ", cell)
    return Counter(int(number) % 100 for number in re.findall(r"\d+", cell))
