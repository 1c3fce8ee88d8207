"""What CSV, TSV and XLSX share: a row is a unit, and columns at the end hold its review."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from spa_nmt.documents.base import Document, InputFile, Policy, Unit, UnitError
from spa_nmt.documents.formats.table.columns import CONFIRMATION, REASONS, Columns
from spa_nmt.documents.formats.table.grid import CellError, Grid, Value
from spa_nmt.documents.formats.table.layout import Layout, find_layout
from spa_nmt.documents.notes import (
    FIGURES,
    SEPARATOR,
    UNJUDGED,
    Review,
    reasons_not_in,
    split_reasons,
)
from spa_nmt.documents.sheets.delimited import SAMPLE
from spa_nmt.documents.sheets.titles import (
    COMMENT_TITLE,
    CONTEXT_TITLE,
    KEY_TITLE,
    MARK,
    columns_titled,
)
from spa_nmt.segments.segment import Segment


class Table(Document):
    """A file of one or more grids. A unit's `place` is its grid's columns and its row."""

    def __init__(self, file: InputFile) -> None:
        super().__init__(file.name)
        self._file = file
        self._columns_of_grids: list[Columns] = []

    def layout_of(self, grid: Grid) -> Layout:
        """Returns where a grid's texts are, or raises a ChoiceError."""
        top = list(islice(grid.rows.values(), SAMPLE))
        name = f"{self.name}, sheet '{grid.title}'" if len(self.sheets) > 1 else self.name
        return find_layout(name, top, self._file.languages, self._file.options)

    def add_grid(self, grid: Grid, layout: Layout) -> Columns:
        """Adds a unit for each row of a grid that has a source."""
        given = self._file.options.get("columns", [])
        new_title = str(given[1]) if len(given) > 1 else self._file.languages[1] or "translation"
        columns = Columns(grid, layout, new_title)
        if not self._columns_of_grids:
            self.declared = layout.declared
            self.columns = [title.strip() for title in columns.header]
        self._add_units(columns)
        self._columns_of_grids.append(columns)
        self.columns_read.append(_described(columns, names_sheet=len(self.sheets) > 1))

        if layout.header is None and "header" not in self._file.options:
            self.warn(
                f"{self.name} seems to have no header, so its first row is read as text.",
                flag_advice="Add --header if it has one, or --no-header if it has none.",
            )
        body = columns.body
        if body and not any(grid.text(row, layout.source).strip() for row in body):
            self.warn(
                f"The column of sources in {grid.title or self.name} is empty.",
                flag_advice="Check --columns.",
            )
        return columns

    def _add_units(self, columns: Columns) -> None:
        grid, layout = columns.grid, columns.layout

        def described_by(pattern: re.Pattern[str]) -> list[int]:
            titled = columns_titled(columns.header, pattern)
            return [column for column in titled if column not in (layout.source, layout.target)]

        keys = described_by(KEY_TITLE)[:1]
        contexts = keys + described_by(CONTEXT_TITLE)
        comments = described_by(COMMENT_TITLE)
        for row in columns.body:
            texts = grid.unit_texts(row, layout.source, layout.target)
            if not texts:
                continue
            source, translation = texts
            key_parts = [grid.title, *(_texts(grid, row, keys) or [source])]
            unit = Unit(
                f"{grid.title}: row {row}" if self._columns_of_grids else f"row {row}",
                Segment(source),
                translation if translation.strip() else "",
                grid.line_of(row),
                key="|".join(key_parts).removeprefix("|"),
                place=(columns, row),
                languages=layout.declared,
                context=" ".join(_texts(grid, row, contexts)),
                comments=tuple(_texts(grid, row, comments)),
                marked=columns.is_marked(row),
            )
            if unit.marked:
                unit.mark_reasons = tuple(split_reasons(columns.text(row, REASONS)))
            else:
                unit.confirmed = columns.text(row, CONFIRMATION) == unit.fingerprint
            self.add(unit)

    def fill(self, unit: Unit, translation: str) -> None:
        columns, row = unit.place
        self._fill(unit, translation, model=columns.grid.rows[row][columns.layout.source])

    def _fill(self, unit: Unit, translation: str, model: str) -> None:
        columns, row = unit.place
        with self._writing(unit):
            unit.translation = columns.grid.write(row, columns.target(), translation, model)

    def mark(self, unit: Unit, policy: Policy) -> None:
        if not unit.marked:
            self._write(unit, MARK, value=True)
        unit.marked = True

    def unmark(self, unit: Unit) -> None:
        self._write(unit, MARK, value=False)
        unit.marked = False
        self._clear(unit, CONFIRMATION)
        if unit.translation:  # otherwise its reasons are someone's remarks on the source
            for name in (REASONS, *FIGURES):
                self._clear(unit, name)

    def annotate(self, unit: Unit, review: Review) -> None:
        """Adds to the reasons that are there, since a cell does not say whose they are."""
        columns, row = unit.place
        with self._writing(unit):
            columns.for_writing(MARK)
        is_unjudged = review.unjudged or review.has_passed_only_checks
        if is_unjudged and not unit.marked:  # "false" would say that it passed
            self._clear(unit, MARK)
        elif not columns.text(row, MARK):
            self._write(unit, MARK, value=False)

        earlier = columns.text(row, REASONS)
        kept = [part for part in earlier.split(SEPARATOR) if part and not part.startswith(UNJUDGED)]
        added = reasons_not_in(review.reasons, (earlier,))
        reasons = SEPARATOR.join([*kept, *added, *review.why_unjudged])
        if reasons != earlier:
            self._write(unit, REASONS, reasons)

        for name in FIGURES:
            figure = getattr(review, name)
            if figure is not None and columns.has_place_for(name):
                self._write(unit, name, round(figure, 3))
        if review.risk is None and not review.confirmation:
            self._clear(unit, "risk")
        if columns.text(row, CONFIRMATION) != review.confirmation:
            self._write(unit, CONFIRMATION, review.confirmation)

    def take_over(self, unit: Unit, earlier: Document, earlier_unit: Unit) -> None:
        columns, _ = unit.place
        earlier_columns, row = earlier_unit.place
        as_written = earlier_columns.grid.rows[row][earlier_columns.target()]
        self._fill(unit, earlier_unit.translation, model=as_written)
        for name in (MARK, REASONS, *FIGURES, CONFIRMATION):
            text = earlier_columns.text(row, name)
            if not text or not columns.has_place_for(name):
                continue
            if name == MARK:
                self._write(unit, name, earlier_unit.marked)
            else:
                self._write(unit, name, _as_figure(text) if name in FIGURES else text)

    def other_texts(self) -> Iterator[tuple[int, str]]:
        """These are the cells of other languages, and of any other column."""
        for columns in self._columns_of_grids:
            grid = columns.grid
            keys = columns_titled(columns.header, KEY_TITLE)
            others = [column for column in columns.others() if column not in keys]
            for row in columns.body:
                yield from ((grid.line_of(row), text) for text in _texts(grid, row, others))

    def _write(self, unit: Unit, name: str, value: Value) -> None:
        columns, row = unit.place
        with self._writing(unit):
            columns.grid.write(row, columns.for_writing(name), value)

    def _clear(self, unit: Unit, name: str) -> None:
        columns, row = unit.place
        if columns.text(row, name):
            self._write(unit, name, None)

    @contextmanager
    def _writing(self, unit: Unit) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            raise UnitError(f"{self.name}: {error.cause}", error.remedy, key=unit.key) from None


def _texts(grid: Grid, row: int, columns: list[int]) -> list[str]:
    return list(filter(None, (grid.text(row, column).strip() for column in columns)))


def _as_figure(text: str) -> Value:
    try:
        return float(text)
    except ValueError:  # a spreadsheet has saved it with a decimal comma
        return text


def _described(columns: Columns, names_sheet: bool) -> str:
    """Returns a sentence that says which columns were read."""

    def name_of(column: int) -> str:
        title = columns.header[column].strip() if column < len(columns.header) else ""
        return f"the column '{title}'" if title else f"column {column + 1}"

    source, target = columns.layout.source, columns.layout.target
    subject = f"In the sheet '{columns.grid.title}', sources" if names_sheet else "Sources"
    if target is not None:
        place = f"in {name_of(target)}"
    elif columns.header:
        place = f"go into a new column, '{columns.new_title}'"
    else:
        place = "go into a new column"
    return f"{subject} are in {name_of(source)}, and translations {place}."
