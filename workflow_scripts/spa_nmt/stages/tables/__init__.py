"""Tables and their figures, from decode records alone."""

from spa_nmt.artefacts import FIGURES
from spa_nmt.report.tables import write_table
from spa_nmt.stages.tables import claims, detection, overview, quality, retention, sweeps
from spa_nmt.stages.task import Task

_ROWS = {
    "quality": quality.quality,
    "diversity": quality.diversity,
    "datasets": quality.datasets,
    "detection": detection.detection,
    "overview": overview.overview,
    "claims": claims.claims,
    "topk": sweeps.topk,
    "ensemble_size": sweeps.ensemble_size,
    "retention": retention.retention,
}


def table(task: Task) -> None:
    name = task.job.context["table"]
    rows = [{"experiment": task["experiment"], **row} for row in _ROWS[name](task)]
    if name in FIGURES:
        from spa_nmt.report import figures

        figures.save(getattr(figures, name)(rows), task.root / "figures" / name)
    write_table(name, rows, task.root / "tables")
