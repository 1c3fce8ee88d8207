"""The text that the encoder reads, in the fit and in use alike."""

from typing import NamedTuple

from spa_nmt.segments.masking import has_words
from spa_nmt.segments.plain import PlainText, plain_text
from spa_nmt.segments.segment import Segment

STAND_IN = "X"


def readable_text(segment: Segment) -> PlainText:
    """Returns the words without their markup. Whether that survived is for the plain checks."""
    return plain_text(segment, STAND_IN)


class ReadablePair(NamedTuple):
    """A source and its translation, as they were given and as the encoder reads them."""

    segments: tuple[Segment, Segment]
    readable: tuple[PlainText, PlainText]

    @classmethod
    def of(cls, source: Segment, translation: Segment) -> "ReadablePair":
        return cls((source, translation), (readable_text(source), readable_text(translation)))

    @property
    def texts(self) -> tuple[str, str]:
        return self.readable[0].text, self.readable[1].text

    @property
    def is_copy(self) -> bool:
        source, translation = self.texts
        return source.casefold().split() == translation.casefold().split()

    @property
    def sides_with_words(self) -> tuple[bool, bool]:
        source, translation = (has_words(text.replace(STAND_IN, "")) for text in self.texts)
        return source, translation

    @property
    def can_differ_in_meaning(self) -> bool:
        """Is False for a copy, which may be a name, and for a side with no words."""
        source_has_words, _ = self.sides_with_words
        return not self.is_copy and source_has_words and bool(self.texts[1].strip())
