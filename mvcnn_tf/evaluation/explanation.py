"""The words and phrases behind a prediction, and how they are shown."""

from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup
from rich.text import Text

from mvcnn_runtime.labels import Label

_FOR, _AGAINST = (60, 190, 110), (240, 100, 90)
_FAINTEST_SHOWN = 0.1


@dataclass(frozen=True)
class Span:
    """`text` is `original[start:end]`. Deleting it lowers the label's log-odds by `score`."""

    text: str
    start: int
    end: int
    score: float


@dataclass(frozen=True)
class Explanation:
    """Why `text` has `label`. `words` and `phrases` come with the highest score first.

    A notebook shows it in colour, as `rich.print` does in a terminal: green speaks for the label
    and red against it.
    """

    text: str
    label: Label
    probability: float
    words: list[Span]
    phrases: list[Span]

    def coloured_text(self) -> Markup:
        """The text as HTML, escaped."""
        mark = Markup('<span style="background:rgb({},{},{});color:#000" title="{:+.2f}">{}</span>')
        return Markup("").join(
            mark.format(*colour, score, piece) if colour else piece
            for piece, colour, score in self._pieces()
        )

    def _repr_html_(self) -> str:
        page = Markup('<p><b>{}</b> ({:.1%})</p><p dir="auto" style="white-space:pre-wrap">{}</p>')
        return str(page.format(self.label, self.probability, self.coloured_text()))

    def __rich__(self) -> Text:
        shown = Text()
        for piece, colour, _ in self._pieces():
            harmless = "".join(c if c.isprintable() else " " for c in piece)  # no escape codes
            shown.append(harmless, "black on rgb({},{},{})".format(*colour) if colour else None)
        return shown

    def _pieces(self) -> Iterator[tuple[str, tuple[int, ...] | None, float]]:
        strongest, done = max((abs(word.score) for word in self.words), default=0) or 1, 0
        for word in sorted(self.words, key=lambda word: word.start):
            if (strength := abs(word.score) / strongest) >= _FAINTEST_SHOWN:
                full = _FOR if word.score > 0 else _AGAINST
                yield self.text[done : word.start], None, 0
                yield word.text, tuple(round(255 + (c - 255) * strength) for c in full), word.score
                done = word.end
        yield self.text[done:], None, 0
