"""The table called `quality`: each system's BLEU and chrF, its size, and its training time.

Beside those stands each student's check against its teacher.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sacrebleu.metrics import CHRF

from spa_nmt.common.progress import log
from spa_nmt.evaluation.bootstrap import two_std
from spa_nmt.tables.baseline import baseline_inputs, lead_heading, lead_text, paired_columns
from spa_nmt.tables.experiment import Experiment, Inputs
from spa_nmt.tables.grids import Grid, amount, grouped, listed, number
from spa_nmt.tables.student_check import (
    FIGURES,
    StudentCheck,
    check_inputs,
    figure_cells,
    mean_figure,
)
from spa_nmt.tables.table import PairedRow, SeedColumns, Table
from spa_nmt.tables.task import Task
from spa_nmt.tables.translations import (
    Runs,
    bleu_scorers,
    cross_bleu_by_seed,
    references_of,
    resampled_bleu,
    translation_inputs,
    translations,
)


@dataclass(kw_only=True)
class Row(PairedRow):
    LEAD_FOLLOWS = "ci_high"
    BASELINE_FOLLOWS = "chrf_signature"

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
    seeds: int
    in_training: int | None
    device_hours: float
    devices: str
    chrf: float
    chrf_2std: float | None
    chrf_signature: str
    ku_ratio: float | None
    ku_correlation: float | None
    scales_at_limit: float | None
    check_fault: str | None


def inputs(experiment: Experiment) -> Inputs:
    return {
        "references": experiment.references(),
        "counts": {name: experiment.data.description(name) for name in experiment.scored},
        "systems": {name: translation_inputs(experiment, name) for name in experiment.compare},
        "k": {name: experiment.systems[name].get("k") for name in experiment.compare},
        "standard": [model.checkpoints[0] for model in experiment.runs("standard")],
        "checks": check_inputs(experiment),
        **baseline_inputs(experiment),
        **experiment.evaluation("bootstrap"),
    }


def _mean_seconds(costs_by_seed: list[dict[str, Any]]) -> float:
    return float(np.mean([sum(job["seconds"] for job in jobs.values()) for jobs in costs_by_seed]))


def _cost_columns(task: Task, system: str, runs: Runs) -> dict[str, Any]:
    """Returns the device time of the system with all that it descends from."""
    system_costs = [task.spent(run["checkpoints"]) for run in runs]
    standard_costs = [task.spent([checkpoint]) for checkpoint in task["standard"]]
    jobs = [job for seed in system_costs + standard_costs for job in seed.values()]
    devices = sorted({device for job in jobs for device in job["devices"]})
    if len(devices) > 1:
        log.warning(
            f"Warning: the training_time of {system} mixes kinds of device: {'; '.join(devices)}."
        )
    seconds = _mean_seconds(system_costs)
    standard_seconds = _mean_seconds(standard_costs)  # 0 for a pretrained model
    return {
        "training_time": seconds / standard_seconds if standard_seconds else None,
        "device_hours": seconds / 3600,
        "devices": "; ".join(devices),
    }


def _checks_of(task: Task, system: str) -> list[StudentCheck]:
    jobs = task.get("checks", {}).get(system, [])  # An archive may be older than the checks.
    return [StudentCheck.read(task.result(job)) for job in jobs]


def _faults_text(checks: list[StudentCheck]) -> str | None:
    """Names the seeds that have each fault, unless all do."""
    seeds_by_verdict: dict[str, list[str]] = {}
    for seed, check in enumerate(checks, 1):
        if fault := check.fault():
            seeds_by_verdict.setdefault(fault.verdict, []).append(str(seed))
    texts = [
        verdict if len(seeds) == len(checks) else f"{verdict} (seed {', '.join(seeds)})"
        for verdict, seeds in seeds_by_verdict.items()
    ]
    return "; ".join(texts) or None


def rows(task: Task) -> Iterator[Row]:
    baseline = task["baseline"]
    costs = {system: _cost_columns(task, system, runs) for system, runs in task["systems"].items()}
    for test_set, bleu in bleu_scorers(task).items():
        bleus = resampled_bleu(task, test_set, bleu)
        chrf = CHRF(references=[references_of(task, test_set)])
        for system, runs in task["systems"].items():
            low, high = bleus[system].interval()
            comparison = {}
            if baseline in bleus and system != baseline:
                comparison = paired_columns(bleus[system], bleus[baseline], baseline)
            cross_bleus = cross_bleu_by_seed(task, runs, test_set)
            chrf_by_seed = [
                chrf.corpus_score(translations(task, run["records"][test_set]), None).score
                for run in runs
            ]
            checks = _checks_of(task, system)
            checked = {name: [getattr(check, name) for check in checks] for name in FIGURES}
            yield Row(
                system=system,
                test_set=test_set,
                params=task.result(runs[0]["records"][test_set])["parameters"],
                k=task["k"][system],
                bleu=bleus[system].value,
                bleu_2std=bleus[system].two_std,
                cross_bleu=float(np.mean(cross_bleus)),
                signature=bleu.signature,
                ci_low=low,
                ci_high=high,
                **comparison,
                seeds=len(runs),
                in_training=task.result(task["counts"][test_set]).get("in_training"),
                **costs[system],
                chrf=float(np.mean(chrf_by_seed)),
                chrf_2std=two_std(chrf_by_seed),
                chrf_signature=str(chrf.get_signature()),
                ku_ratio=mean_figure(checked["ku_ratio"]),
                ku_correlation=mean_figure(checked["ku_correlation"]),
                scales_at_limit=mean_figure(checked["scales_at_limit"]),
                check_fault=_faults_text(checks),
                by_seed={
                    "bleu": bleus[system].by_seed,
                    "cross_bleu": cross_bleus,
                    "chrf": chrf_by_seed,
                    **(checked if checks else {}),
                },
            )


def _line(row: Row, over_lead: str) -> dict[str, str]:
    return {
        "System": row.system,
        "Parameters": amount(row.params),
        "k": str(row.k or ""),
        "Training time": number(row.training_time),
        "BLEU": number(row.bleu, 2, row.bleu_2std),
        "95% interval": f"{row.ci_low:.1f} to {row.ci_high:.1f}",
        over_lead: lead_text(row),
        "chrF": number(row.chrf, 2, row.chrf_2std),
        "CrossBLEU": number(row.cross_bleu),
    }


def _check_grids(rows: list[Row]) -> list[Grid]:
    """A system's check is the same in the rows of every test set."""
    lines = []
    for system, (row, *_) in grouped(rows, "system"):
        cells = figure_cells(row.ku_ratio, row.ku_correlation, row.scales_at_limit)
        if any(cells.values()):
            lines.append({"System": system, **cells, "Fault": row.check_fault or ""})
    if not lines:
        return []
    grid = listed("Each student against its teacher, on the validation set", lines)
    return [replace(grid, name="student_checks", secondary=("Fault",))]


def layout(rows: list[Row]) -> list[Grid]:
    over_lead = lead_heading(rows)
    not_in_paper = ("95% interval", over_lead, "chrF")
    grids = []
    for test_set, group in grouped(rows, "test_set"):
        grid = listed(f"Quality on {test_set}", [_line(row, over_lead) for row in group])
        grids.append(replace(grid, name=test_set, secondary=not_in_paper))
    return grids + _check_grids(rows)


SEED_COLUMNS = SeedColumns(("system", "test_set"), ("bleu", "cross_bleu", "chrf", *FIGURES))
TABLE = Table("quality", Row, inputs, rows, layout, seed_columns=SEED_COLUMNS)
