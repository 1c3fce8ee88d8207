"""Counts the rows that need review, and their findings by kind."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from spa_nmt.review.budget import IN_BUDGET, AnyReviewed, Reviewed, words_in

_MOST_LINES_LISTED = 10  # for each kind of finding


def title_of(code: str) -> str:
    """Returns the words by which a summary names a kind of finding."""
    return code.replace("_", " ")


class Summary:
    """Totals over rows. `str` gives them as the commands print them."""

    def __init__(self) -> None:
        self.rows = 0
        self.words = 0
        self.marked_rows = 0
        self.marked_words = 0
        self._unmarked_with_findings = 0
        self._rows_by_code = Counter[str]()
        self._first_lines_by_code = defaultdict[str, list[int]](list)

    @classmethod
    def of(cls, rows: Iterable[Reviewed]) -> "Summary":
        """Returns the summary of these rows."""
        summary = cls()
        for row in rows:
            summary.add(row)
        return summary

    def watch(self, rows: Iterable[AnyReviewed]) -> Iterator[AnyReviewed]:
        """Passes the rows on, counting each as it goes by."""
        for row in rows:
            self.add(row)
            yield row

    def add(self, row: Reviewed) -> None:
        """Counts one row."""
        words = words_in(row)
        self.rows += 1
        self.words += words
        if row.needs_review:
            self.marked_rows += 1
            self.marked_words += words
        elif row.findings:
            self._unmarked_with_findings += 1
        for code in dict.fromkeys(finding.code for finding in row.findings):
            self._rows_by_code[code] += 1
            if self._rows_by_code[code] <= _MOST_LINES_LISTED:
                self._first_lines_by_code[code].append(row.line)

    def warnings(self) -> Iterator[str]:
        """Yields a warning for each kind of finding, with the first lines that have it."""
        for code, lines in self._first_lines_by_code.items():
            if code == IN_BUDGET.code:
                continue
            noun = "line" if len(lines) == 1 else "lines"
            listed = ", ".join(str(line) for line in lines)
            unlisted = self._rows_by_code[code] - len(lines)
            if unlisted:
                listed += f" and {unlisted:,} more"
            yield f"Warning: {title_of(code)}: {noun} {listed}."

    def __str__(self) -> str:
        totals = (
            f"{self.rows:,} segments, {self.words:,} words. "
            f"{self.marked_rows:,} need review ({self.marked_words:,} words)."
        )
        if self._unmarked_with_findings:
            totals += (
                f" {self._unmarked_with_findings:,} more have faults, but do not fit the budget."
            )
        kinds = [
            f"  {count:,}: {title_of(code)}" for code, count in self._rows_by_code.most_common()
        ]
        return "\n".join([totals, *kinds])
