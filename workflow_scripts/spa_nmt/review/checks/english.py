"""Which English words a language translates, and which it may keep as loan words.

The list, english_words.txt, is made by `benchmarks/checks.py words`. Its first line names the
languages that were measured. Each other line has a word and the languages that may keep it.
"""

from functools import cache
from pathlib import Path

from spa_nmt.common.languages import parse

WORD_LIST = Path(__file__).with_name("english_words.txt")


@cache
def _word_list() -> tuple[frozenset[str], dict[str, frozenset[str]]]:
    header, *lines = WORD_LIST.read_text(encoding="utf-8").splitlines()
    keepers = {word: frozenset(languages) for word, *languages in map(str.split, lines)}
    return frozenset(header.split()), keepers


def is_common_word(word: str) -> bool:
    """Returns whether the word, in lower case, is English that at least some languages translate."""
    return word in _word_list()[1]


@cache
def translated_words(language: str) -> frozenset[str]:
    """Returns the English words, in lower case, that a text in this language should not have.

    A language that was not measured may keep whatever another of its kind of script keeps.
    """
    measured, keepers = _word_list()

    def is_latin(code: str) -> bool:
        return parse(code).script in ("latn", "")

    peers = {language}
    if language not in measured:
        peers = {code for code in measured if is_latin(language) or not is_latin(code)}
    return frozenset(word for word, languages in keepers.items() if peers.isdisjoint(languages))
