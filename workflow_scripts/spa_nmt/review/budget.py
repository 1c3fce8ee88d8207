"""Chooses what a person should read or translate when there is time for only some of it."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from spa_nmt.review.findings import Finding, has_error
from spa_nmt.review.verdict import Verdict
from spa_nmt.segments.words import count_words

IN_BUDGET = Finding("in_review_budget", "among the worst that fit the review budget")
_UNJUDGED_IN_BUDGET = Finding(IN_BUDGET.code, "not judged, and it fits the review budget")
_TAG = re.compile("<[^<>]*>")
_ROUNDING = 1e-9  # so that 29% of 100 rows is 29, whatever floating point makes of the product

Item = TypeVar("Item")


def paid_words(source: str) -> int:
    """Counts the words of a source without its tags, which is how a translator is paid."""
    return count_words(_TAG.sub(" ", source))


def words_in(verdict: Verdict) -> int:
    return paid_words(verdict.source)


def that_fit(ranked: Iterable[Item], cost: Callable[[Item], int], allowance: int) -> Iterator[Item]:
    """Yields the items in their order, and stops at the first for which too little is left.

    One that costs more than the whole allowance could never fit, so it does not end the list.
    """
    remaining = allowance
    for item in ranked:
        price = cost(item)
        if price > allowance:
            continue
        if price > remaining:
            return
        remaining -= price
        yield item


def urgency(verdict: Verdict) -> tuple[bool, bool, bool, float]:
    """Returns a key that is highest for errors, then for doubts, then for what was not judged."""
    is_only_unjudged = not verdict.needs_review and bool(verdict.unjudged)
    return has_error(verdict.findings), verdict.needs_review, is_only_unjudged, verdict.doubt


def within_budget(verdicts: Iterable[Verdict], budget: str) -> list[Verdict]:
    """Marks the worst translations that fit a budget such as `2000words` or `10%`, and no others.

    They come in the order of `urgency`. One that does not fit keeps its findings.
    """
    verdicts = list(verdicts)
    counts_words = not budget.endswith("%")
    if counts_words:
        allowance = int(budget.removesuffix("words"))
    else:
        allowance = int(len(verdicts) * float(budget.removesuffix("%")) / 100 + _ROUNDING)

    candidates = [verdict for verdict in verdicts if verdict.needs_review or _has_text(verdict)]
    candidates.sort(key=urgency, reverse=True)
    for verdict in verdicts:
        verdict.needs_review = False

    for verdict in that_fit(candidates, words_in if counts_words else lambda _: 1, allowance):
        verdict.needs_review = True
        if not verdict.findings:
            verdict.add(_UNJUDGED_IN_BUDGET if verdict.unjudged else IN_BUDGET)
    return verdicts


def _has_text(verdict: Verdict) -> bool:
    is_blank = not verdict.source.strip() and not verdict.translation.strip()
    return (verdict.doubt > -math.inf or bool(verdict.unjudged)) and not is_blank
