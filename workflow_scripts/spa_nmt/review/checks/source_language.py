"""A source must be in the language that it is said to be in.

A model that is given another language copies it or invents something, and is often sure of both.
"""

from collections.abc import Iterator

from spa_nmt.common.languages import english_name
from spa_nmt.review.checks import function_words
from spa_nmt.review.checks.english import is_listed
from spa_nmt.review.checks.pair import Pair, Side
from spa_nmt.review.checks.script import letters_of
from spa_nmt.review.findings import Finding
from spa_nmt.segments.words import count_words

CODE = "wrong_source_language"
LEAST_WORDS = 4  # in lower case; fewer may be a name or a term
LEAST_FUNCTION_WORDS_FOR_ENGLISH = 2  # of another language, where the other words are not English
MOST_ENGLISH_SHARE = 0.2


def finding(source: Side, detected: str | None = None) -> Finding:
    """Reports the source, with the language that it reads as if that is known."""
    wanted = english_name(source.language)
    message = f"the source is not written in the script of {wanted}"
    if detected:
        message = f"the source reads as {english_name(detected)}, not {wanted}"
    return Finding(CODE, message, source.span_of_prose())


def _is_in_another_script(source: Side) -> bool:
    native_letter = letters_of(source.language_tag)
    if native_letter is None or native_letter.search(" ".join(source.lower_case_words)):
        return False
    return count_words(" ".join(source.lower_case_words)) >= LEAST_WORDS


def _lacks_english_words(source: Side) -> bool:
    first_word = [word.lower() for word in source.words[:1] if word.istitle()]
    words = [
        word
        for word in first_word + source.lower_case_words
        if not function_words.is_function_word(word)
    ]
    return bool(words) and sum(map(is_listed, words)) <= MOST_ENGLISH_SHARE * len(words)


def _other_language(source: Side) -> str | None:
    least_count = function_words.LEAST_FOREIGN_WORDS
    if source.language == "en" and _lacks_english_words(source):
        least_count = LEAST_FUNCTION_WORDS_FOR_ENGLISH
    return function_words.other_language(source, least_count=least_count)


def check(pair: Pair) -> Iterator[Finding]:
    if _is_in_another_script(pair.source):
        yield finding(pair.source)
    elif detected := _other_language(pair.source):
        yield finding(pair.source, detected)
