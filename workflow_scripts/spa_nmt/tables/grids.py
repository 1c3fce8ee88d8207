"""Grids: a table's long rows, arranged as the papers print them, and their Markdown."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from tabulate import tabulate

RowT = TypeVar("RowT")
# The names that together identify a cell's line, the heading of its column, and its text.
Cell = tuple[tuple[Any, ...], str, str]

_MARKDOWN_SYNTAX = re.compile(
    r"""
      [\\|*`<\[]
    | (?<![^\W_]) _     # an underscore at the start of a word
    | _ (?![^\W_])      # or at its end; within a word, Markdown leaves it alone
    """,
    re.VERBOSE,
)


def one_line(text: str) -> str:
    return " ".join(text.split())


def _escaped_for_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line(text))


@dataclass
class Grid:
    """A titled block of text cells."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # how many columns, from the left, hold names rather than numbers
    name: str = "all"  # tells its LaTeX file from those of the table's other grids
    # The headings of the columns that move to a second LaTeX table, if one would be too wide.
    secondary: tuple[str, ...] = ()
    # Whether each text in the first column heads the rows down to the next, as a line of its own
    # in LaTeX.
    has_sections: bool = False

    def markdown(self) -> str:
        header = [_escaped_for_markdown(cell) for cell in self.header]
        rows = [[_escaped_for_markdown(cell) for cell in row] for row in self.rows]
        alignment = None  # `tabulate` refuses one for a grid without rows
        if rows:
            alignment = ["left" if index < self.labels else "right" for index in range(len(header))]
        drawn = tabulate(rows, header, "pipe", disable_numparse=True, colalign=alignment)
        return f"{_escaped_for_markdown(self.title)}\n\n{drawn}\n"

    def named(self, name: str) -> "Grid":
        return replace(self, name=name)


def distinct(rows: Iterable[Any], column: str) -> list[Any]:
    """Returns the column's values, each once, in the order of the rows."""
    return list(dict.fromkeys(getattr(row, column) for row in rows))


def where(rows: Iterable[RowT], **wanted: Any) -> list[RowT]:
    """Returns the rows whose columns have the given values."""
    return [
        row
        for row in rows
        if all(getattr(row, column) == value for column, value in wanted.items())
    ]


def grouped(rows: Sequence[RowT], column: str) -> list[tuple[Any, list[RowT]]]:
    """Returns each of the column's values with the rows that have it."""
    return [(value, where(rows, **{column: value})) for value in distinct(rows, column)]


def number(value: float | None, digits: int = 1, spread: float | None = None) -> str:
    """Writes a number as "26.4" or "26.4 ± 0.2", and None as nothing."""
    if value is None:
        return ""
    if spread is None:
        return f"{value:.{digits}f}"
    return f"{value:.{digits}f} ± {spread:.{digits}f}"


def amount(value: float, units: tuple[str, ...] = ("", "k", "M", "B")) -> str:
    """Writes a large number as "60.9M". Each of the units is 1,000 times the one before."""
    digit_count = len(str(int(value)))
    power = min(len(units) - 1, (digit_count - 1) // 3)
    return f"{value / 1000**power:.1f}{units[power]}"


def bracketed(style: str, value: float | None, low: float | None, high: float | None) -> str:
    """Writes a value and its interval as "0.33 (0.27, 0.39)", each in the format `style`."""
    if value is None:
        return ""
    return f"{value:{style}} ({low:{style}}, {high:{style}})"


def listed(title: str, lines: list[dict[str, str]], labels: int = 1) -> Grid:
    """Makes a grid from each line's cells by their headings. An empty column is left out."""
    headings = dict.fromkeys(heading for line in lines for heading in line)
    header = [heading for heading in headings if any(line.get(heading) for line in lines)]
    rows = [[line.get(heading, "") for heading in header] for line in lines]
    return Grid(title, header, rows, labels)


def pivot(title: str, name_headings: list[str], cells: Iterable[Cell]) -> Grid:
    """Makes a grid from single cells. `name_headings` stand over the names of the lines."""
    lines: dict[tuple[Any, ...], dict[str, str]] = {}
    columns: list[str] = []
    for names, column, text in cells:
        lines.setdefault(names, {})[column] = text
        if column not in columns:
            columns.append(column)
    rows = [
        [*map(str, names), *(texts.get(column, "") for column in columns)]
        for names, texts in lines.items()
    ]
    return Grid(title, [*name_headings, *columns], rows, len(name_headings))
