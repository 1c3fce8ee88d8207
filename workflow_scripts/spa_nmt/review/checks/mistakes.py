"""The released warnings of the checks, as lists of text."""

from spa_nmt.review.checks import run_checks
from spa_nmt.review.findings import UNKNOWN_LANGUAGES, Languages, warnings_of
from spa_nmt.segments.segment import Segment


def mismatches(
    source: str, translation: str, languages: Languages = UNKNOWN_LANGUAGES
) -> list[str]:
    findings = run_checks(Segment(source), Segment(translation), languages)
    return warnings_of(item for item in findings if item.penalty not in (None, "markup"))


def defects(source: str, translation: str) -> list[str]:
    findings = run_checks(Segment(source), Segment(translation))
    return warnings_of(item for item in findings if item.code in ("empty", "repeated_word"))
