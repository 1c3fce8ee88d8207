"""`overview`: each detector's mean AUROC over the out-of-domain sets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from spa_nmt.evaluation.bootstrap import resample_counts
from spa_nmt.evaluation.detection import LEAST_MATCHED, match_lengths, resampled_auroc
from spa_nmt.evaluation.seeds import PERCENT, Statistic
from spa_nmt.tables.baseline import lead_heading, lead_text
from spa_nmt.tables.detection import inputs
from spa_nmt.tables.detectors import (
    AllScores,
    Detector,
    all_scores,
    auroc_columns,
    auroc_figure,
    shared_measures,
    source_lengths,
)
from spa_nmt.tables.figures import Figure
from spa_nmt.tables.grids import Grid, bracketed, grouped, listed
from spa_nmt.tables.table import PairedRow, SeedColumns, Table
from spa_nmt.tables.task import Task

SHOWN_MEASURES = ("TU", "KU", "ood_score", "bleu_variance", "unigram_surprisal", "source_length")
# Added to every count, so that a resample that misses all matched sentences does not divide by 0.
_LEAST_COUNT = 1e-9


@dataclass
class Row(PairedRow):
    LEAD_FOLLOWS = "ci_high"
    BASELINE_FOLLOWS = "p_value"

    system: str
    in_domain: str
    lengths: str  # "all" or "matched"
    sets: int
    measure: str
    auroc: float
    ci_low: float
    ci_high: float


def resampled_aurocs(
    scores: AllScores,
    lineages: Mapping[str, str],
    inside: str,
    ood: list[str],
    resamples: int,
    matched: bool = False,
) -> dict[Detector, dict[str, Statistic]]:
    """Returns each detector's AUROC on each set.

    Every set meets the same resamples of the in-domain set, so a mean over sets has an interval.
    With `matched`, sets are compared at equal lengths, and one that shares too few is left out.
    """
    sets = [inside, *ood]
    lengths = {name: source_lengths(scores, name) for name in sets}
    counts = {
        name: resample_counts(len(lengths[name]), resamples, stream) + _LEAST_COUNT
        for stream, name in enumerate(sets)
    }
    aurocs: dict[Detector, dict[str, Statistic]] = {}
    for outside in ood:
        if matched:
            inside_indices, outside_indices = match_lengths(lengths[inside], lengths[outside])
            if len(inside_indices) < LEAST_MATCHED:
                continue
        else:
            inside_indices = np.arange(len(lengths[inside]))
            outside_indices = np.arange(len(lengths[outside]))
        inside_counts = counts[inside][:, inside_indices]
        outside_counts = counts[outside][:, outside_indices]
        for system, runs in scores.items():
            for measure in shared_measures(runs, sets):
                by_seed = [
                    resampled_auroc(
                        run[inside][measure][inside_indices],
                        run[outside][measure][outside_indices],
                        inside_counts,
                        outside_counts,
                    )
                    for run in runs
                ]
                auroc = Statistic.of(by_seed, PERCENT, lineages.get(system, ""))
                aurocs.setdefault((system, measure), {})[outside] = auroc
    return aurocs


def mean_over_sets(by_set: dict[str, Statistic]) -> Statistic:
    return Statistic.mean(list(by_set.values()))


def rows(task: Task) -> Iterator[Row]:
    scores = all_scores(task)
    inside = task["in_domain"][0]
    for lengths in ["all", "matched"] if task["match_lengths"] else ["all"]:
        matched = lengths == "matched"
        aurocs = resampled_aurocs(
            scores, task["lineages"], inside, task["ood"], task["bootstrap"], matched
        )
        means = {detector: mean_over_sets(by_set) for detector, by_set in aurocs.items()}
        for detector, by_set in aurocs.items():
            yield Row(
                in_domain=inside,
                lengths=lengths,
                sets=len(by_set),
                **auroc_columns(means, detector, task["baseline"]),
                by_seed={"auroc": means[detector].by_seed},
            )


def _line(row: Row, over_lead: str) -> dict[str, str]:
    return {
        "System": row.system,
        "Measure": row.measure,
        "AUROC (95%)": bracketed(".1f", row.auroc, row.ci_low, row.ci_high),
        over_lead: lead_text(row),
    }


def layout(rows: list[Row]) -> list[Grid]:
    shown = [row for row in rows if row.measure in SHOWN_MEASURES]
    over_lead = lead_heading(rows)
    grids = []
    for lengths, group in grouped(shown, "lengths"):
        first = group[0]
        title = f"Mean AUROC of {first.sets} set(s) against {first.in_domain}, at {lengths} lengths"
        lines = [_line(row, over_lead) for row in group]
        grids.append(listed(title, lines, labels=2).named(lengths))
    return grids


def figure(rows: list[Row], _: Task) -> Figure:
    titled_groups = [
        (f"Mean of {group[0].sets} set(s), {lengths} lengths", group)
        for lengths, group in grouped(rows, "lengths")
    ]
    drawn = auroc_figure(titled_groups, columns=2)
    drawn.set_figwidth(9)
    return drawn


SEED_COLUMNS = SeedColumns(("system", "in_domain", "lengths", "sets", "measure"), ("auroc",))
TABLE = Table(
    "overview", Row, inputs, rows, layout, {"overview": figure}, SEED_COLUMNS, on_request=True
)
