"""Writes plain values as lines of JSON or of a table, so that no text can break the layout."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from spa_nmt.documents.sheets.delimited import no_formula
from spa_nmt.review.findings import Finding

_UNICODE_LINE_BREAKS = "\x85\u2028\u2029"  # some readers split lines at these too
# JSON allows these as they are, but a reader of lines, a terminal or a CI runner would act on them.
_TO_ESCAPE_IN_JSON = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]|#(?=#(?:vso)?\[)")
_BREAKS_TO_SPACES = dict.fromkeys(map(ord, f"\n\r\v\f\x00\x1c\x1d\x1e{_UNICODE_LINE_BREAKS}"), " ")

Writer = Callable[..., Iterator[str]]  # takes rows of either kind, and yields the pieces of a file
Table = Iterable[Sequence[Any]]  # the titles, and then each line's values

DATA_SUFFIXES = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".csv": "csv",
}


def data_writers(as_table: Callable[[Any], Table]) -> dict[str, Writer]:
    """Returns the writers of the formats that programs read, for rows that have `to_dict`."""

    def as_json(write: Writer, rows: Iterable[Any]) -> Iterator[str]:
        return write(row.to_dict() for row in rows)

    def delimited(separator: str, rows: Iterable[Any]) -> Iterator[str]:
        return (table_line(values, separator) for values in as_table(rows))

    return {
        "jsonl": partial(as_json, json_lines),
        "json": partial(as_json, json_array),
        "tsv": partial(delimited, "\t"),
        "csv": partial(delimited, ","),
    }


def on_one_line(text: str) -> str:
    """Returns the text with a space for each line break."""
    return text.translate(_BREAKS_TO_SPACES)


def json_lines(values: Iterable[dict[str, Any]]) -> Iterator[str]:
    """Yields one line of JSON for each value."""
    for value in values:
        line = json.dumps(value, ensure_ascii=False)
        yield _TO_ESCAPE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"


def json_array(values: Iterable[dict[str, Any]]) -> Iterator[str]:
    """Yields the pieces of one JSON array, which has a line for each value."""
    yield "["
    separator = "\n"
    for line in json_lines(values):
        yield separator + line.removesuffix("\n")
        separator = ",\n"
    yield "\n]\n"


def findings_cell(findings: Iterable[Finding]) -> str:
    """Returns findings as a table has them, in one cell."""
    return "; ".join(f"{finding.code}: {finding.message}" for finding in findings)


def table_line(values: Iterable[Any], separator: str) -> str:
    """Returns one line of a TSV or CSV file."""
    return separator.join(_cell(value, separator) for value in values) + "\n"


def _cell(value: Any, separator: str) -> str:
    """Text is quoted as CSV readers expect, and is never a formula to a spreadsheet."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.6g}"
    if not isinstance(value, str):
        return str(value).lower()
    text = no_formula(on_one_line(value).replace("\t", " "))
    if '"' in text or separator in text:
        return '"' + text.replace('"', '""') + '"'
    return text
