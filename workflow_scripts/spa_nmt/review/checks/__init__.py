"""Checks that need no model. Each takes a source and its translation, and yields findings."""

from collections import Counter
from collections.abc import Iterable

import regex

from spa_nmt.review.checks.mistakes import defects, mismatches
from spa_nmt.review.findings import UNKNOWN_LANGUAGES, Finding, Languages
from spa_nmt.segments.masking import Masked
from spa_nmt.segments.segment import Segment

_CODES = {
    "numbers differ": "number_changed",
    "addresses differ": "address_changed",
    "placeholders differ": "placeholder_missing",
    "placeholders swap places": "placeholder_order",
    "the translation is a copy of the source": "copy",
    "the translation is empty": "empty",
    "a word is said three times or more": "repeated_word",
}
_SELECTOR = regex.compile(r"[\s{}]*(?:=\d+|\w+)?\s*[{}]")


def run_checks(
    source: Segment, translation: Segment, languages: Languages = UNKNOWN_LANGUAGES
) -> list[Finding]:
    """Returns what every check finds."""
    texts = source.text, translation.text
    warnings = mismatches(*texts, languages) + defects(*texts)
    findings = [Finding(_CODES[text.split(":")[0]], text, None, text) for text in warnings]
    sides = Masked(source), Masked(translation)
    first, second = (Counter(side.inventory()) for side in sides)
    if any(mark.branches for mark in sides[0].marks.values()):
        first, second = (
            Counter({text for text in side if not _SELECTOR.fullmatch(text)})
            for side in (first, second)
        )
    if first != second and not any(w.startswith(("placeholders", "addresses")) for w in warnings):
        lost, added = list((first - second).elements()), list((second - first).elements())
        warning = f"markup differs: {lost} in the source, {added} here"
        findings.append(Finding("tag_missing", warning, None, warning))
    return findings


def count_mismatches(
    source: str | Segment, translation: str | Segment, languages: Languages = UNKNOWN_LANGUAGES
) -> int:
    """Returns how many kinds of mismatch `error_score` and the quality head count, from 0 to 4."""
    texts = [text if isinstance(text, str) else text.text for text in (source, translation)]
    return len(mismatches(texts[0], texts[1], languages))


def markup_penalty(findings: Iterable[Finding]) -> int:
    """Returns the 1 that other differences in markup add to a given translation's score, or 0."""
    return int(any(finding.code == "tag_missing" for finding in findings))
