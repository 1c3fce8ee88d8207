"""Which English words a language translates, and which it may keep as loan words.

The list, english_words.txt, is made by benchmarks/english_words.py. Its first line names the
languages that were measured. Each other line has a word and the languages that may keep it.
"""

import re
from functools import cache, lru_cache
from pathlib import Path

from spa_nmt.common.languages import parse

WORD_LIST = Path(__file__).with_name("english_words.txt")

_ENDING = re.compile("(?<=...)(?:s|ed|ing)$")
_ENGLISH_SUFFIX = re.compile("(?<=[a-z]{3})(?:[ts]ions?|ity|ments?|ness|able|ing|[^e]ed)$")


@cache
def _word_list() -> tuple[frozenset[str], dict[str, frozenset[str]]]:
    header, *lines = WORD_LIST.read_text(encoding="utf-8").splitlines()
    keepers = {word: frozenset(languages) for word, *languages in map(str.split, lines)}
    return frozenset(header.split()), keepers


def _listed_form(word: str) -> str | None:
    """Returns the word as the list has it, which may be without its ending."""
    listed = _word_list()[1]
    if word in listed:
        return word
    ending = _ENDING.search(word)
    if not ending:
        return None
    stem = word[: ending.start()]
    return next((form for form in (stem, stem + "e") if form in listed), None)


def is_listed(word: str) -> bool:
    """Returns whether a word in lower case is in the list, with or without an ending."""
    return _listed_form(word) is not None


def is_common_word(word: str) -> bool:
    """Returns whether a word in lower case is English that some languages translate."""
    return is_listed(word) or bool(_ENGLISH_SUFFIX.search(word))


def _is_latin(language: str) -> bool:
    return parse(language).script in ("latn", "")


@cache
def _translated_words(language: str) -> frozenset[str]:
    """A language that was not measured may keep whatever another of its kind of script keeps."""
    measured, keepers = _word_list()
    peers = {language}
    if language not in measured:
        peers = {code for code in measured if _is_latin(language) or not _is_latin(code)}
    return frozenset(word for word, languages in keepers.items() if peers.isdisjoint(languages))


@lru_cache(maxsize=16384)
def is_translated_in(language: str, word: str) -> bool:
    """Returns whether a word in lower case is English that a text in this language should not have.

    A language with another script spells its loan words in that script, so there a word that is
    not listed counts if it only looks English.
    """
    if _is_latin(language):
        form = _listed_form(word) if word.endswith("ed") else word  # "Routing" may be a loan
        return form in _translated_words(language)
    form = _listed_form(word)
    return form in _translated_words(language) if form else bool(_ENGLISH_SUFFIX.search(word))
