"""`metrics`: each system's mean score by each plug-in metric."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.evaluation.bootstrap import interval, resample_counts, two_std
from spa_nmt.evaluation.metrics import sentence_scores
from spa_nmt.tables.grids import Cell, Grid, bracketed, grouped, pivot
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.table import Table
from spa_nmt.tables.translations import translations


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
    plugins = [plugin for plugin in experiment.config["plugins"] if plugin["metric"]]
    if not plugins:
        raise SpaError(
            "`metrics` needs a plug-in with @register_metric. "
            "`spa docs extending` has one for COMET."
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
    for test_set, text_ref in task["references"].items():
        text = task.text_set(text_ref)
        sources = text["sources"]
        weights = resample_counts(len(sources), task["bootstrap"]) / len(sources)
        for (system, runs), metric in product(task["systems"].items(), task["metrics"]):
            by_seed = []
            for run in runs:
                texts = translations(task, run[test_set])
                scores = sentence_scores(metric, sources, texts, text["references"])
                by_seed.append(weights @ scores)
            means = np.array(by_seed)  # [seeds, 1 + resamples]
            low, high = interval(means.mean(0))
            value = float(means[:, 0].mean())
            yield Row(system, test_set, metric, value, two_std(means[:, 0]), low, high)


def _cell(row: Row) -> Cell:
    return (row.system,), row.metric, bracketed(".4g", row.value, row.ci_low, row.ci_high)


def layout(rows: list[Row]) -> list[Grid]:
    return [
        pivot(f"Metrics on {test_set} (95% interval)", ["System"], map(_cell, group))
        for test_set, group in grouped(rows, "test_set")
    ]


TABLE = Table("metrics", Row, inputs, rows, layout)
