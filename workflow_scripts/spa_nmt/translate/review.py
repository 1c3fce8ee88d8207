"""Which rows a person should read, and the summary of that."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator

from spa_nmt.review.findings import Finding
from spa_nmt.translate.rows import Row

IN_BUDGET = "among the worst that fit the review budget"
_LISTED = 10  # lines for each reason


def judge(row: Row) -> Row:
    """Joins the source's flag, the quality threshold and the warnings."""
    row.review_reasons = [
        *row.warnings,
        *["the source is flagged as unlike the training text"] * bool(row.flagged),
        *["the quality is too low to be accepted"] * (row.accepted is False),
    ]
    row.needs_review = bool(row.review_reasons)
    row.findings = [Finding("mismatch", reason) for reason in row.review_reasons]
    row.risk = float(row.needs_review)
    return row


def words_in(row: Row) -> int:
    """Of the source, without tags, as a translator is paid."""
    return len(re.sub("<[^<>]*>", " ", row.source).split())


def within_budget(rows: Iterable[Row], budget: str) -> list[Row]:
    """Marks the worst rows that fit so many `words`, or a `%` of the rows: first those with reasons, then the others.

    A row that does not fit keeps its reasons.
    """
    every, by_words = list(rows), not budget.endswith("%")
    whole = left = (
        int(budget.removesuffix("words"))
        if by_words
        else int(len(every) * float(budget[:-1]) / 100 + 1e-9)
    )
    for row in sorted(every, key=lambda row: (row.needs_review, row.doubt), reverse=True):
        cost = words_in(row) if by_words else 1
        row.needs_review = (
            (row.needs_review or row.error_score is not None)
            and cost <= whole
            and (left := left - cost) >= 0
        )
        row.review_reasons = row.review_reasons or [IN_BUDGET] * row.needs_review
    return every


class Summary:
    def __init__(self) -> None:
        self._totals = Counter[str]()
        self._counts, self._lines = Counter[str](), defaultdict[str, list[int]](list)

    @classmethod
    def of(cls, rows: Iterable[Row]) -> "Summary":
        deque((summary := cls()).watch(rows), 0)
        return summary

    def watch(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            self._totals.update(
                rows=1,
                words=(words := words_in(row)),
                marked=row.needs_review,
                marked_words=words * row.needs_review,
            )
            self._totals["unmarked"] += bool(row.review_reasons) and not row.needs_review
            for kind in dict.fromkeys(
                re.sub(r"(?s)^\d+ |:.*| (to|at its limit of) \d+.*", "", own)
                for own in row.review_reasons
            ):
                self._counts[kind] += 1
                self._lines[kind] += [row.line] * (self._counts[kind] <= _LISTED)
            yield row

    def warnings(self) -> Iterator[str]:
        """Each kind of reason, with its first lines."""
        for kind, lines in self._lines.items():
            more = f" and {self._counts[kind] - len(lines):,} more" * (
                self._counts[kind] > len(lines)
            )
            if kind != IN_BUDGET:
                yield f"Warning: {kind}: line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}{more}."

    def __str__(self) -> str:
        totals = self._totals
        told = f"{totals['rows']:,} segments, {totals['words']:,} words."
        told += f" {totals['marked']:,} need review ({totals['marked_words']:,} words)."
        told += f" {totals['unmarked']:,} more have faults, but do not fit the budget." * bool(
            totals["unmarked"]
        )
        return "\n".join(
            [told, *(f"  {count:,}: {kind}" for kind, count in self._counts.most_common())]
        )
