"""Sets a grid as LaTeX tables that need no package, and that each fit a page of `article`.

A grid gets the largest type in which it fits. If none is small enough, its names are wrapped, and
then its columns are shared among several tables. A long grid goes on in further tables.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, chain, zip_longest
from typing import NamedTuple

from tabulate import LATEX_ESCAPE_RULES

from spa_nmt.tables.grids import Grid, one_line
from spa_nmt.tables.names import SYSTEM_HEADINGS, paper_name

Column = list[str]  # its heading, and then its cells
WrappedRow = list[list[str]]  # each cell's lines


class Size(NamedTuple):
    """One of LaTeX's sizes of type, with its measures in points."""

    command: str
    em: float
    line: float


class Style(NamedTuple):
    size: Size
    name_characters: int  # a longer name is wrapped
    breaks_words: bool = False


# In points. The page of `article` is 345 by 550, and a table leaves room for its caption.
_PAGE_WIDTH = 345
_TABLE_HEIGHT = 480
_COLUMN_GAP = 6
_SECTION_CHARACTERS = 60
_NORMAL = Size(r"\normalsize", 10, 12)
_SMALL = Size(r"\small", 9.25, 11)
_FOOTNOTE = Size(r"\footnotesize", 8.5, 9.5)
_SCRIPT = Size(r"\scriptsize", 8.1, 8)
_STYLES = (  # from the best to the most crowded
    *(Style(size, 80) for size in (_NORMAL, _SMALL, _FOOTNOTE, _SCRIPT)),
    *(Style(_SCRIPT, characters) for characters in (32, 24, 20, 17, 14, 12)),
)
_LAST_RESORTS = tuple(Style(_SCRIPT, count, breaks_words=True) for count in (24, 17, 11, 8, 5))

# No character of Computer Modern is wider than this, in ems. Any other counts as 1.05.
_WIDTHS = {
    character: width
    for width, characters in {
        0.28: ".,:;'il[]|",
        0.34: " fj-",
        0.41: "()rstI_",
        0.45: "cez",
        0.5: "0123456789ago/*",
        0.56: "bdhknpquvxyJS",
        0.79: "wABCDEFGHKLNOPQRTUVXYZ+±−",
        0.84: "m%",
    }.items()
    for character in characters
}
# After the end of a row, `[` and `*` would be read as its options.
_ESCAPES = str.maketrans(
    {**LATEX_ESCAPE_RULES, "[": "{[}", "*": "{*}", "|": "$|$", "±": r"$\pm$", "−": "$-$"}
)
_MINUS = re.compile(r"(?<![\w.])-(?=\d)")


def tabulars(grid: Grid) -> dict[str, str]:
    r"""Returns the text of each file, by its name. Each is to be \input in a `table`."""
    sections = [""] * len(grid.rows)
    if grid.has_sections:
        titles = [row[0] for row in grid.rows]
        sections = list(accumulate(titles, _own_or_above))
        rows = [row[1:] for row in grid.rows]
        grid = replace(grid, header=grid.header[1:], rows=rows, labels=grid.labels - 1)
    tables = [table for block in _blocks(grid) for table in _pages(block, grid.labels, sections)]
    texts = {}
    for number, table in enumerate(tables, 1):
        part = f" (part {number} of {len(tables)})" if len(tables) > 1 else ""
        name = f"{grid.name}+{number}" if number > 1 else grid.name
        texts[name] = f"% {one_line(grid.title)}{part}\n{table}"
    return texts


def _own_or_above(above: str, own: str) -> str:
    return own or above


def _columns(grid: Grid) -> list[Column]:
    columns = []
    for index, heading in enumerate(grid.header):
        cells = [one_line(row[index]) for row in grid.rows]
        if index >= grid.labels:
            cells = [_MINUS.sub("−", cell).replace(" ± ", "±") for cell in cells]
        elif heading in SYSTEM_HEADINGS:
            cells = [paper_name(cell) for cell in cells]
        columns.append([one_line(heading), *cells])
    return columns


def _blocks(grid: Grid) -> Iterator[list[Column]]:
    """Shares the columns of figures among tables that fit. Each has all the columns of names."""
    columns = _columns(grid)
    names = columns[: grid.labels]
    figures = columns[grid.labels :]
    if not figures or _best_style(columns, grid.labels):
        yield columns
        return
    primary = [column for column in figures if column[0] not in grid.secondary]
    secondary = [column for column in figures if column[0] in grid.secondary]
    for group in filter(None, (primary, secondary)):
        for count in range(1, len(group) + 1):
            blocks = [names + share for share in _shares(group, count)]
            if all(_best_style(block, grid.labels) for block in blocks):
                break
        yield from blocks


def _shares(columns: list[Column], count: int) -> list[list[Column]]:
    """Divides the columns evenly, and in order, into so many lists."""
    total = len(columns)
    return [columns[total * part // count : total * (part + 1) // count] for part in range(count)]


def _wrapped(columns: list[Column], labels: int, style: Style) -> list[WrappedRow]:
    """Returns the header and the rows. A heading is wrapped to the width of its cells."""
    wrapper = textwrap.TextWrapper(style.name_characters, break_long_words=style.breaks_words)
    wrapped_columns = []
    for index, (heading, *cells) in enumerate(columns):
        lines_of_text = {
            text: wrapper.wrap(text) if index < labels else [text] for text in set(cells)
        }
        heading_words = " ".join(wrapper.wrap(heading)).split()
        pieces = [*heading_words, *chain.from_iterable(lines_of_text.values())]
        heading_lines = textwrap.wrap(heading, max([1, *map(len, pieces)]))
        wrapped_columns.append([heading_lines, *(lines_of_text[cell] for cell in cells)])
    return [list(row) for row in zip(*wrapped_columns, strict=True)]


def _ems(text: str) -> float:
    return sum(_WIDTHS.get(character, 1.05) for character in text)


def _best_style(
    columns: list[Column], labels: int, styles: tuple[Style, ...] = _STYLES
) -> Style | None:
    """Returns the first style in which the columns fit the page's width."""
    for style in styles:
        wrapped_columns = zip(*_wrapped(columns, labels, style), strict=True)
        ems = sum(
            max(map(_ems, set(chain.from_iterable(column))), default=0)
            for column in wrapped_columns
        )
        if ems * style.size.em + _COLUMN_GAP * (len(columns) - 1) <= _PAGE_WIDTH:
            return style
    return None


def _pages(columns: list[Column], labels: int, sections: list[str]) -> Iterator[str]:
    """Yields the columns as one table, or as several where they are longer than a page.

    `sections` has the title of each row's section, which may be empty.
    """
    style = _best_style(columns, labels, _STYLES + _LAST_RESORTS) or _LAST_RESORTS[-1]
    header, *rows = _wrapped(columns, labels, style)
    header_height = max(map(len, header))
    header_lines = _lines([[""] * (header_height - len(cell)) + cell for cell in header])
    room = _TABLE_HEIGHT / style.size.line - header_height
    alignment = "l" * labels + "r" * (len(columns) - labels)

    body: list[str] = []
    section_above = ""
    for row, section in zip(rows, sections, strict=True):
        title = _section_lines(section, len(columns))
        lines = _lines(row)
        if body and len(body) + len(title) + len(lines) > room:
            yield _tabular(style.size, alignment, header_lines, body)
            body = []
        if not body or section != section_above:
            body += title
        body += lines
        section_above = section
    yield _tabular(style.size, alignment, header_lines, body)


def _section_lines(title: str, columns: int) -> list[str]:
    return [
        rf"\multicolumn{{{columns}}}{{@{{}}l@{{}}}}{{\itshape {line.translate(_ESCAPES)}}} \\"
        for line in textwrap.wrap(title, _SECTION_CHARACTERS)
    ]


def _lines(row: WrappedRow) -> list[str]:
    return [
        " & ".join(text.translate(_ESCAPES) for text in texts) + r" \\"
        for texts in zip_longest(*row, fillvalue="")
    ]


def _tabular(size: Size, alignment: str, header: list[str], body: list[str]) -> str:
    lines = [
        rf"\noindent{{{size.command}\setlength{{\tabcolsep}}{{{_COLUMN_GAP / 2:g}pt}}%",
        rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
        r"\hline",
        *header,
        r"\hline",
        *body,
        r"\hline",
        r"\end{tabular}}",
    ]
    return "".join(f"{line}\n" for line in lines)
