"""`overview`: each detector's mean AUROC over the out-of-domain sets."""

from collections.abc import Iterator

import numpy as np

from spa_nmt.evaluation.bootstrap import resample_counts
from spa_nmt.evaluation.detection import LEAST_MATCHED, match_lengths, resampled_auroc
from spa_nmt.experiment.systems import TRIVIAL
from spa_nmt.report.grids import Row
from spa_nmt.stages.tables.detection import AllScores, all_scores, auroc_columns, shared_measures
from spa_nmt.stages.task import Task

Aurocs = dict[tuple[str, str], dict[str, np.ndarray]]  # by system and measure, then set: [1 + resamples]


def resampled_aurocs(scores: AllScores, inside: str, ood: list[str], resamples: int, matched: bool = False) -> Aurocs:
    """Means over seeds. Each set meets the same in-domain resamples, so a mean over sets has an interval."""
    lengths = {name: own["source_length"].tolist() for name, own in scores[TRIVIAL][0].items()}
    # The small addend keeps a resample that misses every matched sentence from dividing by zero.
    counts = {name: resample_counts(len(lengths[name]), resamples, n) + 1e-9 for n, name in enumerate([inside, *ood])}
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
                seeds = [resampled_auroc(*(run[key][measure][own] for key, own in chosen), *weights) for run in runs]
                found.setdefault((system, measure), {})[name] = np.mean(seeds, 0)
    return found


def overview(task: Task) -> Iterator[Row]:
    scores, inside = all_scores(task), task["in_domain"][0]
    for lengths in ("all", "matched")[: 1 + task["match_lengths"]]:
        aurocs = resampled_aurocs(scores, inside, task["ood"], task["bootstrap"], lengths == "matched")
        means = {key: np.mean(list(sets.values()), 0) for key, sets in aurocs.items()}
        for key, sets in aurocs.items():
            yield {"in_domain": inside, "lengths": lengths, "sets": len(sets), **auroc_columns(means, *key)}
