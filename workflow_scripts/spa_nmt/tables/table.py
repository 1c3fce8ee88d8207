"""What a table consists of, and how its files are written and read."""

import csv
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, get_args

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic, write_text
from spa_nmt.tables.baseline import LEAD
from spa_nmt.tables.experiment import Experiment, Inputs
from spa_nmt.tables.figures import FIGURE_FORMATS, Figure, save
from spa_nmt.tables.grids import Grid, RowT
from spa_nmt.tables.latex import tabulars
from spa_nmt.tables.task import Task

# This is in every table's key. Raise it when stored tables must be made again.
TABLES_VERSION = 2
_SEEDS_SUFFIX = "seeds.tsv"


@dataclass
class MeanRow:
    """A row whose figures are means over seeds."""

    # For each of those figures, its value at each seed. This is no column.
    by_seed: Mapping[str, Sequence[float | None]] = field(
        default_factory=dict, kw_only=True, compare=False
    )


@dataclass(kw_only=True)
class PairedRow(MeanRow):
    """A row with the columns of `baseline.paired_columns`, which are empty for the baseline."""

    # Each table names the columns after which the first four stand, and the last.
    LEAD_FOLLOWS: ClassVar[str]
    BASELINE_FOLLOWS: ClassVar[str]

    vs_baseline: float | None = None
    vs_ci_low: float | None = None
    vs_ci_high: float | None = None
    p_value: float | None = None
    baseline: str | None = None


class SeedColumns(NamedTuple):
    """The columns, on either side of `seed`, of the TSV that has a row for each seed."""

    names: tuple[str, ...]
    figures: tuple[str, ...]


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
    seed_columns: SeedColumns | None = None  # if its row is a MeanRow
    title: str = ""  # in the report, if it is not the name
    # Whether the report leaves it out, unless the config's `tables` has it.
    on_request: bool = False
    # The schema and the defaults of the config's section that has the table's name.
    options: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)

    def files(self) -> list[str]:
        """Returns the outputs that Snakemake knows of, within the results. The TSV is first.

        Add none. Snakemake ignores the changed key of a job that has an output it has never seen,
        so stored tables would no longer be made again.
        """
        texts = [self._file(suffix) for suffix in ("tsv", "md", "tex")]
        figures = [f"figures/{name}.{suffix}" for name in self.figures for suffix in FIGURE_FORMATS]
        return texts + figures

    def written_files(self, root: Path) -> list[Path]:
        """Returns all that belongs to the table in this results folder."""
        paths = [root / file for file in self.files()]
        if self.seed_columns:
            paths.append(root / self._file(_SEEDS_SUFFIX))
        return paths + sorted(self._further_latex(root).glob("*.tex"))

    def columns(self) -> list[str]:
        return [column.name for column in self._column_fields()]

    def write(self, task: Task) -> None:
        """Computes the table and writes its files. The TSV comes last, as it marks the job done."""
        rows = list(self.rows(task))
        for name, draw in self.figures.items():
            save(draw(rows, task), task.root / "figures" / name)
        grids = self.layout(rows)
        write_text(task.root / self._file("md"), "\n".join(grid.markdown() for grid in grids))
        self._write_latex(task.root, grids)
        if self.seed_columns:
            names, figures = self.seed_columns
            lines = [line for row in rows for line in _seed_lines(row, self.seed_columns)]
            _write_tsv(task, self._file(_SEEDS_SUFFIX), [*names, "seed", *figures], lines)
        columns = self.columns()
        header = [f"vs_{task['baseline']}" if name == LEAD else name for name in columns]
        lines = [[getattr(row, name) for name in columns] for row in rows]
        _write_tsv(task, self._file("tsv"), header, lines)

    def read(self, root: Path) -> list[RowT]:
        """Returns the rows of the TSV in this results folder. An empty cell becomes None."""
        path = root / self._file("tsv")
        with path.open(encoding="utf-8", newline="") as stream:
            (_, *header), *lines = csv.reader(stream, delimiter="\t")
        if len(header) != len(self.columns()):
            raise SpaError(
                f"{path} has other columns than this release writes.",
                f"Make it again with `spa run --force {self.name}`.",
            )
        rows = []
        for _experiment, *cells in lines:
            values = {
                column.name: _read_type(column)(cell) if cell else None
                for column, cell in zip(self._column_fields(), cells, strict=True)
            }
            rows.append(self.row(**values))
        return rows

    def _file(self, suffix: str) -> str:
        return f"tables/{self.name}.{suffix}"

    def _further_latex(self, root: Path) -> Path:
        """Returns the folder that has a file for each LaTeX table after the first."""
        return root / "tables" / self.name

    def _column_fields(self) -> list[Field[Any]]:
        row_class: Any = self.row
        columns = [column for column in fields(row_class) if column not in fields(PairedRow)]
        if not issubclass(row_class, PairedRow):
            return columns
        *lead, baseline = (column for column in fields(PairedRow) if column not in fields(MeanRow))
        columns = _inserted(columns, lead, after=row_class.LEAD_FOLLOWS)
        return _inserted(columns, [baseline], after=row_class.BASELINE_FOLLOWS)

    def _write_latex(self, root: Path, grids: list[Grid]) -> None:
        texts = [named for grid in grids for named in tabulars(grid).items()]
        write_text(root / self._file("tex"), texts[0][1] if texts else "")
        folder = self._further_latex(root)
        shutil.rmtree(folder, ignore_errors=True)  # it may hold the tables of other sets
        for name, text in texts[1:]:
            write_text(folder / f"{name}.tex", text)


def _inserted(columns: list[Field[Any]], new: list[Field[Any]], after: str) -> list[Field[Any]]:
    place = [column.name for column in columns].index(after) + 1
    return [*columns[:place], *new, *columns[place:]]


def _read_type(column: Field[Any]) -> Any:
    """Returns the type that a column is read as. Of a union, that is its first member."""
    union_members = get_args(column.type)
    return union_members[0] if union_members else column.type


def _seed_lines(row: Any, columns: SeedColumns) -> Iterator[list[Any]]:
    """Yields the cells of each of a row's seeds. A figure that the row lacks is left empty."""
    names = [getattr(row, name) for name in columns.names]
    for seed, values in enumerate(zip(*row.by_seed.values(), strict=True), 1):
        figures = dict(zip(row.by_seed, values, strict=True))
        yield [*names, seed, *map(figures.get, columns.figures)]


def _write_tsv(task: Task, file: str, header: list[str], lines: list[list[Any]]) -> None:
    with (
        atomic(task.root / file) as partial,
        partial.open("w", encoding="utf-8", newline="") as out,
    ):
        writer = csv.writer(out, delimiter="\t", lineterminator="\n")
        writer.writerow(["experiment", *header])
        for cells in lines:
            writer.writerow([task["experiment"], *map(_tsv_cell, cells)])


def _tsv_cell(value: Any) -> Any:
    return f"{value:.6g}" if isinstance(value, float) else value
