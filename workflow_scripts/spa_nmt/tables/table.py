"""What a table consists of, and its files."""

import csv
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Generic, get_args

from spa_nmt.common.files import atomic, write_text
from spa_nmt.tables.figures import FIGURE_FORMATS, save
from spa_nmt.tables.grids import Grid, R
from spa_nmt.tables.protocols import Experiment, Inputs, Task


@dataclass
class Table(Generic[R]):
    name: str
    row: type[R]  # a dataclass, whose fields are the columns
    inputs: Callable[
        [Experiment], Inputs
    ]  # plans the jobs that it reads; raises SpaError if the config cannot give it
    rows: Callable[[Task], Iterable[R]]  # the task holds those inputs
    layout: Callable[[list[R]], list[Grid]]
    figures: Mapping[str, Callable[[list[R], Task], Any]] = field(default_factory=dict)
    title: str = ""
    on_request: bool = False  # whether it is left out of the report unless `tables` names it
    options: dict[str, Any] = field(default_factory=dict)  # the schema of its own config keys
    defaults: dict[str, Any] = field(default_factory=dict)

    def files(self) -> list[str]:
        figures = [f"figures/{name}.{suffix}" for name in self.figures for suffix in FIGURE_FORMATS]
        return [*(f"tables/{self.name}.{suffix}" for suffix in ("tsv", "md", "tex")), *figures]

    def write(self, task: Task) -> None:
        rows: list[Any] = list(self.rows(task))
        for name, draw in self.figures.items():
            save(draw(rows, task), task.root / "figures" / name)
        tsv, md, tex = (task.root / name for name in self.files()[:3])
        write_text(md, "\n".join(grid.markdown() for grid in self.layout(rows)))
        write_text(tex, "\n".join(grid.latex() for grid in self.layout(rows)))
        with atomic(tsv) as partial, partial.open("w", encoding="utf-8", newline="") as out:
            writer = csv.writer(out, delimiter="\t", lineterminator="\n")
            writer.writerow(["experiment", *self._columns()])
            for row in rows:
                cells = (
                    f"{cell:.6g}" if isinstance(cell, float) else cell
                    for cell in asdict(row).values()
                )
                writer.writerow([task["experiment"], *cells])

    def _columns(self) -> dict[str, Any]:
        row: Any = self.row
        return {column.name: (*get_args(column.type), column.type)[0] for column in fields(row)}

    def read(self, root: Path) -> list[R]:
        with (root / self.files()[0]).open(encoding="utf-8", newline="") as stream:
            return [
                self.row(
                    **{
                        name: kind(cells[name]) if cells[name] else None
                        for name, kind in self._columns().items()
                    }
                )
                for cells in csv.DictReader(stream, delimiter="\t")
            ]
