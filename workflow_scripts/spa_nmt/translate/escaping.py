"""Makes the signs that a model writes safe in a string that a program reads.

"50 percent" may come back as "50 %". Beside a printf placeholder, that has to be written `%%`.
A sign is never deleted: where the format has no escape that we know of, it is reported.
"""

from spa_nmt.segments.arguments import placeholders_of
from spa_nmt.segments.grammar import grammar_for
from spa_nmt.segments.pieces import Piece, flattened
from spa_nmt.segments.scanning import scan
from spa_nmt.segments.segment import Segment

_HTML_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_DOUBLED_SIGNS = "%{}"  # a format that reads these takes two for one
_PLACEHOLDER_SIGNS = "%{}$"


class Escaper:
    """Knows, for one string, which signs are syntax and how each is written as plain text."""

    def __init__(self, segment: Segment) -> None:
        pieces = list(flattened(scan(segment)))
        placeholders = [placeholder.piece for placeholder in placeholders_of(segment)]

        # A lone sign is markup only where the file's flags declare a format that reads it.
        markup = grammar_for(segment.flags).markup
        self._escapes = {sign: sign * 2 for sign in _DOUBLED_SIGNS if markup.fullmatch(sign)}
        if any(piece.syntax in ("printf", "apple") for piece in placeholders):
            self._escapes["%"] = "%%"
        if any(_is_html(piece, segment) for piece in pieces):
            self._escapes |= _HTML_ESCAPES
        elif any(piece.kind == "accelerator" and piece.text == "&" for piece in pieces):
            self._escapes["&"] = "&&"

        spelt = "".join(piece.text for piece in placeholders)
        self._unsafe = [
            sign for sign in _PLACEHOLDER_SIGNS if sign in spelt and sign not in self._escapes
        ]

    def escaped(self, translation: str, source: str) -> tuple[str, list[str]]:
        """Returns a masked translation with its signs escaped, and the signs that could not be.

        A sign that the masked source has as plain text is known to be harmless, and stays as it is.
        """
        escapes = {ord(sign): text for sign, text in self._escapes.items() if sign not in source}
        unsafe = [sign for sign in self._unsafe if sign in translation and sign not in source]
        return translation.translate(escapes), unsafe


def _is_html(piece: Piece, segment: Segment) -> bool:
    """Says whether a piece shows that the program reads the string as HTML."""
    if piece.syntax == "entity":
        return True
    is_element_of_the_file = segment.xml and segment.text[piece.start] == "<"
    is_word_in_brackets = piece.syntax == "tag" and piece.kind == "value"  # "open <file> first"
    is_element = piece.syntax in ("tag", "whole_element")
    return is_element and not is_element_of_the_file and not is_word_in_brackets
