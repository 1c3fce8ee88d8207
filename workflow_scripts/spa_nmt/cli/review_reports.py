"""Writes the verdicts of `spa review` for a person, for a program, or for GitHub Actions."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from spa_nmt.review.verdict import Verdict
from spa_nmt.translate.serialising import (
    findings_cell,
    for_terminal,
    json_array,
    json_lines,
    table_line,
)

COLUMNS = "line source translation risk needs_review findings id file unjudged".split()

# A workflow command ends at a line break. Its properties also end at a comma or a colon.
_GITHUB_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_GITHUB_PROPERTY_ESCAPES = _GITHUB_MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


class Located(NamedTuple):
    """A verdict, and the file in which its line is."""

    file: str
    verdict: Verdict

    def to_dict(self) -> dict[str, Any]:
        """Returns the row as `--format jsonl` writes it."""
        return {**self.verdict.to_dict(), "file": self.file}


def _risk_in_words(verdict: Verdict) -> str:
    return "not judged" if verdict.risk is None else f"risk {verdict.risk:.2f}"


def _text(rows: Iterable[Located]) -> Iterator[str]:
    """Shows only what needs review. Editors and terminals can follow each `file:line`."""
    for file, verdict in rows:
        if verdict.needs_review:
            lines = [
                f"{file}:{verdict.line}: {_risk_in_words(verdict)}",
                f"  source:      {verdict.source}",
                f"  translation: {verdict.translation}",
                *(f"  - {reason}" for reason in verdict.review_reasons),
            ]
            yield "".join(f"{for_terminal(line)}\n" for line in lines)


def _jsonl(rows: Iterable[Located]) -> Iterator[str]:
    return json_lines(row.to_dict() for row in rows)


def _json(rows: Iterable[Located]) -> Iterator[str]:
    return json_array(row.to_dict() for row in rows)


def _table(separator: str, rows: Iterable[Located]) -> Iterator[str]:
    yield table_line(COLUMNS, separator)
    for row in rows:
        cells = {**row.to_dict(), "findings": findings_cell(row.verdict.findings)}
        yield table_line((cells[column] for column in COLUMNS), separator)


def github_annotations(rows: Iterable[Located], level: str = "warning") -> Iterator[str]:
    """Yields a workflow command for each row that needs review. `level` may also be `error`."""
    for file, verdict in rows:
        if not verdict.needs_review:
            continue
        properties = {
            "file": file,
            "line": str(verdict.line),
            "title": f"Translation needs review ({_risk_in_words(verdict)})",
        }
        listed = ",".join(
            f"{name}={value.translate(_GITHUB_PROPERTY_ESCAPES)}"
            for name, value in properties.items()
        )
        lines = [
            *verdict.review_reasons,
            f"Source: {verdict.source}",
            f"Translation: {verdict.translation}",
        ]
        message = "\n".join(for_terminal(line) for line in lines)
        yield f"::{level} {listed}::{message.translate(_GITHUB_MESSAGE_ESCAPES)}\n"


REPORTS: dict[str, Callable[..., Iterator[str]]] = {
    "text": _text,
    "jsonl": _jsonl,
    "json": _json,
    "tsv": partial(_table, "\t"),
    "csv": partial(_table, ","),
    "github": github_annotations,
}
REPORT_SUFFIXES = {
    ".txt": "text",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".csv": "csv",
}
