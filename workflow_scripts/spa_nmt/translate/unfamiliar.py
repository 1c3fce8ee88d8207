"""Finds the words of a source that are least like the calibration's text."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import regex

from spa_nmt.records import Record
from spa_nmt.segments.visible import cleaned
from spa_nmt.segments.words import UNSPACED, word_spans
from spa_nmt.text.tokenizer import Tokenizer

MOST_NAMED = 3
# The rest of a source was cut off before the model read it. One unknown id may hold many words.
_MOST_WORDS_AN_ID = 4
_WORD_IN_SIGNS = regex.compile(r"([\p{P}\p{S}]*)(.*?)([\p{P}\p{S}]*)", regex.DOTALL)
_LETTER = regex.compile(r"\p{L}")
_TWO_SPACED_LETTERS = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{2}}")


def _words_and_signs(text: str, most_words: int) -> Iterator[str]:
    """Yields the words of any script, and apart from them the signs at either end of each."""
    for start, stop in word_spans(text)[:most_words]:
        parts = _WORD_IN_SIGNS.fullmatch(text[start:stop])
        assert parts
        yield from filter(None, parts.groups())


def ranked_words(record: Record, tokenizer: Tokenizer, unfamiliarity: np.ndarray) -> list[str]:
    """Returns the source's words, from the least familiar, given a value for each of its ids.

    A word has the mean of its tokens. Those that the model cannot even spell come first.
    """
    ids = record.source_ids
    unknown = tokenizer.special.unknown
    words = _words_and_signs(cleaned(record.source), _MOST_WORDS_AN_ID * len(ids))
    has_unknown = unknown in ids
    values: dict[str, float] = {}
    counted_spans = set()
    for word, start, stop in tokenizer.source.word_spans(ids, " ".join(words)):
        if not _LETTER.search(word):
            continue
        places = [place for place in range(start, min(stop, len(ids) - 1)) if ids[place] != unknown]
        if has_unknown and unknown in tokenizer.source.encode(word):
            values[word] = math.inf
        elif places and (start, stop) not in counted_spans:
            counted_spans.add((start, stop))
            values[word] = max(values.get(word, 0.0), float(unfamiliarity[places].mean()))
    return sorted(values, key=values.__getitem__, reverse=True)


def named_words(ranked: Sequence[str], source: str) -> list[str]:
    """Returns the first few of the ranked words, but at most half, as the real source spells them.

    The model may have read stand-ins for placeholders, and small letters for capitals.
    """
    text = cleaned(source) if ranked else ""
    most = min(MOST_NAMED, math.ceil(len(ranked) / 2))
    named: list[str] = []
    for word in ranked:
        spelling = _spelling_in(text, word) or _spelling_in(text, word, regex.IGNORECASE)
        if spelling and spelling not in named:
            named.append(spelling)
        if len(named) == most:
            break
    return named


def _spelling_in(text: str, word: str, flags: int = 0) -> str | None:
    """Finds a word, but not as a part of a longer one."""
    for match in regex.finditer(regex.escape(word), text, flags):
        ends = (end for end in match.span() if end > 0)
        if not any(_TWO_SPACED_LETTERS.match(text, end - 1) for end in ends):
            return match[0]
    return None
