"""`agreement`: how well each measure agrees with people's judgements of given translations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from spa_nmt.common.artefacts import LABELS
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json
from spa_nmt.data.labels import Labels
from spa_nmt.evaluation.agreement import agreement, chance, group_counts
from spa_nmt.records import Record
from spa_nmt.review.error_score import error_scorer
from spa_nmt.tables.detectors import TRIVIAL
from spa_nmt.tables.figures import panels
from spa_nmt.tables.grids import Grid, bracketed, distinct, grouped, pivot, where
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.table import Table
from spa_nmt.uncertainty.calibration import load_fitted
from spa_nmt.uncertainty.scores import Scores, doubts
from spa_nmt.uncertainty.sequences import Context

TITLES = {"pearson": "Pearson", "spearman": "Spearman", "rejection_ratio": "Rejection ratio"}
TITLES |= {f"caught_{percent}": f"Caught in {percent}%" for percent in (5, 10, 20)}


@dataclass
class Row:
    system: str
    dataset: str
    measure: str
    metric: str
    value: float
    ci_low: float
    ci_high: float


def label_free_scores(records: list[Record], context: Context) -> Scores:
    plain = np.array([-record.best.log_prob / len(record.best.ids) for record in records])
    return {"mean_log_prob": plain} | doubts(
        records, context, "token", "decoding", "plugin", "score"
    )


def lengths(labels: Labels) -> Scores:
    return {"length": np.array([len(source) for source in labels.sources], float)}


def inputs(experiment: Experiment) -> Inputs:
    if not (rated := experiment.config["data"].get("rated")):
        raise SpaError("`agreement` needs people's judgements. Add a set under data.rated.")
    sets = {name: experiment.data.read_labels(name, described) for name, described in rated.items()}

    def run(model: Any) -> Inputs:
        records = {
            name: experiment.models.scores(model, name, labels) for name, labels in sets.items()
        }
        return {"records": records, "calibration": experiment.models.calibration(model)}

    return {
        "sets": {
            name: {"labels": sets[name], "acceptable": own.get("acceptable")}
            for name, own in rated.items()
        },
        "systems": {name: list(map(run, experiment.runs(name))) for name in experiment.compare},
        "plugins": [
            plugin["sha256"] for plugin in experiment.config["plugins"] if plugin["measure"]
        ],
        **experiment.evaluation("bootstrap"),
    }


def rows(task: Task) -> Iterator[Row]:
    task.load_plugins()
    languages = task.config["source_lang"], task.config["target_lang"]
    for name, described in task["sets"].items():
        labels = Labels(**read_json(task.path(f"{described['labels']}/{LABELS}")))
        judged = np.array(labels.quality), labels.bad(described["acceptable"])
        counts = group_counts(labels.groups(), task["bootstrap"])
        for system, runs in task["systems"].items():
            contexts = (
                Context(
                    1.0,
                    *load_fitted(task.path(run["calibration"])),
                    error_score=error_scorer(languages),
                )
                for run in runs
            )
            scores = [
                label_free_scores(task.records(run["records"][name]), own)
                for run, own in zip(runs, contexts, strict=True)
            ]
            yield from (Row(system, name, *found) for found in agreement(scores, *judged, counts))
        for found in (
            *agreement([lengths(labels)], *judged, counts),
            *chance(*judged, task["bootstrap"]),
        ):
            yield Row(TRIVIAL, name, *found)


def layout(rows: list[Row]) -> list[Grid]:
    def cell(row: Row) -> tuple[tuple[str, str], str, str]:
        return (
            (row.system, row.measure),
            TITLES.get(row.metric, row.metric),
            bracketed(".2f", row.value, row.ci_low, row.ci_high),
        )

    return [
        pivot(
            f"Agreement with people on {name} (95% interval)", ["System", "Measure"], map(cell, own)
        )
        for name, own in grouped(rows, "dataset")
    ]


def figure(rows: list[Row], _: object = None) -> Any:
    measures, systems = distinct(rows, "measure"), distinct(rows, "system")
    subjects = [
        (name, metric)
        for name in distinct(rows, "dataset")
        for metric in ("pearson", "rejection_ratio", "caught_10")
    ]
    drawn, every = panels(len(subjects), 3, height=0.9 + 0.25 * len(measures), sharey=True)
    for axes, (name, metric) in zip(every, subjects, strict=True):
        for n, system in enumerate(systems):
            own = where(rows, dataset=name, metric=metric, system=system)
            places = [
                measures.index(row.measure) + 0.6 * ((n + 0.5) / len(systems) - 0.5) for row in own
            ]
            axes.hlines(
                places, [row.ci_low for row in own], [row.ci_high for row in own], f"C{n}", lw=1
            )
            axes.plot(
                [row.value for row in own],
                places,
                "o",
                ms=3.5,
                color=f"C{n}",
                label=system if systems[1:] else None,
            )
        axes.set(title=name, xlabel=TITLES[metric], ylim=(len(measures) - 0.5, -0.5))
        axes.set_yticks(range(len(measures)), measures)
        axes.grid(axis="x", alpha=0.3)
    return drawn


TABLE = Table("agreement", Row, inputs, rows, layout, {"agreement": figure})
