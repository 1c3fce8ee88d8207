"""`topk`: BLEU and AUROC by the number of stored classes."""

from collections.abc import Iterator
from dataclasses import dataclass

from spa_nmt.tables.grids import Grid, amount, pivot
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.sweep import SYSTEMS, sweep, sweep_cell, sweep_inputs, swept_systems
from spa_nmt.tables.table import Table


@dataclass
class Row:
    system: str
    k: str | int
    store_bytes: int
    dataset: str
    metric: str
    value: float
    value_2std: float | None


def inputs(experiment: Experiment) -> Inputs:
    names, values = (
        swept_systems(experiment, "topk", ("student",), "spa_laplace"),
        experiment.config["topk"]["k"],
    )
    return sweep_inputs(
        experiment, {name: {k: experiment.runs(name, k=k) for k in values} for name in names}
    )


def rows(task: Task) -> Iterator[Row]:
    for system, point, found in sweep(task):
        stored = sum(
            sum(task.result(shard)["files"].values()) for shard in point["runs"][0]["stores"]
        )
        yield Row(system, point["value"], stored, *found)


def layout(rows: list[Row]) -> list[Grid]:
    units = (" B", " kB", " MB", " GB", " TB")
    cells = (
        ((r.system, r.k, amount(r.store_bytes, units) if r.store_bytes else "none"), *sweep_cell(r))
        for r in rows
    )
    return [
        pivot("BLEU and AUROC by the number of stored classes", ["System", "k", "Store"], cells)
    ]


TABLE = Table("topk", Row, inputs, rows, layout, title="Stored classes", on_request=True)
TABLE.options = {
    "k": {"type": "array", "items": {"$ref": "k"}, "minItems": 1, "uniqueItems": True},
    "systems": SYSTEMS,
}
TABLE.defaults = {"k": [32, 128, "full"]}
