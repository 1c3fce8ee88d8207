"""`quality`: each system's BLEU, chrF, size and training time."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from sacrebleu.metrics import CHRF

from spa_nmt.common.progress import log
from spa_nmt.evaluation.bleu import Bleu, cross_bleu, from_sums
from spa_nmt.evaluation.bootstrap import interval, paired, resample_counts, two_std
from spa_nmt.tables.grids import Grid, amount, bracketed, grouped, listed, number
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.table import Table

BASELINE = "deep_ensemble"
Runs = list[dict[str, Any]]


@dataclass(kw_only=True)
class Row:
    system: str
    test_set: str
    params: int
    k: str | int | None
    training_time: float | None
    bleu: float
    bleu_2std: float | None
    cross_bleu: float
    signature: str
    ci_low: float
    ci_high: float
    vs_deep_ensemble: float | None = None
    vs_ci_low: float | None = None
    vs_ci_high: float | None = None
    p_value: float | None = None
    seeds: int
    in_training: int
    device_hours: float
    devices: str
    chrf: float
    chrf_2std: float | None
    chrf_signature: str


def translation_inputs(experiment: Experiment, system: str) -> Runs:
    return [
        {
            "checkpoints": model.checkpoints,
            "records": experiment.records(model, experiment.scored),
            "members": [
                experiment.records(member, experiment.scored) for member in model.members()
            ],
        }
        for model in experiment.runs(system)
    ]


def inputs(experiment: Experiment) -> Inputs:
    return {
        "references": experiment.references(),
        "counts": {name: experiment.data.description(name) for name in experiment.scored},
        "systems": {name: translation_inputs(experiment, name) for name in experiment.compare},
        "k": {name: experiment.systems[name].get("k") for name in experiment.compare},
        "standard": [model.checkpoints[0] for model in experiment.runs("standard")],
        "columns": [
            column.name for column in fields(Row)
        ],  # so that a table that lacks one is made again
        **experiment.evaluation("bootstrap"),
    }


def translations(task: Task, ref: str) -> list[str]:
    return [record.best.text for record in task.records(ref)]


def scorers(task: Task) -> dict[str, Bleu]:
    return {
        name: Bleu(task["language"], task.text_set(ref)["references"])
        for name, ref in task["references"].items()
    }


def resampled_bleu(task: Task, test_set: str, bleu: Bleu) -> dict[str, np.ndarray]:
    """For each system, [seeds, 1 + resamples]."""
    counts = resample_counts(
        len(task.text_set(task["references"][test_set])["references"]), task["bootstrap"]
    )
    return {
        system: np.array(
            [
                from_sums(counts @ bleu.statistics(translations(task, r["records"][test_set])))
                for r in runs
            ]
        )
        for system, runs in task["systems"].items()
    }


def members_bleu(task: Task, runs: Runs, test_set: str) -> float:
    members = ([translations(task, member[test_set]) for member in run["members"]] for run in runs)
    return float(np.mean([cross_bleu(task["language"], own) for own in members]))


def _training_time(task: Task, system: str, runs: Runs) -> dict[str, Any]:
    def seconds(spent: dict[str, Any]) -> float:
        return sum(cost["seconds"] for cost in spent.values())

    own = [task.spent(run["checkpoints"]) for run in runs]
    standard = [task.spent([ref]) for ref in task["standard"]]
    devices = sorted(
        {name for spent in (*own, *standard) for cost in spent.values() for name in cost["devices"]}
    )
    if len(devices) > 1:
        log.warning(
            f"Warning: the training_time of {system} mixes kinds of device: {'; '.join(devices)}."
        )
    mean, unit = np.mean(list(map(seconds, own))), np.mean(list(map(seconds, standard)))
    return {
        "training_time": mean / unit if unit else None,
        "device_hours": mean / 3600,
        "devices": "; ".join(devices),
    }


def rows(task: Task) -> Iterator[Row]:
    times = {system: _training_time(task, system, runs) for system, runs in task["systems"].items()}
    for test_set, bleu in scorers(task).items():
        scores = resampled_bleu(task, test_set, bleu)
        metric = CHRF(references=[task.text_set(task["references"][test_set])["references"]])
        for system, runs in task["systems"].items():
            low, high = interval(mean := scores[system].mean(0))
            chrf = [
                metric.corpus_score(translations(task, run["records"][test_set]), None).score
                for run in runs
            ]
            yield Row(
                system=system,
                test_set=test_set,
                params=task.result(runs[0]["records"][test_set])["parameters"],
                k=task["k"][system],
                bleu=mean[0],
                bleu_2std=two_std(scores[system][:, 0]),
                cross_bleu=members_bleu(task, runs, test_set),
                signature=bleu.signature,
                ci_low=low,
                ci_high=high,
                **(
                    paired(mean, scores[BASELINE].mean(0))
                    if BASELINE in scores and system != BASELINE
                    else {}
                ),
                seeds=len(runs),
                in_training=task.result(task["counts"][test_set])["in_training"],
                **times[system],
                chrf=float(np.mean(chrf)),
                chrf_2std=two_std(chrf),
                chrf_signature=str(metric.get_signature()),
            )


def versus(row: Any) -> str:
    return bracketed("+.1f", row.vs_deep_ensemble, row.vs_ci_low, row.vs_ci_high)


def layout(rows: list[Row]) -> list[Grid]:
    def line(row: Row) -> dict[str, str]:
        return {
            "System": row.system,
            "Parameters": amount(row.params),
            "k": str(row.k or ""),
            "Training time": number(row.training_time),
            "BLEU": number(row.bleu, 2, row.bleu_2std),
            "95% interval": f"{row.ci_low:.1f} to {row.ci_high:.1f}",
            "Minus deep ensemble (95%)": versus(row),
            "chrF": number(row.chrf, 2, row.chrf_2std),
            "CrossBLEU": number(row.cross_bleu),
        }

    return [
        listed(f"Quality on {name}", list(map(line, own)))
        for name, own in grouped(rows, "test_set")
    ]


TABLE = Table("quality", Row, inputs, rows, layout)
