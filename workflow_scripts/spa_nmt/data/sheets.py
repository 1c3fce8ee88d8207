"""Parallel text in a table: TSV, CSV or XLSX. The source's keys settle whatever its first rows leave open."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.data.formats import Pair
from spa_nmt.data.headers import find_columns
from spa_nmt.data.reader import MAX_LINE, Invalid, TextFile, one_line, read_lines

Row = tuple[int, list[str]]  # with its line's number
SAMPLE = 50  # rows
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
csv.field_size_limit(MAX_LINE)


def _workbook_rows(file: TextFile, sheet: str | None) -> Iterator[Row]:
    from openpyxl import load_workbook

    if file.member:
        raise SpaError(f"{file}: a workbook cannot be read inside an archive. Unpack it.")
    try:
        book = load_workbook(io.BytesIO(file.path.read_bytes()), read_only=True, data_only=True)
        if sheet is not None and sheet not in book.sheetnames:
            raise SpaError(f"{file} has no sheet '{sheet}'. {nearest(sheet, book.sheetnames)}")
        page = book[sheet] if sheet else book.worksheets[0]
        page.reset_dimensions()  # which some programs state wrongly
        for number, row in enumerate(page.iter_rows(values_only=True), 1):
            yield number, ["" if cell is None else one_line(str(cell)) for cell in row]
    except SpaError:
        raise
    except Exception as error:  # openpyxl passes on whatever zip and XML raise
        raise SpaError(
            f"{file} is not a workbook that can be read ({error}). Save it as .xlsx again."
        ) from None


def _quoted_rows(
    name: object, lines: Iterable[str], separator: str, strict: bool = True
) -> Iterator[Row]:
    reader = csv.reader(
        (line.replace("\r", " ").replace("\0", " ") + "\n" for line in lines),
        delimiter=separator,
        strict=strict,
        skipinitialspace=separator != " ",
    )
    try:
        for row in reader:
            yield reader.line_num, [cell.replace("\n", " ") for cell in row]
    except csv.Error as error:
        raise SpaError(
            f"{name}, line {reader.line_num}: {error}. If its quotes are text, set `quoted: false`."
        ) from None


def _plain_rows(name: object, lines: Iterable[str], separator: str, width: int) -> Iterator[Row]:
    """Quotes are text, but for a whole cell with doubled ones. A short row with half a quotation is ambiguous."""
    for number, line in enumerate(lines, 1):
        row = line.split(separator)
        if (
            len(row) < width
            and line.count('"') % 2
            and (row[-1].startswith('"') or row[0].endswith('"'))
        ):
            raise SpaError(
                f"{name}, line {number}: a quoted cell seems to span lines. "
                "Set `quoted: true` if a spreadsheet wrote the file, or `quoted: false` if its quotes are text."
            )
        yield (
            number,
            [
                cell[1:-1].replace('""', '"') if '""' in cell and _QUOTED.fullmatch(cell) else cell
                for cell in row
            ],
        )


def _separator(name: object, sample: list[str]) -> str:
    """Of a file without tabs: the one mark that divides most of its rows alike."""

    def alike(mark: str) -> int:
        return max(
            Counter(
                len(row) for _, row in _quoted_rows(name, sample, mark, False) if row[1:]
            ).values(),
            default=0,
        )

    (best, count), (_, second) = Counter({mark: alike(mark) for mark in ",;|"}).most_common(2)
    if count == second or 2 * count <= sum(map(bool, sample)):
        raise SpaError(
            f"{name} has no tabs, and it is unclear what else divides its columns. Set `separator`."
        )
    return best


def dialect(file: object, sample: list[str], options: dict[str, Any]) -> tuple[str, bool]:
    """From a table's first lines: its separator, and whether its quotes are a spreadsheet's."""
    filled = [line for line in sample if line.strip()]
    tabs, as_csv = (
        sum("\t" in line for line in filled),
        "csv" in options or ".csv" in str(file).lower(),
    )
    tabbed = not filled or (
        2 * tabs > len(filled) if as_csv else tabs or options.get("columns") == [1]
    )
    separator = options.get("separator") or ("\t" if tabbed else _separator(file, sample))
    separator = "\t" if len(separator) > 1 else separator
    rows = [line.split(separator) for line in filled]
    all_quoted = len(rows) > 1 and all(
        _QUOTED.fullmatch(cell) for row in rows[:20] for cell in row if cell
    )
    quoted_header = len(rows) > 1 and all(re.fullmatch(r'"[\w-]+"', cell) for cell in rows[0])
    return separator, options.get("quoted", separator != "\t" or all_quoted or quoted_header)


def _text_rows(file: TextFile, options: dict[str, Any], invalid: Invalid) -> Iterator[Row]:
    lines = read_lines(file, invalid)
    sample = list(islice(lines, SAMPLE))
    (separator, quoted), lines = dialect(file, sample, options), chain(sample, lines)
    if quoted:
        return _quoted_rows(file, lines, separator)
    if "quoted" in options:
        return enumerate((line.split(separator) for line in lines), 1)
    return _plain_rows(
        file,
        lines,
        separator,
        max((line.count(separator) + 1 for line in sample if line.strip()), default=0),
    )


def _is_workbook(file: TextFile, options: dict[str, Any]) -> bool:
    return "xlsx" in options or str(file).lower().endswith((".xlsx", ".xlsm"))


def table_rows(
    file: TextFile, options: dict[str, Any], invalid: Invalid = "refuse"
) -> Iterator[Row]:
    workbook = _is_workbook(file, options)
    return (
        _workbook_rows(file, options.get("sheet"))
        if workbook
        else _text_rows(file, options, invalid)
    )


def read_sheet(
    file: TextFile, languages: tuple[str, str], options: dict[str, Any], invalid: Invalid
) -> Iterator[Pair]:
    """A row may lack cells that are not read. Unless faults are refused, a row that cannot be read has no target."""
    workbook, rows = _is_workbook(file, options), table_rows(file, options, invalid)
    top = list(islice(rows, SAMPLE))
    if not any(cell for _, row in top for cell in row):
        return
    start, places = find_columns(file, [row for _, row in top], languages, options)
    # A cell beyond the header's is half of a sentence that held the separator, unless `columns` vouches for the rest.
    width = len(top[start - 1][1]) if start else MAX_LINE if "columns" in options else 2
    for number, row in chain(top[start:], rows):
        if workbook or not "".join(row).strip():
            row = row + [""] * (max(places) + 1 - len(row))
        if max(places) < len(row) and (workbook or not "".join(row[width:]).strip()):
            source, *target = (row[place] for place in places)
            yield source, target[0] if target else None
        elif invalid == "refuse":
            needed = width if len(row) > width else max(places) + 1
            raise SpaError(
                f"{file}, line {number}: {len(row)} columns, not {needed}. Check it, `columns` and `separator`."
            )
        else:
            yield " | ".join(row), None


def no_formula(text: str) -> str:
    """A cell of CSV or TSV that a spreadsheet shows, and does not run."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
