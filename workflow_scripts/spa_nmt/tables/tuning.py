"""`tuning`: BLEU and AUROC on validation text alone, by which to choose among systems."""

from collections.abc import Iterator
from dataclasses import dataclass

from spa_nmt.common.errors import SpaError
from spa_nmt.evaluation.seeds import Statistic
from spa_nmt.tables.baseline import in_words, lead_text, paired_columns
from spa_nmt.tables.detection import MAIN_MEASURES
from spa_nmt.tables.detectors import all_scores
from spa_nmt.tables.experiment import Experiment, Inputs
from spa_nmt.tables.grids import Grid, bracketed, pivot
from spa_nmt.tables.overview import mean_over_sets, resampled_aurocs
from spa_nmt.tables.sweep import SYSTEMS_SCHEMA
from spa_nmt.tables.table import PairedRow, SeedColumns, Table
from spa_nmt.tables.task import Task
from spa_nmt.tables.translations import bleu_scorers, resampled_bleu

NAME = "tuning"
VALID = "valid"
HEADING_OF_METRIC = {"bleu": "BLEU", **{f"auroc_{name}": name for name in MAIN_MEASURES}}


@dataclass(kw_only=True)
class Row(PairedRow):
    LEAD_FOLLOWS = "ci_high"
    BASELINE_FOLLOWS = "seeds"

    system: str
    metric: str
    value: float
    ci_low: float
    ci_high: float
    seeds: int


def inputs(experiment: Experiment) -> Inputs:
    ood = list(experiment.config["data"]["ood_valid"])
    if not ood:
        raise SpaError(
            "`tuning` needs out-of-domain text that is no test set.",
            "Add a set under data.ood_valid.",
        )
    names = experiment.config.get(NAME, {}).get("systems") or experiment.compare
    systems = {
        name: [{"records": experiment.records(run, [VALID, *ood])} for run in experiment.runs(name)]
        for name in names
    }
    has_bleu = experiment.has_references(VALID)
    return {
        "references": {VALID: experiment.data.sets[VALID]} if has_bleu else {},
        "ood": ood,
        "systems": systems,
        "baseline": names[0],
        "lineages": {name: experiment.lineage(name) for name in names},
        "corpus": experiment.data.corpus,
        **experiment.evaluation("beam_temperature", "bootstrap"),
    }


def _figures(task: Task) -> dict[str, dict[str, Statistic]]:
    """Returns each system's figures, by their metric."""
    figures: dict[str, dict[str, Statistic]] = {system: {} for system in task["systems"]}
    for name, bleu in bleu_scorers(task).items():
        for system, score in resampled_bleu(task, name, bleu).items():
            figures[system]["bleu"] = score
    scores = all_scores(task)
    aurocs = resampled_aurocs(scores, task["lineages"], VALID, task["ood"], task["bootstrap"])
    for (system, measure), by_set in aurocs.items():
        if measure in MAIN_MEASURES:
            figures[system][f"auroc_{measure}"] = mean_over_sets(by_set)
    return figures


def rows(task: Task) -> Iterator[Row]:
    figures = _figures(task)
    baseline = task["baseline"]
    for system, by_metric in figures.items():
        for metric, statistic in by_metric.items():
            low, high = statistic.interval()
            comparison = {}
            if system != baseline and metric in figures[baseline]:
                comparison = paired_columns(statistic, figures[baseline][metric], baseline)
            yield Row(
                system=system,
                metric=metric,
                value=statistic.value,
                ci_low=low,
                ci_high=high,
                **comparison,
                seeds=len(statistic.by_seed),
                by_seed={"value": statistic.by_seed},
            )


def _value_text(row: Row) -> str:
    return bracketed(".1f", row.value, row.ci_low, row.ci_high)


def layout(rows: list[Row]) -> list[Grid]:
    values = [((row.system,), HEADING_OF_METRIC[row.metric], _value_text(row)) for row in rows]
    title = "BLEU and mean AUROC on the validation sets (95% interval)"
    grids = [pivot(title, ["System"], values)]
    tested = [row for row in rows if row.baseline]
    if tested:
        leads = [((row.system,), HEADING_OF_METRIC[row.metric], lead_text(row)) for row in tested]
        title = f"The same, minus those of {in_words(rows[0].system)}"
        grids.append(pivot(title, ["System"], leads).named("leads"))
    return grids


TABLE = Table(
    NAME,
    Row,
    inputs,
    rows,
    layout,
    seed_columns=SeedColumns(("system", "metric"), ("value",)),
    title="On validation text",
    on_request=True,
    options={"systems": SYSTEMS_SCHEMA},
)
