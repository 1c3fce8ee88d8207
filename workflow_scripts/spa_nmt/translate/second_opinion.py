"""Compares a repair with the translation that it replaces, without asking the checks."""

from dataclasses import replace

from spa_nmt.common.languages import parse
from spa_nmt.review.findings import Languages
from spa_nmt.review.language import detect_language
from spa_nmt.review.lengths import letter_count
from spa_nmt.review.reviewer import Reviewer
from spa_nmt.segments.segment import Segment
from spa_nmt.translate.rows import Row

_LANGUAGE_CODES = frozenset({"untranslated", "wrong_language", "wrong_script"})
_LEAST_LETTERS = 16  # the identifier often misreads a shorter string


def is_better(
    reviewer: Reviewer, languages: Languages, source: Segment, repair: Row, original: Row
) -> bool | None:
    """Returns whether the encoder finds the repair closer to the source, or None if it cannot say.

    The model cannot say so, since its own liking put both translations forward. The encoder reads
    all languages alike, so a fault of language is the identifier's to judge.
    """
    pairs = [(source, replace(source, text=row.translation)) for row in (repair, original)]
    repair_risk, original_risk = reviewer.meaning_risks(pairs, languages)
    if repair_risk is None:
        return None
    if any(finding.code in _LANGUAGE_CODES for finding in original.findings):
        return True if _is_surely_in(languages[1], repair.translation) else None
    return original_risk is None or repair_risk < original_risk


def _is_surely_in(language_tag: str, text: str) -> bool:
    if letter_count(text) < _LEAST_LETTERS:
        return False
    likeliest = [language for language, _ in detect_language(text)[:1]]
    return likeliest == [parse(language_tag).language]
