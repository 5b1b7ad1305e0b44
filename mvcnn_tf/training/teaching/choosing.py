"""From the `teacher` argument to a sentence encoder."""

import re
from collections.abc import Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from mvcnn_runtime.errors import InputError

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_WORD = re.compile(r"[^\W\d_]+")
_TEXTS_LOOKED_AT = 2000
_FEWEST_COMMON_WORDS = 0.3  # English prose has about 0.5, and other languages under 0.15
_MOST_FOREIGN_WORDS = 0.01


def check_teacher(teacher: object) -> None:
    if teacher is None or (isinstance(teacher, str) and re.fullmatch("auto|hf:.+", teacher)):
        return
    raise InputError(
        f"A teacher is 'auto', or a sentence encoder as hf:REPO[@REVISION], not {teacher!r:.60}. "
        "To learn from a trained classifier, use distill."
    )


def chosen_encoder(teacher: str, texts: Sequence[str]) -> tuple[str, str]:
    """Its name without `hf:`, and a sentence that tells the user."""
    if teacher != "auto":
        return teacher.removeprefix("hf:"), f"The teacher is {teacher}."
    name, kind = (ENGLISH, "to be") if _is_english(texts) else (MULTILINGUAL, "not to be all")
    return name, f"The texts seem {kind} English, so the teacher is hf:{name}."


def _is_english(texts: Sequence[str]) -> bool:
    """In doubt it says no, since the multilingual encoder knows English too."""
    words = _WORD.findall(" ".join(texts[:: len(texts) // _TEXTS_LOOKED_AT + 1]).lower())
    common = sum(word in ENGLISH_STOP_WORDS for word in words)
    foreign = sum(not word.isascii() for word in words)
    return common > _FEWEST_COMMON_WORDS * len(words) and foreign < _MOST_FOREIGN_WORDS * len(words)
