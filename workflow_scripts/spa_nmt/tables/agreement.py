"""`agreement`: how well each measure agrees with people's judgements of given translations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spa_nmt.common.artefacts import LABELS, RULINGS
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json
from spa_nmt.common.planned import PlannedModel
from spa_nmt.documents.labels import Labels
from spa_nmt.evaluation.agreement import CAUGHT_METRICS, chance, group_counts, statistics
from spa_nmt.records import Record
from spa_nmt.tables.detectors import MODEL_KINDS, TRIVIAL, calibrated_context, measure_plugins
from spa_nmt.tables.experiment import Experiment, Inputs
from spa_nmt.tables.figures import Figure, draw_intervals, name_lines, panels
from spa_nmt.tables.grids import Cell, Grid, bracketed, distinct, grouped, pivot, where
from spa_nmt.tables.risk import RISK_VERSION, rankable, replaying, risk_scores, verdicts_on
from spa_nmt.tables.rulings import Rulings
from spa_nmt.tables.table import MeanRow, SeedColumns, Table
from spa_nmt.tables.task import Task
from spa_nmt.uncertainty.scores import Scores, doubts
from spa_nmt.uncertainty.sequences import Context

OUTSIDE = "outside scores"  # their "system"; the space keeps it apart from every real system's name
JUDGE = "the judge"  # likewise
TITLES = {
    "pearson": "Pearson",
    "spearman": "Spearman",
    "rejection_ratio": "Rejection ratio",
    **{metric: f"Caught in {share:.0%}" for metric, share in CAUGHT_METRICS.items()},
}
DRAWN_METRICS = ("pearson", "rejection_ratio", "caught_10")


@dataclass
class Row(MeanRow):
    system: str
    dataset: str
    measure: str
    metric: str
    value: float
    ci_low: float
    ci_high: float


def label_free_scores(records: list[Record], context: Context) -> Scores:
    """Returns the doubts of a model that has scored the translations, and has seen no label."""
    surprisals = np.array([-record.best.log_prob / len(record.best.ids) for record in records])
    return {"mean_log_prob": surprisals, **doubts(records, context, *MODEL_KINDS)}


def lengths(labels: Labels) -> Scores:
    """Returns the doubt that needs no model at all: the source's length in characters."""
    return {"length": np.array([len(source) for source in labels.sources], float)}


def outside_scores(labels: Labels) -> Scores:
    """Returns the labels' columns of outside scores, in which higher is better, as doubts.

    Each is named `outside:COLUMN`, so that it cannot take the place of one of our measures.
    """
    return {f"outside:{name}": -np.array(values, float) for name, values in labels.scores.items()}


def inputs(experiment: Experiment) -> Inputs:
    rated = experiment.config["data"].get("rated")
    if not rated:
        raise SpaError("`agreement` needs people's judgements.", "Add a set under data.rated.")
    labels = {name: experiment.data.read_labels(name, source) for name, source in rated.items()}

    def run_inputs(model: PlannedModel) -> Inputs:
        records = {name: experiment.models.scores(model, name, labels[name]) for name in rated}
        return {"records": records, "calibration": experiment.models.calibration(model)}

    def judge_inputs(name: str) -> Inputs:
        judge = experiment.config["evaluation"].get("judge")
        if not judge:
            return {}
        rulings = experiment.data.rulings(name, labels[name])
        return {"rulings": rulings, "replay_share": judge.get("replay_share")}

    return {
        "sets": {
            name: {
                "labels": labels[name],
                "acceptable": source.get("acceptable"),
                **judge_inputs(name),
            }
            for name, source in rated.items()
        },
        "systems": {
            system: [run_inputs(model) for model in experiment.runs(system)]
            for system in experiment.compare
        },
        "plugins": measure_plugins(experiment),
        "risk": RISK_VERSION,
        **experiment.evaluation("bootstrap"),
    }


def _run_scores(task: Task, run: Inputs, dataset: str, rulings: Rulings | None) -> Scores:
    records = task.records(run["records"][dataset])
    scores = label_free_scores(records, calibrated_context(task, run, temperature=1.0))
    share = task["sets"][dataset].get("replay_share")
    reviewer = replaying(rulings, records, share) if rulings else None
    return scores | risk_scores(verdicts_on(records, task.tokenizer(), reviewer))


def rows(task: Task) -> Iterator[Row]:
    task.load_plugins()
    for dataset, settings in task["sets"].items():
        labels = Labels(**read_json(task.path(f"{settings['labels']}/{LABELS}")))
        quality = np.array(labels.quality)
        bad = labels.bad(settings["acceptable"])
        counts = group_counts(labels.groups(), task["bootstrap"])
        rulings = None
        if "rulings" in settings:
            rulings = Rulings.load(task.path(f"{settings['rulings']}/{RULINGS}"))
        scores = {
            system: [_run_scores(task, run, dataset, rulings) for run in runs]
            for system, runs in task["systems"].items()
        }
        if rulings:
            scores[JUDGE] = [{"judge_penalty": rankable(rulings.penalties)}]
        scores[OUTSIDE] = [outside_scores(labels)]
        scores[TRIVIAL] = [lengths(labels)]
        for system, by_seed in scores.items():
            for measure, metric, statistic in statistics(by_seed, quality, bad, counts):
                figures = statistic.value, *statistic.interval()
                seeds = {"value": statistic.by_seed}
                yield Row(system, dataset, measure, metric, *figures, by_seed=seeds)
        for estimate in chance(quality, bad, task["bootstrap"]):
            yield Row(TRIVIAL, dataset, *estimate)


def _cell(row: Row) -> Cell:
    text = bracketed(".2f", row.value, row.ci_low, row.ci_high)
    return (row.system, row.measure), TITLES.get(row.metric, row.metric), text


def layout(rows: list[Row]) -> list[Grid]:
    grids = []
    for dataset, group in grouped(rows, "dataset"):
        title = f"Agreement with people on {dataset} (95% interval)"
        grids.append(pivot(title, ["System", "Measure"], map(_cell, group)).named(dataset))
    return grids


def figure(rows: list[Row], _: object = None) -> Figure:
    """Draws a panel for each set and metric, with a line for each measure and a dot a system."""
    measures = distinct(rows, "measure")
    systems = distinct(rows, "system")
    subjects = [(name, metric) for name in distinct(rows, "dataset") for metric in DRAWN_METRICS]
    height = 0.9 + 0.25 * len(measures)
    drawn, all_axes = panels(len(subjects), len(DRAWN_METRICS), height, sharey=True)
    for axes, (dataset, metric) in zip(all_axes, subjects, strict=True):
        for index, system in enumerate(systems):
            shown = where(rows, dataset=dataset, metric=metric, system=system)
            offset = 0.6 * ((index + 0.5) / len(systems) - 0.5)  # from the measure's line
            heights = [measures.index(row.measure) + offset for row in shown]
            estimates = [(row.value, row.ci_low, row.ci_high) for row in shown]
            label = system if len(systems) > 1 else None
            draw_intervals(axes, heights, estimates, f"C{index}", label)
        axes.set(title=dataset, xlabel=TITLES[metric])
        name_lines(axes, measures)
    return drawn


SEED_COLUMNS = SeedColumns(("system", "dataset", "measure", "metric"), ("value",))
TABLE = Table("agreement", Row, inputs, rows, layout, {"agreement": figure}, SEED_COLUMNS)
