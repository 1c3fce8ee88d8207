"""Counts and locates words in any script.

Where a script puts spaces between words, a word is what lies between spaces. Elsewhere the words
are estimated with no dictionary, well enough to weigh a translator's work.
"""

import regex

_KATAKANA = r"\p{Katakana}ー"
_SOUTHEAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
UNSPACED = rf"\p{{Han}}\p{{Hiragana}}{_KATAKANA}{_SOUTHEAST_ASIAN}"  # for use in a character class

_SPACE = r"\s\x1c-\x1f"  # all that `str.split` divides at
_UNSPACED_LETTER = regex.compile(f"[{UNSPACED}]")
_BETWEEN_SPACES = regex.compile(f"[^{_SPACE}]+")
_ESTIMATED_WORD = regex.compile(
    rf"""
    \p{{P}}*+
    (?: \p{{Han}}{{1,2}} \p{{Hiragana}}{{0,3}}    # with a Japanese word's ending or particle
      | [{_KATAKANA}]+ \p{{Hiragana}}{{0,3}}
      | \p{{Hiragana}}{{1,4}}
      | (?: [{_SOUTHEAST_ASIAN}] \p{{M}}* ){{1,4}}
      | [^{UNSPACED}]+
    )
    \p{{P}}*
    | \p{{P}}+
    """,
    regex.VERBOSE,
)


def is_unspaced(text: str) -> bool:
    """Returns whether the text has a letter of a script that puts no spaces between words."""
    return not text.isascii() and bool(_UNSPACED_LETTER.search(text))


def word_spans(text: str) -> list[tuple[int, int]]:
    """Returns the start and stop of each word, with the punctuation that touches it."""
    spans = []
    for run in _BETWEEN_SPACES.finditer(text):
        if is_unspaced(run[0]):
            spans += [word.span() for word in _ESTIMATED_WORD.finditer(text, *run.span())]
        else:
            spans.append(run.span())
    return spans


def count_words(text: str) -> int:
    """Returns the number of words, which is `len(text.split())` in a script that has spaces."""
    return len(word_spans(text)) if is_unspaced(text) else len(text.split())
