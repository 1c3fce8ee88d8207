"""BLEU and AUROC as one setting varies, which two tables show."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.evaluation.bootstrap import two_std
from spa_nmt.evaluation.detection import auroc
from spa_nmt.tables.detectors import run_scores
from spa_nmt.tables.grids import number
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.quality import scorers, translations

SYSTEMS = {"$ref": "names"}


def swept_systems(
    experiment: Experiment, table: str, kinds: tuple[str, ...], fallback: str
) -> list[str]:
    """Those that the table's `systems` key names, or else the suitable ones in `compare`."""
    usual = [name for name in experiment.compare if experiment.systems[name]["kind"] in kinds]
    usual = [
        n
        for n in usual
        if experiment.systems[n].get("teacher", "snapshot_ensemble") == "snapshot_ensemble"
    ]
    names = experiment.config[table].get("systems") or usual or [fallback]
    for name in names:
        if experiment.systems[name]["kind"] not in kinds:
            raise SpaError(f"{table}.systems: {name} is not a system like {fallback}. Remove it.")
    return names


def sweep_inputs(experiment: Experiment, points: dict[str, dict[Any, list[Any]]]) -> Inputs:
    """From each system's models at each value."""
    sets = list(dict.fromkeys([*experiment.scored, experiment.tests[0], *experiment.ood]))

    def point(value: Any, models: list[Any]) -> Inputs:
        return {
            "value": value,
            "runs": [{"records": experiment.records(m, sets), "stores": m.stores} for m in models],
        }

    systems = {name: [point(*item) for item in values.items()] for name, values in points.items()}
    detection = {
        "in_domain": experiment.tests[0],
        "ood": experiment.ood,
        **experiment.evaluation("beam_temperature"),
    }
    return {"references": experiment.references(), "systems": systems, **detection}


def sweep(task: Task) -> Iterator[tuple[str, dict[str, Any], tuple[str, str, float, float | None]]]:
    """A system, a point, and there a set, a metric, and its mean and 2std over seeds."""
    bleus = scorers(task)
    for system, point in (
        (system, point) for system, points in task["systems"].items() for point in points
    ):
        values = defaultdict(list)
        for run in point["runs"]:
            for name, bleu in bleus.items():
                values[name, "bleu"].append(bleu.score(translations(task, run["records"][name])))
            inside = (scores := run_scores(task, run))[task["in_domain"]]
            for name, measure in product(
                task["ood"], [measure for measure in ("TU", "KU") if measure in inside]
            ):
                values[name, f"auroc_{measure}"].append(
                    auroc(inside[measure], scores[name][measure])
                )
        for (name, metric), seeds in values.items():
            yield system, point, (name, metric, float(np.mean(seeds)), two_std(seeds))


def sweep_cell(row: Any) -> tuple[str, str]:
    """Its column and its text."""
    column = f"{row.dataset} {row.metric.replace('auroc_', '').replace('bleu', 'BLEU')}"
    return column, number(row.value, 1 + (row.metric == "bleu"), row.value_2std)
