"""`detection`: how well each measure tells each out-of-domain set from each test set."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.common.progress import log
from spa_nmt.evaluation.bootstrap import resample_counts
from spa_nmt.evaluation.detection import (
    LEAST_MATCHED,
    fpr_at_95_tpr,
    match_lengths,
    resampled_auroc,
)
from spa_nmt.evaluation.seeds import PERCENT, Statistic
from spa_nmt.tables.baseline import baseline_inputs, in_words, lead_text
from spa_nmt.tables.detectors import (
    AllScores,
    Detector,
    all_scores,
    auroc_columns,
    auroc_figure,
    score_inputs,
    shared_measures,
    source_lengths,
)
from spa_nmt.tables.experiment import Experiment, Inputs
from spa_nmt.tables.figures import Figure
from spa_nmt.tables.grids import Grid, grouped, number, pivot, where
from spa_nmt.tables.table import PairedRow, SeedColumns, Table
from spa_nmt.tables.task import Task

MAIN_MEASURES = ("TU", "KU")  # those that the papers print


@dataclass(kw_only=True)
class Row(PairedRow):
    LEAD_FOLLOWS = "fpr95"
    BASELINE_FOLLOWS = "ood_sentences"

    system: str
    in_domain: str
    ood: str
    measure: str
    auroc: float
    auroc_2std: float | None
    ci_low: float
    ci_high: float
    fpr95: float
    in_domain_mean: float
    ood_mean: float
    ood_sentences: int


class Sample(NamedTuple):
    """Some or all of a set's sentences."""

    set_name: str
    indices: np.ndarray


def inputs(experiment: Experiment) -> Inputs:
    if not experiment.ood:
        raise SpaError("Detection needs out-of-domain text.", "Add a set under data.ood.")
    sets = {name: experiment.data.sets[name] for name in experiment.tests + experiment.ood}
    return {
        "in_domain": experiment.tests,
        "ood": experiment.ood,
        **score_inputs(experiment, sets),
        **baseline_inputs(experiment),
        **experiment.evaluation("match_lengths"),
    }


def _comparison(
    task: Task, scores: AllScores, inside: Sample, outside: Sample, ood_label: str
) -> Iterator[Row]:
    """Yields a row for each detector, on an in-domain sample against an out-of-domain one."""
    inside_counts = resample_counts(len(inside.indices), task["bootstrap"], stream=0)
    outside_counts = resample_counts(len(outside.indices), task["bootstrap"], stream=1)
    score_pairs: dict[Detector, list[tuple[np.ndarray, np.ndarray]]] = {}  # a pair for each seed
    for system, runs in scores.items():
        for measure in shared_measures(runs, [inside.set_name, outside.set_name]):
            score_pairs[system, measure] = [
                (
                    run[inside.set_name][measure][inside.indices],
                    run[outside.set_name][measure][outside.indices],
                )
                for run in runs
            ]
    aurocs = {}
    for (system, measure), pairs in score_pairs.items():
        resampled = [resampled_auroc(*pair, inside_counts, outside_counts) for pair in pairs]
        aurocs[system, measure] = Statistic.of(resampled, PERCENT, task["lineages"].get(system, ""))
    for detector, pairs in score_pairs.items():
        false_positives = [fpr_at_95_tpr(*pair) for pair in pairs]
        inside_means, outside_means = (np.mean(side, 1) for side in zip(*pairs, strict=True))
        yield Row(
            in_domain=inside.set_name,
            ood=ood_label,
            **auroc_columns(aurocs, detector, task["baseline"]),
            auroc_2std=aurocs[detector].two_std,
            fpr95=float(np.mean(false_positives)),
            in_domain_mean=float(inside_means.mean()),
            ood_mean=float(outside_means.mean()),
            ood_sentences=len(outside.indices),
            by_seed={
                "auroc": aurocs[detector].by_seed,
                "fpr95": false_positives,
                "in_domain_mean": inside_means.tolist(),
                "ood_mean": outside_means.tolist(),
            },
        )


def rows(task: Task) -> Iterator[Row]:
    scores = all_scores(task)
    for inside, outside in product(task["in_domain"], task["ood"]):
        inside_lengths = source_lengths(scores, inside)
        outside_lengths = source_lengths(scores, outside)
        samples = {outside: (np.arange(len(inside_lengths)), np.arange(len(outside_lengths)))}
        if task["match_lengths"]:
            matched = match_lengths(inside_lengths, outside_lengths)
            if len(matched[0]) >= LEAST_MATCHED:
                samples[f"{outside}:matched"] = matched
            else:
                log.warning(
                    f"Warning: {outside} and {inside} share too few lengths "
                    "to be compared at equal length."
                )
        for label, (inside_indices, outside_indices) in samples.items():
            inside_sample = Sample(inside, inside_indices)
            outside_sample = Sample(outside, outside_indices)
            yield from _comparison(task, scores, inside_sample, outside_sample, label)


def _auroc_text(row: Row) -> str:
    return number(row.auroc, 1, row.auroc_2std)


def _grids(test_set: str, rows: list[Row]) -> list[Grid]:
    main_cells = [
        ((row.system,), f"{ood} {measure}", _auroc_text(row))
        for ood, group in grouped(rows, "ood")
        for measure in MAIN_MEASURES
        for row in where(group, measure=measure)
    ]
    other_cells = [
        ((row.system, row.measure), row.ood, _auroc_text(row))
        for row in rows
        if row.measure not in MAIN_MEASURES
    ]
    others_title = f"AUROC of the other detectors against {test_set}"
    return [
        pivot(f"AUROC against {test_set}", ["System"], main_cells).named(test_set),
        pivot(others_title, ["System", "Measure"], other_cells).named(f"{test_set}+others"),
        *_lead_grids(test_set, [row for row in rows if row.baseline]),
    ]


def _lead_grids(test_set: str, rows: list[Row]) -> list[Grid]:
    """Shows the leads over the baseline's KU or, if it has none, over its TU and ood_score."""
    if not rows:
        return []
    baseline = str(rows[0].baseline)
    # The baseline has a lead of its own only where its ood_score is set against its KU.
    has_ku = where(rows, measure="KU") or where(rows, system=baseline)
    measures = ("KU", "ood_score") if has_ku else ("TU", "ood_score")
    rival = f"the {in_words(baseline)}'s KU" if has_ku else f"{in_words(baseline)}'s same measure"
    cells = [
        ((row.system, row.measure), row.ood, lead_text(row))
        for row in rows
        if row.measure in measures
    ]
    title = f"AUROC minus that of {rival}, against {test_set} (95% interval)"
    return [pivot(title, ["System", "Measure"], cells).named(f"{test_set}+leads")]


def layout(rows: list[Row]) -> list[Grid]:
    return [
        grid
        for test_set, group in grouped(rows, "in_domain")
        for grid in _grids(test_set, group)
        if grid.rows
    ]


def figure(rows: list[Row], _: Task) -> Figure:
    """Draws each out-of-domain set against the first test set."""
    return auroc_figure(grouped(where(rows, in_domain=rows[0].in_domain), "ood"), columns=4)


SEED_COLUMNS = SeedColumns(
    ("system", "in_domain", "ood", "measure"), ("auroc", "fpr95", "in_domain_mean", "ood_mean")
)
TABLE = Table("detection", Row, inputs, rows, layout, {"detection": figure}, SEED_COLUMNS)
