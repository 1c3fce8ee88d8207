"""Long rows pivoted into the shapes that the papers print, and those as Markdown and LaTeX."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tabulate import tabulate

R = TypeVar("R")


@dataclass
class Grid:
    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # how many columns, from the left, are names

    def _drawn(self, style: str, escaped: Callable[[str], str]) -> str:
        header, *rows = (
            [escaped(" ".join(cell.split())) for cell in row] for row in (self.header, *self.rows)
        )
        align = (
            ["left" if n < self.labels else "right" for n in range(len(header))] if rows else None
        )
        return tabulate(rows, header, style, disable_numparse=True, colalign=align)

    def markdown(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"[\\|*`<\[]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)

        return f"{escaped(' '.join(self.title.split()))}\n\n{self._drawn('pipe', escaped)}\n"

    def latex(self) -> str:
        """A `tabular` that needs no package, to \\input in a `table`."""
        body = self._drawn("latex", str).translate(
            {ord("["): "{[}", ord("|"): "$|$", ord("±"): r"$\pm$"}
        )
        return f"% {' '.join(self.title.split())}\n{body}\n"


def distinct(rows: Iterable[Any], column: str) -> list[Any]:
    return list(dict.fromkeys(getattr(row, column) for row in rows))


def where(rows: Iterable[R], **wanted: Any) -> list[R]:
    return [
        row
        for row in rows
        if all(getattr(row, column) == value for column, value in wanted.items())
    ]


def grouped(rows: Sequence[R], column: str) -> list[tuple[Any, list[R]]]:
    return [(value, where(rows, **{column: value})) for value in distinct(rows, column)]


def number(value: float | None, digits: int = 1, spread: float | None = None) -> str:
    return (
        ""
        if value is None
        else f"{value:.{digits}f}" + ("" if spread is None else f" ± {spread:.{digits}f}")
    )


def amount(value: float, units: tuple[str, ...] = ("", "k", "M", "B")) -> str:
    power = min(len(units) - 1, (len(str(int(value))) - 1) // 3)
    return f"{value / 1000**power:.1f}{units[power]}"


def bracketed(style: str, value: float | None, low: float | None, high: float | None) -> str:
    return "" if value is None else f"{value:{style}} ({low:{style}}, {high:{style}})"


def listed(title: str, lines: list[dict[str, str]], labels: int = 1) -> Grid:
    """From each line's cells by their headings. Columns that would be empty are left out."""
    header = [
        name
        for name in dict.fromkeys(n for line in lines for n in line)
        if any(x.get(name) for x in lines)
    ]
    return Grid(title, header, [[line.get(name, "") for name in header] for line in lines], labels)


def pivot(title: str, down: list[str], cells: Iterable[tuple[tuple[Any, ...], str, str]]) -> Grid:
    """From each cell's line, its column and its text. `down` are the headings of what names a line."""
    lines: dict[tuple[Any, ...], dict[str, str]] = {}
    columns = {}
    for names, column, text in cells:
        lines.setdefault(names, {})[column] = columns[column] = text
    body = [
        [*map(str, names), *(own.get(column, "") for column in columns)]
        for names, own in lines.items()
    ]
    return Grid(title, [*down, *columns], body, len(down))
