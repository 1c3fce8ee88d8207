"""What CSV, TSV and XLSX share: a row is a unit, and columns at the end hold its review."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import islice

from spa_nmt.data.delimited import SAMPLE
from spa_nmt.data.headers import columns_titled, titles_of
from spa_nmt.documents.base import Document, InputFile, Policy, Unit, UnitError
from spa_nmt.documents.notes import FIGURES, SEPARATOR, Review, reasons_not_in, split_reasons
from spa_nmt.documents.table_layout import Layout, find_layout
from spa_nmt.segments.segment import Segment

Value = str | float | bool | None

_MARK = "needs_review"
_REASONS = "review_reasons"
_CONFIRMATION = "spa_confirmed"
_COLUMNS_WITHOUT_HEADER = (_MARK, _REASONS, "error_score", "risk", _CONFIRMATION)
# Users have columns called quality and risk too. Ours follow one of these.
_PREDECESSORS = {"quality": ("error_score",), "risk": ("error_score", "quality", "spa_quality")}
_NOT_MARKED = ("", "false", "no", "n", "0", "-", "ok", "falsch", "nein", "faux", "non", "falso")
_KEY_TITLE = re.compile(r"(string[ _-]?)?(id|key|name)")
_CONTEXT_TITLE = re.compile(r"context|msgctxt")
_COMMENT_TITLE = re.compile(r"(developer[ _-]?)?(comment|note|description)s?")
_FIGURE = re.compile(r"|-?\d+([.,]\d+)?(e-\d+)?")


class Grid(ABC):
    """The cells of a text table or of one sheet. Rows count from 1, and columns from 0."""

    title = ""  # of a sheet
    rows: dict[int, list[str]]  # in order, and only those that hold something

    def text(self, row: int, column: int) -> str:
        """Returns what a cell shows, which is nothing beyond the end of its row."""
        cells = self.rows[row]
        return cells[column] if column < len(cells) else ""

    def width(self) -> int:
        """Returns the number of columns that are in use."""
        return max(map(len, self.rows.values()), default=0)

    def line_of(self, row: int) -> int:
        """Returns the line of the file on which a row starts."""
        return row

    def unit_texts(self, row: int, source: int, target: int | None) -> tuple[str, str] | None:
        """Returns a row's source and translation, or None if it holds no unit."""
        if not self.text(row, source).strip():
            return None
        return self.text(row, source), "" if target is None else self.text(row, target)

    @abstractmethod
    def write(self, row: int, column: int, value: Value) -> str:
        """Sets a cell, and returns what reading it would give. Raises a CellError if it cannot."""


class CellError(Exception):
    """A cell cannot be written. The message says which, and why."""


@dataclass
class _Columns:
    """The titles of a grid, which grow as columns are added."""

    grid: Grid
    layout: Layout
    header_row: int | None
    titles: list[str]
    target_title: str

    def find(self, title: str) -> int | None:
        """Returns the column with this title, if there is one."""
        return self.titles.index(title.lower()) if title.lower() in self.titles else None

    def find_or_add(self, title: str) -> int:
        """Returns the column with this title, which is added after all the others if need be."""
        if title.lower() not in self.titles:
            self.titles.append(title.lower())
            if self.header_row is not None:
                self.grid.write(self.header_row, len(self.titles) - 1, title)
        return self.titles.index(title.lower())

    def text(self, row: int, title: str) -> str:
        """Returns a row's cell under a title, or nothing if there is no such column."""
        column = self.find(title)
        return "" if column is None else self.grid.text(row, column).strip()

    def holds_figures(self, column: int) -> bool:
        """Returns whether a column has nothing but numbers below the header."""
        rows = (row for row in self.grid.rows if row > (self.header_row or 0))
        return all(_FIGURE.fullmatch(self.grid.text(row, column).strip()) for row in rows)


class Table(Document):
    """A file of one or more grids. A unit's `place` is its grid's columns and its row."""

    def __init__(self, file: InputFile) -> None:
        super().__init__(file.name)
        self._file = file
        self._figure_titles: dict[tuple[str, str], str] = {}  # by sheet and figure
        self._grids_read = 0

    def layout_of(self, grid: Grid) -> Layout:
        """Returns where a grid's texts are, or raises a ChoiceError."""
        top = list(islice(grid.rows.values(), SAMPLE))
        name = f"{self.name}, sheet '{grid.title}'" if len(self.sheets) > 1 else self.name
        return find_layout(name, top, self._file.languages, self._file.options)

    def add_grid(self, grid: Grid, layout: Layout) -> _Columns:
        """Adds a unit for each row of a grid that has a source."""
        columns = self._columns_of(grid, layout)
        header = [] if columns.header_row is None else grid.rows[columns.header_row]
        if not self._grids_read:
            self.declared = layout.declared
            self.columns = [title.strip() for title in header]

        def described_by(pattern: re.Pattern[str]) -> list[int]:
            titled = columns_titled(header, pattern)
            return [column for column in titled if column not in (layout.source, layout.target)]

        keys = described_by(_KEY_TITLE)[:1]
        contexts = keys + described_by(_CONTEXT_TITLE)
        comments = described_by(_COMMENT_TITLE)
        for row in grid.rows:
            is_body = row > (columns.header_row or 0)
            texts = grid.unit_texts(row, layout.source, layout.target) if is_body else None
            if not texts:
                continue
            source, translation = texts
            unit = Unit(
                f"{grid.title}: row {row}" if self._grids_read else f"row {row}",
                Segment(source),
                translation if translation.strip() else "",
                grid.line_of(row),
                key="|".join([grid.title, *(_texts(grid, row, keys) or [source])]).removeprefix(
                    "|"
                ),
                place=(columns, row),
                languages=layout.declared,
                context=" ".join(_texts(grid, row, contexts)),
                comments=tuple(_texts(grid, row, comments)),
            )
            _read_marks(unit)
            self.add(unit)
        self._grids_read += 1
        body = [row for row in grid.rows if row > (columns.header_row or 0)]
        if body and not any(grid.text(row, layout.source).strip() for row in body):
            self.warn(
                f"The column of sources in {grid.title or self.name} is empty. Check --columns."
            )
        return columns

    def _columns_of(self, grid: Grid, layout: Layout) -> _Columns:
        given = self._file.options.get("columns", [])
        target_title = str(given[1]) if len(given) > 1 else self._file.languages[1] or "translation"
        width = max(grid.width(), (layout.target or 0) + 1)
        if layout.header is not None:
            header_row = list(grid.rows)[layout.header]
            titles = titles_of(grid.rows[header_row])
            titles += [""] * (width - len(titles))
            return _Columns(grid, layout, header_row, titles, target_title)

        columns = _Columns(grid, layout, None, [""] * width, target_title)
        if layout.target is None:
            columns.find_or_add(target_title)
        earlier_marks = _untitled_marks(columns)
        if earlier_marks is not None:
            columns.titles = columns.titles[:earlier_marks]
        columns.titles += _COLUMNS_WITHOUT_HEADER
        if "header" not in self._file.options:
            self.warn(
                f"{self.name} seems to have no header, so its first row is read as text. "
                "Add --header if it has one, or --no-header if it has none."
            )
        return columns

    def fill(self, unit: Unit, translation: str) -> None:
        columns, _ = unit.place
        unit.translation = self._write(unit, self._target_column(columns), translation)

    def _target_column(self, columns: _Columns) -> int:
        if columns.layout.target is None:
            return columns.find_or_add(columns.target_title)
        return columns.layout.target

    def mark(self, unit: Unit, policy: Policy) -> None:
        if not unit.marked:
            self._write(unit, self._review_column(unit, _MARK), True)
        unit.marked = True

    def unmark(self, unit: Unit) -> None:
        columns, row = unit.place
        self._write(unit, self._review_column(unit, _MARK), False)
        unit.marked = False
        if columns.text(row, _CONFIRMATION):
            self._write(unit, columns.find_or_add(_CONFIRMATION), None)
        if unit.translation:  # otherwise its reasons are someone's remarks on the source
            self._write(unit, self._review_column(unit, _REASONS), None)
            for name in FIGURES:
                title = self._figure_title(columns, name)
                if columns.text(row, title):
                    self._write(unit, columns.find_or_add(title), None)

    def annotate(self, unit: Unit, review: Review) -> None:
        """Adds to the reasons that are there, since a cell does not say whose they are."""
        columns, row = unit.place
        mark_column = self._review_column(unit, _MARK)
        if not columns.text(row, _MARK):
            self._write(unit, mark_column, False)

        earlier = columns.text(row, _REASONS)
        added = reasons_not_in(review.reasons, (earlier,))
        if added:
            reasons = SEPARATOR.join(filter(None, [earlier, *added]))
            self._write(unit, self._review_column(unit, _REASONS), reasons)

        for name in FIGURES:
            figure = getattr(review, name)
            title = self._figure_title(columns, name)
            if figure is not None and (columns.header_row is not None or title in columns.titles):
                self._write(unit, columns.find_or_add(title), round(figure, 3))
        if columns.text(row, _CONFIRMATION) != review.confirmation:
            self._write(unit, columns.find_or_add(_CONFIRMATION), review.confirmation)

    def _review_column(self, unit: Unit, title: str) -> int:
        """Returns one of our columns. The translations' comes first, then these three together."""
        columns, _ = unit.place
        try:
            self._target_column(columns)
            for needed in (_MARK, _REASONS, self._figure_title(columns, "error_score")):
                columns.find_or_add(needed)
        except CellError as error:
            raise UnitError(f"{self.name}: {error}", unit.key) from None
        return columns.find_or_add(title)

    def _figure_title(self, columns: _Columns, name: str) -> str:
        """Returns a figure's own name, or `spa_` and that where the user may have such a column."""
        key = (columns.grid.title, name)
        if key in self._figure_titles:
            return self._figure_titles[key]
        column = columns.find(name)
        position = len(columns.titles) if column is None else column
        is_in_our_place = (
            name not in _PREDECESSORS or columns.titles[position - 1] in _PREDECESSORS[name]
        )
        is_ours = is_in_our_place and (column is None or columns.holds_figures(column))
        title = name if is_ours and f"spa_{name}" not in columns.titles else f"spa_{name}"
        if column is not None:  # a column that is yet to be added may find another place
            self._figure_titles[key] = title
        return title

    def _write(self, unit: Unit, column: int, value: Value) -> str:
        columns, row = unit.place
        try:
            return columns.grid.write(row, column, value)
        except CellError as error:
            raise UnitError(f"{self.name}: {error}", unit.key) from None


def _texts(grid: Grid, row: int, columns: list[int]) -> list[str]:
    return list(filter(None, (grid.text(row, column).strip() for column in columns)))


def _read_marks(unit: Unit) -> None:
    columns, row = unit.place
    unit.marked = columns.text(row, _MARK).lower() not in _NOT_MARKED
    if unit.marked:
        unit.mark_reasons = tuple(split_reasons(columns.text(row, _REASONS)))
    else:
        unit.confirmed = columns.text(row, _CONFIRMATION) == unit.fingerprint


def _untitled_marks(columns: _Columns) -> int | None:
    """Returns the column at which an earlier review of a table without a header put its marks."""
    grid = columns.grid
    last_text = max(columns.layout.source, columns.layout.target or 0)
    for column in range(
        max(last_text + 1, grid.width() - len(_COLUMNS_WITHOUT_HEADER)), grid.width()
    ):
        marks = {grid.text(row, column).lower() for row in grid.rows} - {""}
        has_figures = any(grid.text(row, column + 3) for row in grid.rows)
        are_figures = columns.holds_figures(column + 2) and columns.holds_figures(column + 3)
        if marks and marks <= {"true", "false"} and has_figures and are_figures:
            return column
    return None
