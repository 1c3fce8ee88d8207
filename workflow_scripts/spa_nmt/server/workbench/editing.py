"""Text as a person reads and types it on the page, and as its file holds it.

The two differ only for XML content. There the page shows `&` and `<` as they are, and leaves as
markup only the elements that the unit already has.
"""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from spa_nmt.segments.segment import Segment

_REFERENCE = r"(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);"
_ELEMENT_NAME = re.compile(r"<([^\s<>/!?]+)")
_ATTRIBUTES = r"""(?:"[^"]*"|'[^']*'|[^<>"'])*"""
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_CHARACTERS = {entity: character for character, entity in _ENTITIES.items()}
_NEVER = "(?!)"


class Wording(NamedTuple):
    """One text in both forms."""

    stored: str
    shown: str
    places: list[int] | None = None  # in `shown`, for each place in `stored`; None if they agree

    def shown_place(self, place: int) -> int:
        place = min(place, len(self.stored))
        return place if self.places is None else self.places[place]


def elements_in(source: Segment, translation: str) -> list[str]:
    """Returns the names of the elements in a unit, which a person may therefore type."""
    if not source.xml:
        return []
    return sorted(set(_ELEMENT_NAME.findall(source.text + translation)))


def from_stored(text: str, xml: bool, elements: Collection[str]) -> Wording:
    """Opens each entity, unless its character would then be read as the start of markup."""
    if not xml:
        return Wording(text, text)
    pattern = (
        rf"(?P<markup>{_tag(elements)})"
        rf"|&amp;(?!{_REFERENCE})|&lt;(?!{_tag_name(elements)}|!--|\?)|&gt;"
    )
    return _converted(text, pattern, lambda entity: (entity, _CHARACTERS[entity]))


def from_typed(text: str, xml: bool, elements: Collection[str]) -> Wording:
    """Takes `&`, `<` and `>` as text, apart from references and the tags of `elements`."""
    if not xml:
        return Wording(text, text)
    # The start of a tag that lacks its end stays markup, so that the slip is reported.
    pattern = rf"(?P<markup>{_tag(elements)}|<{_tag_name(elements)}|&{_REFERENCE})|[&<>]"
    return _converted(text, pattern, lambda character: (_ENTITIES[character], character))


def _tag_name(elements: Collection[str]) -> str:
    names = "|".join(map(re.escape, elements)) or _NEVER
    return rf"/?(?:{names})(?![\w:.-])"


def _tag(elements: Collection[str]) -> str:
    return rf"<{_tag_name(elements)}{_ATTRIBUTES}>|<!--.*?-->|<\?.*?\?>"


def _converted(text: str, pattern: str, both_forms: Callable[[str], tuple[str, str]]) -> Wording:
    """`both_forms` gives the stored and the shown form of each match that is not `markup`."""
    pieces = []
    done = 0
    for match in re.finditer(pattern, text, re.DOTALL):
        if not match["markup"]:
            between = text[done : match.start()]
            pieces += [(between, between), both_forms(match[0])]
            done = match.end()
    pieces.append((text[done:], text[done:]))

    places: list[int] = []
    length = 0
    for stored, shown in pieces:
        places += [length + min(offset, len(shown)) for offset in range(len(stored))]
        length += len(shown)
    stored_pieces, shown_pieces = zip(*pieces, strict=True)
    return Wording("".join(stored_pieces), "".join(shown_pieces), [*places, length])
