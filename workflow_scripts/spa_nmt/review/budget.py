"""Chooses the rows that a person should read when there is time for only some."""

import math
import re
from collections.abc import Iterable
from typing import Protocol, TypeVar

from spa_nmt.review.findings import Finding
from spa_nmt.segments.words import count_words

IN_BUDGET = Finding("in_review_budget", "among the worst that fit the review budget")
_UNJUDGED_IN_BUDGET = Finding(IN_BUDGET.code, "not judged, and it fits the review budget")
_TAG = re.compile("<[^<>]*>")
_ROUNDING = 1e-9  # so that 29% of 100 rows is 29, whatever floating point makes of the product


class Reviewed(Protocol):
    """A judged translation: a translator's `Row` or a reviewer's `Verdict`."""

    line: int
    source: str
    translation: str
    needs_review: bool
    findings: list[Finding]
    id: str | None
    unjudged: str | None  # why there is no risk

    @property
    def risk(self) -> float | None:
        """The reviewer's figure from 0 to 1, or None if it had nothing to go by."""

    @property
    def review_reasons(self) -> list[str]:
        """Why a person should read the row."""

    @property
    def doubt(self) -> float:
        """The figure by which rows are ranked, worst first. It is -inf for a row without scores."""


AnyReviewed = TypeVar("AnyReviewed", bound=Reviewed)


def words_in(row: Reviewed) -> int:
    """Counts the words of a row's source without its tags, which is how a translator is paid."""
    return count_words(_TAG.sub(" ", row.source))


def urgency(row: Reviewed) -> tuple[bool, bool, float]:
    """Returns a key that is highest for rows that need review, and next for unjudged ones."""
    return row.needs_review, not row.needs_review and bool(row.unjudged), row.doubt


def within_budget(rows: Iterable[AnyReviewed], budget: str) -> list[AnyReviewed]:
    """Marks the worst rows that fit a budget such as `2000words` or `10%`, and no others.

    Rows that needed review already come first, and then those that were not judged. One that does
    not fit keeps its findings.
    """
    rows = list(rows)
    counts_words = not budget.endswith("%")
    if counts_words:
        allowance = int(budget.removesuffix("words"))
    else:
        allowance = int(len(rows) * float(budget.removesuffix("%")) / 100 + _ROUNDING)

    candidates = [row for row in rows if row.needs_review or _has_text(row)]
    candidates.sort(key=urgency, reverse=True)
    for row in rows:
        row.needs_review = False

    remaining = allowance
    for row in candidates:
        cost = words_in(row) if counts_words else 1
        if cost > allowance:  # it could never fit, so it does not end the list
            continue
        if cost > remaining:
            break
        remaining -= cost
        _mark(row)
    return rows


def _has_text(row: Reviewed) -> bool:
    is_blank = not row.source.strip() and not row.translation.strip()
    return (row.doubt > -math.inf or bool(row.unjudged)) and not is_blank


def _mark(row: Reviewed) -> None:
    row.needs_review = True
    if not row.findings:
        row.findings.append(_UNJUDGED_IN_BUDGET if row.unjudged else IN_BUDGET)
    if not row.review_reasons:  # a verdict derives these from its findings, but a row stores them
        row.review_reasons.append(row.findings[0].message)
