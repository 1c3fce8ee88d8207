"""CSV, TSV and XLSX with named columns, and plain lines. A table gains columns for the translation and its review."""

import csv
import io
import json
import re
import zipfile
from abc import abstractmethod
from contextlib import suppress
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.progress import log
from spa_nmt.data.headers import titled_columns
from spa_nmt.data.sheets import SAMPLE, dialect, no_formula
from spa_nmt.documents.base import Document, Review, Unit
from spa_nmt.segments.masking import Segment

MOST_UNPACKED = 500_000_000  # bytes in a workbook
_REVIEW_COLUMNS = ("needs_review", "review_reasons", "error_score")


class NoHeaderError(SpaError):
    pass


def _decoded(name: str, content: bytes, encoding: str | None) -> tuple[str, str]:
    try:
        return content.decode(encoding := encoding or json.detect_encoding(content)), encoding
    except (UnicodeError, LookupError) as error:
        raise SpaError(
            f"{name} cannot be read ({error}). Save it as UTF-8, or name its --encoding, such as cp1252."
        ) from None


def _separator(
    name: str, sample: list[str], languages: tuple[str, str], columns: list[int | str]
) -> str:
    """The mark that gives the widest header."""

    def width(mark: str) -> tuple[bool, int]:
        rows = [line.split(mark) for line in sample]
        with suppress(SpaError):
            if found := titled_columns(name, rows, languages, columns):
                return True, len(rows[found[0]])
        return False, len(rows[0])

    return max("\t,;|" if name.lower().endswith((".tsv", ".tab")) else ",;\t|", key=width)


class _Table(Document):
    def __init__(
        self, name: str, rows: list[list[Any]], languages: tuple[str, str], columns: list[int | str]
    ) -> None:
        top = [[cell if isinstance(cell, str) else "" for cell in row] for row in rows[:SAMPLE]]
        if not (found := titled_columns(name, top, languages, columns)):
            raise NoHeaderError(
                f"{name} has no column 'source' or '{languages[0]}'. Name them: --columns SOURCE,TRANSLATION."
            )
        self._header, source, target = found
        self._titles = [cell.strip().lower() for cell in top[self._header]]
        self._width = max(map(len, rows))
        self._target = (
            str(columns[1] if columns[1:] else languages[1]) if target is None else target
        )
        self.units = []
        for number, row in enumerate(rows[self._header + 1 :], self._header + 1):
            text, given = (
                row[place] if place is not None and place < len(row) else None
                for place in (source, target)
            )
            if isinstance(text, str) and text.strip():
                given = "" if given is None or not str(given).strip() else str(given)
                self.units.append(Unit(f"row {number + 1}", Segment(text), given, number, number))

    @abstractmethod
    def _set(self, row: int, column: int, value: Any) -> None: ...

    def _column(self, title: int | str) -> int:
        """It is added after all the others, if it is not there."""
        if isinstance(title, str) and title.lower() not in self._titles:
            self._titles += [*[""] * (self._width - len(self._titles)), title.lower()]
            self._set(self._header, len(self._titles) - 1, title)
        return title if isinstance(title, int) else self._titles.index(title.lower())

    def fill(self, unit: Unit, translation: str) -> None:
        self._set(unit.place, self._column(self._target), translation)

    def mark(self, unit: Unit, review: Review, machine: bool) -> None:
        values = (
            review.needed,
            "; ".join(review.reasons),
            review.error_score and round(review.error_score, 3),
        )
        quality = [] if review.quality is None else [("quality", round(review.quality, 3))]
        for title, value in (*zip(_REVIEW_COLUMNS, values, strict=True), *quality):
            self._set(unit.place, self._column(title), value)


class TextTable(_Table):
    def __init__(
        self, name: str, content: bytes, languages: tuple[str, str], options: dict[str, Any]
    ) -> None:
        text, self._encoding = _decoded(name, content, options.get("encoding"))
        self._name, self._end = name, next(iter(re.findall(r"\r\n?|\n", text[:1_000_000])), "\n")
        sample = re.split(r"\r\n?|\n", text, maxsplit=SAMPLE)[:SAMPLE]
        separator = options.get("separator") or _separator(
            name, sample, languages, options.get("columns", [])
        )
        self._separator, self._quoted = dialect(name, sample, options | {"separator": separator})
        # A spreadsheet quotes only the cells that need it.
        self._quoted = options.get(
            "quoted",
            self._quoted or bool(re.search(r'(?m)(^|\t)"[^"]*(""|\n)([^"]|"")*"(\t|\r?$)', text)),
        )
        reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self._separator,
            quoting=csv.QUOTE_MINIMAL if self._quoted else csv.QUOTE_NONE,
            strict=True,
        )
        try:
            self._rows = list(reader)
        except csv.Error as error:
            raise SpaError(
                f"{name}, line {reader.line_num}: {error}. If its quotes are text, add --no-quoted."
            ) from None
        super().__init__(name, self._rows, languages, options.get("columns", []))
        for number, row in enumerate(self._rows[self._header :], self._header + 1):
            if "".join(row[len(self._rows[self._header]) :]).strip():
                raise SpaError(
                    f"{name}, row {number}: more cells than the header has. Quote text that holds '{self._separator}'."
                )
        for unit in self.units:
            unit.translation = re.sub(r"^'(?=\s*[=+@-])", "", unit.translation)

    def _set(self, row: int, column: int, value: Any) -> None:
        text = (
            no_formula(value)
            if isinstance(value, str)
            else ""
            if value is None
            else str(value).lower()
        )
        self._rows[row] += [""] * (column + 1 - len(self._rows[row]))
        self._rows[row][column] = (
            text if self._quoted else re.sub(f"[\r\n{self._separator}]", " ", text)
        )

    def to_bytes(self) -> bytes:
        for row in self._rows[self._header :]:
            row += [""] * (len(self._titles) - len(row)) * bool(row)
        if self._quoted:
            lines = []
            for row in self._rows:  # only with CRLF as the terminator does csv quote both CR and LF
                csv.writer(line := io.StringIO(), delimiter=self._separator).writerow(row)
                lines.append(line.getvalue()[:-2])
        else:
            lines = [self._separator.join(row) for row in self._rows]
        try:
            return "".join(line + self._end for line in lines).encode(self._encoding)
        except UnicodeEncodeError:
            log.warning(
                f"Warning: {self._encoding} cannot spell the translations of {self._name}, so they are in UTF-8."
            )
            self._encoding = "utf-8-sig"
            return self.to_bytes()


class Workbook(_Table):
    def __init__(
        self, name: str, content: bytes, languages: tuple[str, str], options: dict[str, Any]
    ) -> None:
        from openpyxl import load_workbook

        try:
            members = zipfile.ZipFile(io.BytesIO(content)).infolist()
            if sum(own.file_size for own in members) > MOST_UNPACKED:
                raise ValueError(f"it unpacks to over {MOST_UNPACKED:,} bytes")
            self._book = load_workbook(
                io.BytesIO(content), rich_text=True, keep_vba=name.lower().endswith(".xlsm")
            )
        except Exception as error:  # openpyxl passes on whatever zip and XML raise
            raise SpaError(
                f"{name} is not a workbook that can be read ({error}). Save it as .xlsx again."
            ) from None
        if any(own.filename.startswith("xl/drawings/drawing") for own in members):
            log.warning(
                f"Warning: the charts and drawings of {name} may not all be kept. Check the result."
            )
        if (sheet := options.get("sheet")) and sheet not in self._book.sheetnames:
            raise SpaError(
                f"{name} has no sheet '{sheet}'. Choose from: {', '.join(self._book.sheetnames)}."
            )
        self._page = self._book[sheet] if sheet else self._book.worksheets[0]
        if self._page.max_row * self._page.max_column > MOST_UNPACKED // 50:
            raise SpaError(
                f"{name} reaches to {self._page.dimensions}, which is too far. Delete its unused rows and columns."
            )

        def value(cell: Any) -> Any:
            """A formula is no text to translate, but it does fill a cell."""
            return (
                [cell.value]
                if cell.data_type == "f"
                else str(cell.value)
                if cell.data_type == "s"
                else cell.value
            )

        rows = [[value(cell) for cell in row] for row in self._page.iter_rows()]
        super().__init__(name, rows, languages, options.get("columns", []))

    def _set(self, row: int, column: int, value: Any) -> None:
        cell = self._page.cell(row + 1, column + 1)
        if cell.coordinate in self._page.merged_cells:
            raise SpaError(
                f"The cell {cell.coordinate} is merged with others, so it cannot be filled. Unmerge it."
            )
        cell.value = (
            re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f]", "", value) or None
            if isinstance(value, str)
            else value
        )
        if isinstance(cell.value, str):
            cell.data_type = "s"  # never a formula

    def to_bytes(self) -> bytes:
        self._book.save(out := io.BytesIO())
        return out.getvalue()


class Lines(Document):
    """Plain text, which has no place for marks. Its translation takes its place."""

    def __init__(self, name: str, content: bytes, encoding: str | None = None) -> None:
        self._lines = _decoded(name, content, encoding)[0].replace("\r\n", "\n").split("\n")
        self._lines = self._lines[: -1 if not self._lines[-1] else None]
        self.units = [
            Unit(f"line {n + 1}", Segment(line), "", n, n) for n, line in enumerate(self._lines)
        ]

    def fill(self, unit: Unit, translation: str) -> None:
        self._lines[unit.place] = " ".join(translation.splitlines())

    def mark(self, unit: Unit, review: Review, machine: bool) -> None:
        pass

    def to_bytes(self) -> bytes:
        return "".join(f"{line}\n" for line in self._lines).encode()
