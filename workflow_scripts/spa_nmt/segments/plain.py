"""A segment's words without its markup, with the way back to the segment's own characters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import unescape

from spa_nmt.segments.pieces import Piece, flattened
from spa_nmt.segments.scanning import scan
from spa_nmt.segments.segment import Segment

STAND_IN = "X"
_ESCAPED_SIGNS = {"%%": "%", "{{": "{", "}}": "}"}


@dataclass(frozen=True)
class PlainText:
    """`text[i]` stands for the characters `starts[i]` to `stops[i]` of the segment's text."""

    text: str
    starts: Sequence[int]
    stops: Sequence[int]

    def original_span(self, start: int, stop: int) -> tuple[int, int]:
        """Returns where `text[start:stop]`, which is not empty, lies in the segment's text."""
        return self.starts[start], self.stops[stop - 1]


def _reading(piece: Piece, stand_in: str) -> str:
    """Returns what a reader makes of a piece."""
    if piece.kind in ("text", "emoji") or piece.syntax == "stray":
        return piece.text
    if piece.syntax == "entity":
        return unescape(piece.text)
    if piece.kind == "value":
        return _ESCAPED_SIGNS.get(piece.text, stand_in)
    return " " if piece.kind in ("break", "void") else ""


def _characters(pieces: Sequence[Piece], stand_in: str) -> Iterator[tuple[str, int, int]]:
    """Yields each character that is read, with its start and stop in the segment."""
    for piece in flattened(pieces):
        is_verbatim = piece.kind == "text" and len(piece.text) == piece.stop - piece.start
        for index, character in enumerate(_reading(piece, stand_in)):
            if is_verbatim:
                yield character, piece.start + index, piece.start + index + 1
            else:
                yield character, piece.start, piece.stop


def plain_text(segment: Segment, stand_in: str = STAND_IN) -> PlainText:
    """Returns the text with no tags or accelerators, and with `stand_in` for each value.

    A value is a placeholder, an address, code, or text that is not to be translated. Each run of
    white space becomes one space, and there is none at either end.
    """
    pieces = scan(segment)
    text = segment.text
    if len(pieces) == 1 and pieces[0].kind == "text" and pieces[0].text == text:
        is_tidy = " ".join(text.split()) == text
        if is_tidy:
            return PlainText(text, range(len(text)), range(1, len(text) + 1))
    characters: list[str] = []
    starts: list[int] = []
    stops: list[int] = []
    for character, start, stop in _characters(pieces, stand_in):
        if character.isspace() and (not characters or characters[-1] == " "):
            continue
        characters.append(" " if character.isspace() else character)
        starts.append(start)
        stops.append(stop)
    text = "".join(characters).rstrip()
    return PlainText(text, starts[: len(text)], stops[: len(text)])
