"""`ensemble_size`: BLEU and AUROC by the number of members."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from spa_nmt.tables.figures import panels
from spa_nmt.tables.grids import Grid, distinct, pivot, where
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.sweep import SYSTEMS, sweep, sweep_cell, sweep_inputs, swept_systems
from spa_nmt.tables.table import Table


@dataclass
class Row:
    system: str
    members: int
    dataset: str
    metric: str
    value: float
    value_2std: float | None


def inputs(experiment: Experiment) -> Inputs:
    points, config = {}, experiment.config
    for name in swept_systems(
        experiment, TABLE.name, ("ensemble", "snapshots"), "snapshot_ensemble"
    ):
        most = config[TABLE.name]["members"]
        if "pretrained" in config and experiment.systems[name]["kind"] == "ensemble":
            most = min(most, len(config["pretrained"]["checkpoints"]))
        points[name] = {
            count: [experiment.models.model(name, 1, members=count)] for count in range(1, most + 1)
        }
    return sweep_inputs(experiment, points)


def rows(task: Task) -> Iterator[Row]:
    return (Row(system, point["value"], *found) for system, point, found in sweep(task))


def layout(rows: list[Row]) -> list[Grid]:
    cells = (((row.system, row.members), *sweep_cell(row)) for row in rows)
    return [pivot("BLEU and AUROC by the number of members", ["System", "Members"], cells)]


def figure(rows: list[Row], _: Task) -> Any:
    subjects = list(dict.fromkeys((row.metric, row.dataset) for row in rows))
    drawn, every = panels(len(subjects))
    for axes, (metric, dataset) in zip(every, subjects, strict=True):
        for n, system in enumerate(distinct(rows, "system")):
            own = where(rows, system=system, metric=metric, dataset=dataset)
            axes.plot(
                [row.members for row in own],
                [row.value for row in own],
                "o-",
                ms=3,
                color=f"C{n}",
                label=system,
            )
        axes.set(title=dataset, xlabel="Members", ylabel=metric.upper().replace("_", " of "))
        axes.xaxis.get_major_locator().set_params(integer=True)
    return drawn


TABLE: Table[Row] = Table(
    "ensemble_size", Row, inputs, rows, layout, {"ensemble_size": figure}, on_request=True
)
TABLE.options, TABLE.defaults = {"members": {"$ref": "count"}, "systems": SYSTEMS}, {"members": 10}
