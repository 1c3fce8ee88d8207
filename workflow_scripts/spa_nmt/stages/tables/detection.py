"""`detection`."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from spa_nmt.artefacts import CALIBRATION, TRAINING_TEXT, UNIGRAMS
from spa_nmt.evaluation.bootstrap import interval, paired, resample_counts, two_std
from spa_nmt.evaluation.detection import fpr_at_95_tpr, match_lengths, resampled_auroc
from spa_nmt.evaluation.scores import Scores, model_scores, trivial_scores
from spa_nmt.experiment.systems import TRIVIAL
from spa_nmt.progress import log
from spa_nmt.report.grids import Row
from spa_nmt.stages.tables.quality import BASELINE
from spa_nmt.stages.task import Task
from spa_nmt.uncertainty.calibration import Calibration, TrainingText

LEAST_MATCHED = 10
AllScores = dict[str, list[dict[str, Scores]]]  # by system, seed and set


def all_scores(task: Task) -> AllScores:
    task.load_plugins()
    scores: AllScores = {}
    for system, runs in task["systems"].items():
        for run in runs:
            folder = task.path(run["calibration"])
            text = TrainingText.load(folder / TRAINING_TEXT)
            calibration = Calibration.load(folder / CALIBRATION, text) if (folder / CALIBRATION).exists() else None
            scores.setdefault(system, []).append(
                {
                    name: model_scores(task.records(ref), task["beam_temperature"], text, calibration)
                    for name, ref in run["records"].items()
                }
            )
    unigrams = np.load(task.path(f"{task['corpus']}/{UNIGRAMS}"))
    scores[TRIVIAL] = [{name: trivial_scores(task.records(ref), unigrams) for name, ref in run["records"].items()}]
    return scores


def _compared(
    scores: AllScores, sets: tuple[str, str], places: tuple[np.ndarray, np.ndarray], resamples: int
) -> Iterator[Row]:
    counts = [resample_counts(len(own), resamples, stream) for stream, own in enumerate(places)]
    results = {}
    for system, runs in scores.items():
        for measure in (name for name in runs[0][sets[0]] if all(name in run[key] for run in runs for key in sets)):
            pairs = [[run[key][measure][own] for key, own in zip(sets, places, strict=True)] for run in runs]
            results[system, measure] = pairs, np.array([resampled_auroc(*pair, *counts) for pair in pairs])
    for (system, measure), (pairs, aurocs) in results.items():
        mean = aurocs.mean(0)
        # The ensemble has no second-order KU, and the papers' figure to beat is its KU.
        rival = "KU" if measure == "ood_score" else measure.removesuffix("_second_order")
        baseline = results.get((BASELINE, rival)) if (system, measure) != (BASELINE, rival) else None
        yield {
            "system": system,
            "measure": measure,
            "auroc": mean[0],
            "auroc_2std": two_std(aurocs[:, 0]),
            **dict(zip(("ci_low", "ci_high"), interval(mean), strict=True)),
            "fpr95": np.mean([fpr_at_95_tpr(*pair) for pair in pairs]),
            **(paired(mean, baseline[1].mean(0)) if baseline else {}),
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
