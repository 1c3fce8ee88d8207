"""What a table consists of, and how its files are written and read."""

import csv
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Generic, get_args

from spa_nmt.common.files import atomic, write_text
from spa_nmt.tables.figures import FIGURE_FORMATS, Figure, save
from spa_nmt.tables.grids import Grid, RowT
from spa_nmt.tables.protocols import Experiment, Inputs, Task


@dataclass
class Table(Generic[RowT]):
    """A table of results: a long TSV for programs, and grids and figures for people."""

    name: str
    # A dataclass, whose fields are the TSV's columns.
    row: type[RowT]
    # Plans the jobs that the table reads. It raises SpaError if the config cannot give the table.
    inputs: Callable[[Experiment], Inputs]
    # Computes the rows, from a task that holds those inputs.
    rows: Callable[[Task], Iterable[RowT]]
    # Arranges the rows for Markdown, LaTeX and the report.
    layout: Callable[[list[RowT]], list[Grid]]
    figures: Mapping[str, Callable[[list[RowT], Task], Figure]] = field(default_factory=dict)
    title: str = ""  # in the report, if it is not the name
    on_request: bool = (
        False  # whether the report leaves it out, unless the config's `tables` has it
    )
    # The schema and the defaults of the config's section that has the table's name.
    options: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)

    def files(self) -> list[str]:
        """Returns the paths of all that it writes, within the results folder. The TSV is first."""
        texts = [self._file(suffix) for suffix in ("tsv", "md", "tex")]
        figures = [f"figures/{name}.{suffix}" for name in self.figures for suffix in FIGURE_FORMATS]
        return texts + figures

    def write(self, task: Task) -> None:
        """Computes the table and writes its files. The TSV comes last, as it marks the job done."""
        rows = list(self.rows(task))
        for name, draw in self.figures.items():
            save(draw(rows, task), task.root / "figures" / name)
        grids = self.layout(rows)
        write_text(task.root / self._file("md"), "\n".join(grid.markdown() for grid in grids))
        write_text(task.root / self._file("tex"), "\n".join(grid.latex() for grid in grids))
        self._write_tsv(task.root / self._file("tsv"), task["experiment"], rows)

    def read(self, root: Path) -> list[RowT]:
        """Returns the rows of the TSV in this results folder. An empty cell becomes None."""
        column_types = self._column_types()
        rows = []
        with (root / self._file("tsv")).open(encoding="utf-8", newline="") as stream:
            for cells in csv.DictReader(stream, delimiter="\t"):
                values = {
                    name: column_type(cells[name]) if cells[name] else None
                    for name, column_type in column_types.items()
                }
                rows.append(self.row(**values))
        return rows

    def _file(self, suffix: str) -> str:
        return f"tables/{self.name}.{suffix}"

    def _column_types(self) -> dict[str, Any]:
        """Returns the type that each column is read as. Of a union, that is its first member."""
        row_class: Any = self.row
        types = {}
        for column in fields(row_class):
            union_members = get_args(column.type)
            types[column.name] = union_members[0] if union_members else column.type
        return types

    def _write_tsv(self, path: Path, experiment: str, rows: list[Any]) -> None:
        with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as out:
            writer = csv.writer(out, delimiter="\t", lineterminator="\n")
            writer.writerow(["experiment", *self._column_types()])
            for row in rows:
                writer.writerow([experiment, *map(_tsv_cell, asdict(row).values())])


def _tsv_cell(value: Any) -> Any:
    return f"{value:.6g}" if isinstance(value, float) else value
