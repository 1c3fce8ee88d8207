"""`detection`."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from spa_nmt.evaluation.bootstrap import interval, paired, resample_counts, two_std
from spa_nmt.evaluation.detection import LEAST_MATCHED, fpr_at_95_tpr, match_lengths, resampled_auroc
from spa_nmt.evaluation.scores import Scores, model_scores, token_scores, trivial_scores
from spa_nmt.experiment.systems import TRIVIAL
from spa_nmt.progress import log
from spa_nmt.report.grids import Row
from spa_nmt.stages.tables.quality import BASELINE
from spa_nmt.stages.task import Task
from spa_nmt.uncertainty.calibration import load_fitted

AllScores = dict[str, list[dict[str, Scores]]]  # by system, seed and set


def _scores(task: Task, run: dict[str, Any]) -> dict[str, Scores]:
    """A run without a calibration gets the token measures alone."""
    fitted = load_fitted(task.path(run["calibration"])) if "calibration" in run else None
    sets, temperature = ((name, task.records(ref)) for name, ref in run["records"].items()), task["beam_temperature"]
    return {
        name: model_scores(records, temperature, *fitted) if fitted else token_scores(records, temperature)
        for name, records in sets
    }


def all_scores(task: Task) -> AllScores:
    task.load_plugins()
    scores = {system: [_scores(task, run) for run in runs] for system, runs in task["systems"].items()}
    sets, unigrams = next(iter(task["systems"].values()))[0]["records"], task.unigrams()
    return scores | {TRIVIAL: [{name: trivial_scores(task.records(ref), unigrams) for name, ref in sets.items()}]}


def shared_measures(runs: list[dict[str, Scores]], sets: Sequence[str]) -> list[str]:
    return [name for name in runs[0][sets[0]] if all(name in run[key] for run in runs for key in sets)]


def auroc_columns(aurocs: dict[tuple[str, str], np.ndarray], system: str, measure: str) -> Row:
    """One detector's AUROC, its interval and its lead over the deep ensemble, from every detector's resamples."""
    own = aurocs[system, measure]
    # The ensemble has no second-order KU, and the papers' figure to beat is its KU.
    rival = (BASELINE, "KU" if measure == "ood_score" else measure.removesuffix("_second_order"))
    return {
        "system": system,
        "measure": measure,
        "auroc": own[0],
        **dict(zip(("ci_low", "ci_high"), interval(own), strict=True)),
        **(paired(own, aurocs[rival]) if rival in aurocs and rival != (system, measure) else {}),
    }


def _compared(
    scores: AllScores, sets: tuple[str, str], places: tuple[np.ndarray, np.ndarray], resamples: int
) -> Iterator[Row]:
    counts = [resample_counts(len(own), resamples, stream) for stream, own in enumerate(places)]
    results = {}
    for system, runs in scores.items():
        for measure in shared_measures(runs, sets):
            pairs = [[run[key][measure][own] for key, own in zip(sets, places, strict=True)] for run in runs]
            results[system, measure] = pairs, np.array([resampled_auroc(*pair, *counts) for pair in pairs])
    means = {key: aurocs.mean(0) for key, (_, aurocs) in results.items()}
    for key, (pairs, aurocs) in results.items():
        yield {
            **auroc_columns(means, *key),
            "auroc_2std": two_std(aurocs[:, 0]),
            "fpr95": np.mean([fpr_at_95_tpr(*pair) for pair in pairs]),
            "in_domain_mean": np.mean([pair[0] for pair in pairs]),
            "ood_mean": np.mean([pair[1] for pair in pairs]),
            "ood_sentences": len(places[1]),
        }


def detection(task: Task) -> Iterator[Row]:
    scores = all_scores(task)
    for inside, outside in product(task["in_domain"], task["ood"]):
        lengths = [scores[TRIVIAL][0][name]["source_length"].tolist() for name in (inside, outside)]
        views = {outside: (np.arange(len(lengths[0])), np.arange(len(lengths[1])))}
        if task["match_lengths"]:
            matched = match_lengths(*lengths)
            if len(matched[0]) >= LEAST_MATCHED:
                views[f"{outside}:matched"] = matched
            else:
                log.warning(f"Warning: {outside} and {inside} share too few lengths to be compared at equal length.")
        for name, places in views.items():
            for row in _compared(scores, (inside, outside), places, task["bootstrap"]):
                yield {"in_domain": inside, "ood": name, **row}
