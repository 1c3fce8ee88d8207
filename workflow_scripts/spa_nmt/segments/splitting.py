"""The sentences of a masked string. Whatever lies between them is copied."""

from itertools import pairwise

import regex

from spa_nmt.segments.masking import BREAK, CLOSE, OPEN, TAG, VALUE, Masked, has_words

_HALF, _BLOCK, _ALL = map(regex.compile, (f"([{OPEN}])|[{CLOSE}]", f"[^{BREAK}]+", "(?s).+"))
_SENTENCE_END = regex.compile(rf"[{CLOSE}]*\s+|(?<=[。！？])[{CLOSE}]*")
_ARGUMENTS = regex.compile(rf"\s*:\s*[^\p{{L}}{TAG}]*[{VALUE}][^\p{{L}}{TAG}]*$|\s*(?:\.\.\.|…|:)$")


def partners(masked: Masked, text: str) -> dict[int, int]:
    """For each tag whose other half is in `text` and nests properly, the place of that half."""
    found: dict[int, int] = {}
    waiting: list[int] = []
    for tag in _HALF.finditer(text if masked.marks else ""):
        if tag[1]:
            waiting.append(tag.start())
        elif waiting and masked.marks[text[waiting[-1]]].name == masked.marks[tag[0]].name:
            first = waiting.pop()
            found |= {first: tag.start(), tag.start(): first}
        else:
            waiting.clear()
    return found


def _is_loose(masked: Masked, letter: str) -> bool:
    return letter.isspace() or (letter in masked.marks and not regex.match(f"[{VALUE}]", letter))


def _core(masked: Masked, text: str, first: int, last: int) -> tuple[int, int]:
    """Without the spaces, tags and emoji around it, and without a list of arguments after a colon."""
    pairs = {
        first + one: first + other for one, other in partners(masked, text[first:last]).items()
    }
    while first < last:
        if first not in pairs and _is_loose(masked, text[first]):
            first += 1
        elif last - 1 not in pairs and _is_loose(masked, text[last - 1]):
            last -= 1
        elif pairs.get(first) == last - 1:
            first, last = first + 1, last - 1
        elif len(masked.marks) and (tail := _ARGUMENTS.search(text, max(first, last - 200), last)):
            last = tail.start()
        else:
            break
    return first, last


def _boundaries(text: str, language: str) -> list[int]:
    from sentencex import get_sentence_boundaries

    found, end = [], 0
    for sentence in get_sentence_boundaries(language, text)[:-1]:
        end = text.find(own := sentence["text"].rstrip(), end) + len(own)
        if gap := _SENTENCE_END.match(text, end):
            found.append(gap.end())
    return found


def sentence_spans(masked: Masked, text: str, language: str | None) -> list[tuple[int, int]]:
    """Of the parts of `text` that have words. With no `language`, only breaks divide it."""
    spans = []
    for block in (_BLOCK if masked.marks else _ALL).finditer(text):
        cuts = [0, *(_boundaries(block[0], language) if language else ()), len(block[0])]
        for first, last in pairwise(cuts):
            spans.append(_core(masked, text, block.start() + first, block.start() + last))
    return [span for span in spans if has_words(text[slice(*span)])]
