"""Finds the sentences of a masked string. Whatever lies between them is copied, not translated."""

from itertools import pairwise

import regex

from spa_nmt.segments.masking import BREAK, CLOSE, OPEN, TAG, VALUE, Masked, has_words

_LONGEST_TAIL = 200  # characters

_HALF_OF_PAIR = regex.compile(f"(?P<opening>[{OPEN}])|[{CLOSE}]")
_VALUE = regex.compile(f"[{VALUE}]")
_BETWEEN_BREAKS = regex.compile(f"[^{BREAK}]+")
_EVERYTHING = regex.compile("(?s).+")
_GAP_AFTER_SENTENCE = regex.compile(rf"[{CLOSE}]*\s+|(?<=[。！？])[{CLOSE}]*")
_NO_WORDS_OR_TAGS = rf"[^\p{{L}}{TAG}]*"
_VALUES_AFTER_COLON = rf"\s*:\s*{_NO_WORDS_OR_TAGS}[{VALUE}]{_NO_WORDS_OR_TAGS}$"
_END_OF_LABEL = r"\s*(?:\.\.\.|…|:)$"
_TAIL = regex.compile(f"{_VALUES_AFTER_COLON}|{_END_OF_LABEL}")


def partners(masked: Masked, text: str) -> dict[int, int]:
    """Returns, by the place of each tag whose pair nests properly in `text`, its partner's."""
    if not masked.marks:
        return {}
    partner_places = {}
    open_places: list[int] = []
    for tag in _HALF_OF_PAIR.finditer(text):
        if tag["opening"]:
            open_places.append(tag.start())
        elif open_places and masked.marks[text[open_places[-1]]].name == masked.marks[tag[0]].name:
            opening = open_places.pop()
            partner_places[opening] = tag.start()
            partner_places[tag.start()] = opening
        else:
            open_places.clear()
    return partner_places


def _is_padding(masked: Masked, character: str) -> bool:
    """Returns whether a character is white space, a tag or an emoji."""
    return character.isspace() or (character in masked.marks and not _VALUE.match(character))


def _trimmed(masked: Masked, text: str, start: int, stop: int) -> tuple[int, int]:
    """Returns a span without the padding around it, and without values after a last colon."""
    pairs = {
        start + place: start + partner
        for place, partner in partners(masked, text[start:stop]).items()
    }
    while start < stop:
        last = stop - 1
        if start not in pairs and _is_padding(masked, text[start]):
            start += 1
        elif last not in pairs and _is_padding(masked, text[last]):
            stop -= 1
        elif pairs.get(start) == last:
            start += 1
            stop -= 1
        elif masked.marks and (tail := _TAIL.search(text, max(start, stop - _LONGEST_TAIL), stop)):
            stop = tail.start()
        else:
            break
    return start, stop


def _sentence_starts(text: str, language: str) -> list[int]:
    """Returns where each sentence after the first begins."""
    from sentencex import get_sentence_boundaries

    starts = []
    end = 0
    for boundary in get_sentence_boundaries(language, text)[:-1]:
        sentence = boundary["text"].rstrip()
        end = text.find(sentence, end) + len(sentence)
        gap = _GAP_AFTER_SENTENCE.match(text, end)
        if gap:
            starts.append(gap.end())
    return starts


def sentence_spans(masked: Masked, text: str, language: str | None) -> list[tuple[int, int]]:
    """Returns the start and stop of each sentence. With no `language`, only breaks divide them."""
    spans = []
    blocks = _BETWEEN_BREAKS if masked.marks else _EVERYTHING
    for block in blocks.finditer(text):
        inner_cuts = _sentence_starts(block[0], language) if language else []
        for start, stop in pairwise([0, *inner_cuts, len(block[0])]):
            spans.append(_trimmed(masked, text, block.start() + start, block.start() + stop))
    return [(start, stop) for start, stop in spans if has_words(text[start:stop])]
