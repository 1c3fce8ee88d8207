"""`overview`: each detector's mean AUROC over the out-of-domain sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from spa_nmt.evaluation.bootstrap import resample_counts
from spa_nmt.evaluation.detection import LEAST_MATCHED, match_lengths, resampled_auroc
from spa_nmt.tables.detection import inputs
from spa_nmt.tables.detectors import (
    TRIVIAL,
    AllScores,
    all_scores,
    auroc_columns,
    auroc_figure,
    shared_measures,
)
from spa_nmt.tables.grids import Grid, bracketed, grouped, listed
from spa_nmt.tables.protocols import Task
from spa_nmt.tables.quality import versus
from spa_nmt.tables.table import Table

SHOWN = ("TU", "KU", "ood_score", "bleu_variance", "unigram_surprisal", "source_length")
Aurocs = dict[
    tuple[str, str], dict[str, np.ndarray]
]  # by system and measure, then set: [1 + resamples]


@dataclass
class Row:
    system: str
    in_domain: str
    lengths: str
    sets: int
    measure: str
    auroc: float
    ci_low: float
    ci_high: float
    vs_deep_ensemble: float | None = None
    vs_ci_low: float | None = None
    vs_ci_high: float | None = None
    p_value: float | None = None


def resampled_aurocs(
    scores: AllScores, inside: str, ood: list[str], resamples: int, matched: bool = False
) -> Aurocs:
    """Means over seeds. Each set meets the same in-domain resamples, so a mean over sets has an interval."""
    lengths = {name: own["source_length"].tolist() for name, own in scores[TRIVIAL][0].items()}
    # The small addend keeps a resample that misses every matched sentence from dividing by zero.
    counts = {
        name: resample_counts(len(lengths[name]), resamples, n) + 1e-9
        for n, name in enumerate([inside, *ood])
    }
    found: Aurocs = {}
    for name in ood:
        pair = (inside, name)
        whole = np.arange(len(lengths[inside])), np.arange(len(lengths[name]))
        places = match_lengths(lengths[inside], lengths[name]) if matched else whole
        if matched and len(places[0]) < LEAST_MATCHED:
            continue
        chosen = list(zip(pair, places, strict=True))
        weights = [counts[key][:, own] for key, own in chosen]
        for system, runs in scores.items():
            for measure in shared_measures(runs, [inside, *ood]):
                seeds = [
                    resampled_auroc(*(run[key][measure][own] for key, own in chosen), *weights)
                    for run in runs
                ]
                found.setdefault((system, measure), {})[name] = np.mean(seeds, 0)
    return found


def rows(task: Task) -> Iterator[Row]:
    scores, inside = all_scores(task), task["in_domain"][0]
    for lengths in ("all", "matched")[: 1 + task["match_lengths"]]:
        aurocs = resampled_aurocs(
            scores, inside, task["ood"], task["bootstrap"], lengths == "matched"
        )
        means = {key: np.mean(list(sets.values()), 0) for key, sets in aurocs.items()}
        for key, sets in aurocs.items():
            yield Row(
                in_domain=inside, lengths=lengths, sets=len(sets), **auroc_columns(means, *key)
            )


def layout(rows: list[Row]) -> list[Grid]:
    def line(row: Row) -> dict[str, str]:
        found = {"AUROC (95%)": bracketed(".1f", row.auroc, row.ci_low, row.ci_high)}
        return {
            "System": row.system,
            "Measure": row.measure,
            **found,
            "Minus deep ensemble (95%)": versus(row),
        }

    title = "Mean AUROC of {0.sets} set(s) against {0.in_domain}, at {0.lengths} lengths"
    groups = grouped([row for row in rows if row.measure in SHOWN], "lengths")
    return [listed(title.format(own[0]), list(map(line, own)), 2) for _, own in groups]


def figure(rows: list[Row], _: Task) -> Any:
    drawn = auroc_figure(
        [
            (f"Mean of {own[0].sets} set(s), {at} lengths", own)
            for at, own in grouped(rows, "lengths")
        ],
        2,
    )
    drawn.set_figwidth(9)
    return drawn


TABLE = Table("overview", Row, inputs, rows, layout, {"overview": figure}, on_request=True)
