"""A source that has text needs a translation that has some."""

from collections.abc import Iterator

from spa_nmt.review.checks.pair import Pair
from spa_nmt.review.findings import Finding


def check(pair: Pair) -> Iterator[Finding]:
    if pair.source.segment.text.strip() and not pair.translation.segment.text.strip():
        yield Finding("empty", "the translation is empty")
