"""`metrics`: each system's mean score by each plug-in metric."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.evaluation.bootstrap import interval, resample_counts, two_std
from spa_nmt.evaluation.metrics import sentence_scores
from spa_nmt.tables.grids import Grid, bracketed, grouped, pivot
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.quality import translations
from spa_nmt.tables.table import Table


@dataclass
class Row:
    system: str
    test_set: str
    metric: str
    value: float
    value_2std: float | None
    ci_low: float
    ci_high: float


def inputs(experiment: Experiment) -> Inputs:
    if not (plugins := [plugin for plugin in experiment.config["plugins"] if plugin["metric"]]):
        raise SpaError(
            "`metrics` needs a plug-in with @register_metric. `spa docs extending` has one for COMET."
        )
    return {
        "references": experiment.references(),
        "systems": {
            name: [experiment.records(model, experiment.scored) for model in experiment.runs(name)]
            for name in experiment.compare
        },
        "plugins": [plugin["sha256"] for plugin in plugins],
        "metrics": [name for plugin in plugins for name in plugin["metric"]],
        **experiment.evaluation("bootstrap"),
    }


def rows(task: Task) -> Iterator[Row]:
    task.load_plugins()
    for name, ref in task["references"].items():
        text = task.text_set(ref)
        weights = resample_counts(len(text["sources"]), task["bootstrap"]) / len(text["sources"])
        for (system, runs), metric in product(task["systems"].items(), task["metrics"]):
            made = (translations(task, run[name]) for run in runs)
            means = np.array(
                [
                    weights @ sentence_scores(metric, text["sources"], own, text["references"])
                    for own in made
                ]
            )
            yield Row(
                system,
                name,
                metric,
                float(means[:, 0].mean()),
                two_std(means[:, 0]),
                *interval(means.mean(0)),
            )


def layout(rows: list[Row]) -> list[Grid]:
    def cell(row: Row) -> tuple[tuple[str], str, str]:
        return (row.system,), row.metric, bracketed(".4g", row.value, row.ci_low, row.ci_high)

    return [
        pivot(f"Metrics on {name} (95% interval)", ["System"], map(cell, own))
        for name, own in grouped(rows, "test_set")
    ]


TABLE = Table("metrics", Row, inputs, rows, layout)
