"""`detection`: how well each measure tells each out-of-domain set from each test set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.common.progress import log
from spa_nmt.evaluation.bootstrap import resample_counts, two_std
from spa_nmt.evaluation.detection import (
    LEAST_MATCHED,
    fpr_at_95_tpr,
    match_lengths,
    resampled_auroc,
)
from spa_nmt.tables.detectors import (
    TRIVIAL,
    AllScores,
    all_scores,
    auroc_columns,
    auroc_figure,
    score_inputs,
    shared_measures,
)
from spa_nmt.tables.grids import Grid, grouped, number, pivot, where
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.quality import versus
from spa_nmt.tables.table import Table

MAIN_MEASURES = ("TU", "KU")


@dataclass(kw_only=True)
class Row:
    system: str
    in_domain: str
    ood: str
    measure: str
    auroc: float
    auroc_2std: float | None
    ci_low: float
    ci_high: float
    fpr95: float
    vs_deep_ensemble: float | None = None
    vs_ci_low: float | None = None
    vs_ci_high: float | None = None
    p_value: float | None = None
    in_domain_mean: float
    ood_mean: float
    ood_sentences: int


def inputs(experiment: Experiment) -> Inputs:
    if not experiment.ood:
        raise SpaError("Detection needs out-of-domain text. Add a set under data.ood.")
    scores = score_inputs(
        experiment, {name: experiment.data.sets[name] for name in experiment.tests + experiment.ood}
    )
    return {
        "in_domain": experiment.tests,
        "ood": experiment.ood,
        **scores,
        **experiment.evaluation("match_lengths"),
    }


def _compared(
    scores: AllScores, sets: tuple[str, str], places: Sequence[np.ndarray], resamples: int
) -> Iterator[Row]:
    counts = [resample_counts(len(own), resamples, stream) for stream, own in enumerate(places)]
    results = {}
    for system, runs in scores.items():
        for measure in shared_measures(runs, sets):
            pairs = [
                [run[key][measure][own] for key, own in zip(sets, places, strict=True)]
                for run in runs
            ]
            results[system, measure] = (
                pairs,
                np.array([resampled_auroc(*pair, *counts) for pair in pairs]),
            )
    means = {key: aurocs.mean(0) for key, (_, aurocs) in results.items()}
    for key, (pairs, aurocs) in results.items():
        yield Row(
            in_domain=sets[0],
            ood=sets[1],
            **auroc_columns(means, *key),
            auroc_2std=two_std(aurocs[:, 0]),
            fpr95=float(np.mean([fpr_at_95_tpr(*pair) for pair in pairs])),
            in_domain_mean=float(np.mean([pair[0] for pair in pairs])),
            ood_mean=float(np.mean([pair[1] for pair in pairs])),
            ood_sentences=len(places[1]),
        )


def rows(task: Task) -> Iterator[Row]:
    scores = all_scores(task)
    for inside, outside in product(task["in_domain"], task["ood"]):
        lengths = [scores[TRIVIAL][0][name]["source_length"].tolist() for name in (inside, outside)]
        views = {outside: (np.arange(len(lengths[0])), np.arange(len(lengths[1])))}
        if task["match_lengths"]:
            matched = match_lengths(*lengths)
            if len(matched[0]) >= LEAST_MATCHED:
                views[f"{outside}:matched"] = matched
            else:
                log.warning(
                    f"Warning: {outside} and {inside} share too few lengths to be compared at equal length."
                )
        for name, places in views.items():
            yield from (
                replace(row, ood=name)
                for row in _compared(scores, (inside, outside), places, task["bootstrap"])
            )


def layout(rows: list[Row]) -> list[Grid]:
    def cell(row: Row) -> str:
        return number(row.auroc, 1, row.auroc_2std)

    grids, both = [], ["System", "Measure"]
    for inside, own in grouped(rows, "in_domain"):
        ordered = (
            row
            for _, one in grouped(own, "ood")
            for name in MAIN_MEASURES
            for row in where(one, measure=name)
        )
        main = (((r.system,), f"{r.ood} {r.measure}", cell(r)) for r in ordered)
        others = (
            ((r.system, r.measure), r.ood, cell(r)) for r in own if r.measure not in MAIN_MEASURES
        )
        leads = (
            ((r.system, r.measure), r.ood, versus(r))
            for r in own
            if r.measure in ("KU", "ood_score") and versus(r)
        )
        grids += [
            pivot(f"AUROC against {inside}", ["System"], main),
            pivot(f"AUROC of the other detectors against {inside}", both, others),
            pivot(
                f"AUROC minus that of the deep ensemble's KU, against {inside} (95% interval)",
                both,
                leads,
            ),
        ]
    return [grid for grid in grids if grid.rows]


def figure(rows: list[Row], _: Task) -> Any:
    return auroc_figure(grouped(where(rows, in_domain=rows[0].in_domain), "ood"), 4)


TABLE = Table("detection", Row, inputs, rows, layout, {"detection": figure})
