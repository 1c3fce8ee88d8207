"""`quality`, `diversity` and `datasets`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from spa_nmt.evaluation.bleu import Bleu, cross_bleu, from_sums
from spa_nmt.evaluation.bootstrap import interval, paired, resample_counts, two_std
from spa_nmt.progress import log
from spa_nmt.report.grids import Row
from spa_nmt.stages.task import Task

BASELINE = "deep_ensemble"
Runs = list[dict[str, Any]]


def translations(task: Task, ref: str) -> list[str]:
    return [record.best.text for record in task.records(ref)]


def scorers(task: Task) -> dict[str, Bleu]:
    return {name: Bleu(task["language"], task.text_set(ref)["references"]) for name, ref in task["references"].items()}


def resampled_bleu(task: Task, test_set: str, bleu: Bleu) -> dict[str, np.ndarray]:
    """For each system, [seeds, 1 + resamples]."""
    counts = resample_counts(len(task.text_set(task["references"][test_set])["references"]), task["bootstrap"])
    return {
        system: np.array(
            [from_sums(counts @ bleu.statistics(translations(task, r["records"][test_set]))) for r in runs]
        )
        for system, runs in task["systems"].items()
    }


def _cross_bleu(task: Task, runs: Runs, test_set: str) -> float:
    members = ([translations(task, member[test_set]) for member in run["members"]] for run in runs)
    return float(np.mean([cross_bleu(task["language"], own) for own in members]))


def _training_time(task: Task, system: str, runs: Runs) -> Row:
    def seconds(spent: dict[str, Any]) -> float:
        return sum(cost["seconds"] for cost in spent.values())

    own = [task.spent(run["checkpoints"]) for run in runs]
    standard = [task.spent([ref]) for ref in task["standard"]]
    devices = sorted({name for spent in (*own, *standard) for cost in spent.values() for name in cost["devices"]})
    if len(devices) > 1:
        log.warning(f"Warning: the training_time of {system} mixes kinds of device: {'; '.join(devices)}.")
    mean, unit = np.mean(list(map(seconds, own))), np.mean(list(map(seconds, standard)))
    return {
        "training_time": mean / unit if unit else None,
        "device_hours": mean / 3600,
        "devices": "; ".join(devices),
    }


def quality(task: Task) -> Iterator[Row]:
    times = {system: _training_time(task, system, runs) for system, runs in task["systems"].items()}
    for test_set, bleu in scorers(task).items():
        counts = task.result(task["counts"][test_set])
        scores = resampled_bleu(task, test_set, bleu)
        for system, runs in task["systems"].items():
            mean = scores[system].mean(0)
            yield {
                "system": system,
                "test_set": test_set,
                "params": task.result(runs[0]["records"][test_set])["parameters"],
                "k": task["k"][system],
                "bleu": mean[0],
                "bleu_2std": two_std(scores[system][:, 0]),
                **dict(zip(("ci_low", "ci_high"), interval(mean), strict=True)),
                "cross_bleu": _cross_bleu(task, runs, test_set),
                **(paired(mean, scores[BASELINE].mean(0)) if BASELINE in scores and system != BASELINE else {}),
                "seeds": len(runs),
                "in_training": counts["in_training"],
                "signature": bleu.signature,
                **times[system],
            }


def diversity(task: Task) -> Iterator[Row]:
    for test_set, bleu in scorers(task).items():
        scores = {
            system: np.mean([bleu.score(translations(task, run["records"][test_set])) for run in runs])
            for system, runs in task["systems"].items()
        }
        for student, teacher in task["teachers"].items():
            yield {
                "teacher": teacher,
                "student": student,
                "test_set": test_set,
                "teacher_bleu": scores[teacher],
                "student_bleu": scores[student],
                "difference": scores[student] - scores[teacher],
                "cross_bleu": _cross_bleu(task, task["systems"][teacher], test_set),
            }


def datasets(task: Task) -> Iterator[Row]:
    for name, ref in {"train": task["corpus"], **task["sets"]}.items():
        counts = task.result(ref)
        yield {
            "dataset": name,
            "sentences": counts["sentences"],
            "source_tokens": counts["source_tokens"] / counts["sentences"],
            "target_tokens": counts["target_tokens"] and counts["target_tokens"] / counts["sentences"],
            "unknown_rate": counts["source_unknown"] / max(1, counts["source_tokens"]),
            "in_training": counts.get("in_training"),
        }
