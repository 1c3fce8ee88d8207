"""`shifts`: the Shifts challenge's figures, on the first test set joined with each out-of-domain set."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.evaluation.detection import auroc
from spa_nmt.evaluation.shifts import MOST_HYPOTHESES, confidences, f1_figures, gleu, retention_auc
from spa_nmt.records import Record
from spa_nmt.tables.detectors import all_scores, score_inputs, shared_measures
from spa_nmt.tables.grids import Grid, grouped, listed, number
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.table import Table


@dataclass
class Row:
    system: str
    in_domain: str
    ood: str
    measure: str
    roc_auc: float
    egleu: float | None = None  # these need references for both sets
    r_auc: float | None = None
    f1_auc: float | None = None
    f1_at_95: float | None = None


def inputs(experiment: Experiment) -> Inputs:
    if not experiment.ood:
        raise SpaError("`shifts` needs out-of-domain text. Add a set under data.ood.")
    sets = {name: experiment.data.sets[name] for name in (experiment.tests[0], *experiment.ood)}
    return {"sets": sets, **score_inputs(experiment, sets)}


def _error(record: Record, reference: str, temperature: float) -> float:
    """100 - eGLEU."""
    hypotheses = record.hypotheses[:MOST_HYPOTHESES]
    weights = confidences([own.log_prob for own in hypotheses], temperature)
    return float(100 - weights @ [gleu(own.text, reference) for own in hypotheses])


def rows(task: Task) -> Iterator[Row]:
    scores, (inside, *shifted) = all_scores(task), task["sets"]
    references = {
        name: own for name, ref in task["sets"].items() if (own := task.text_set(ref)["references"])
    }

    def errors_of(ref: str, wanted: list[str]) -> list[float]:
        return [
            _error(*pair, task["beam_temperature"])
            for pair in zip(task.records(ref), wanted, strict=True)
        ]

    for system, runs in task["systems"].items():
        errors = [
            {name: errors_of(run["records"][name], own) for name, own in references.items()}
            for run in runs
        ]
        for outside in shifted:
            for measure in shared_measures(scores[system], (inside, outside)):
                seeds = []
                for own, error in zip(scores[system], errors, strict=True):
                    seeds.append(
                        [auroc(*(doubts := [own[inside][measure], own[outside][measure]]))]
                    )
                    if {inside, outside} <= error.keys():
                        both = np.array(error[inside] + error[outside]), np.concatenate(doubts)
                        seeds[-1] += [
                            100 - both[0].mean(),
                            retention_auc(*both),
                            *f1_figures(*both),
                        ]
                yield Row(system, inside, outside, measure, *np.mean(seeds, 0).tolist())


def layout(rows: list[Row]) -> list[Grid]:
    def line(row: Row) -> dict[str, str]:
        cells = {
            "System": row.system,
            "Measure": row.measure,
            "eGLEU": number(row.egleu),
            "R-AUC": number(row.r_auc, 2),
        }
        return cells | {
            "F1-AUC": number(row.f1_auc, 3),
            "F1@95": number(row.f1_at_95, 3),
            "ROC-AUC": number(row.roc_auc),
        }

    return [
        listed(f"Shifts on {own[0].in_domain} and {name}", list(map(line, own)), 2)
        for name, own in grouped(rows, "ood")
    ]


TABLE = Table("shifts", Row, inputs, rows, layout, on_request=True)
