"""The table and the figure of `student_trial.py`."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spa_nmt.common.files import atomic
from spa_nmt.evaluation.bootstrap import interval, resample_counts, resampled_rank_correlation
from spa_nmt.evaluation.detection import resampled_auroc
from spa_nmt.tables.figures import Figure, panels, save

TEACHER = "teacher"
RESAMPLES = 1000
COLOURS = {"student": "#d55e00", "head": "#0072b2", "paper": "#009e73"}
LABELS = {"student": "Laplace student", "head": "Head", "paper": "Student, mu 3e-6, from scale 1"}

Scores = dict[str, np.ndarray]  # each measure of each line, with the sets end to end
Point = tuple[str, int]  # a run, and its number of updates
Statistics = dict[tuple[str, str], np.ndarray]  # by name and set, with a value for each resample


class Row(NamedTuple):
    run: str
    updates: int
    statistic: str
    set: str
    value: float
    ci_low: float
    ci_high: float


def _aurocs(values: np.ndarray, counts: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns each later set's AUROC against the first, and their mean."""
    inside, *shifted = counts
    by_set = dict(zip(counts, np.split(values, len(counts)), strict=True))
    aurocs = {
        name: resampled_auroc(by_set[inside], by_set[name], counts[inside], counts[name])
        for name in shifted
    }
    return aurocs | {"mean": np.mean(list(aurocs.values()), 0)}


def _statistics(scores: Scores, teacher: Scores, counts: dict[str, np.ndarray]) -> Statistics:
    inside = next(iter(counts))
    all_counts = np.hstack(list(counts.values()))
    inside_ku = np.split(scores["KU"], len(counts))[0]
    statistics = {("KU", inside): counts[inside] @ inside_ku / len(inside_ku)}
    for name, values in _aurocs(scores["KU"], counts).items():
        statistics["KU_auroc", name] = values
    statistics["TU_auroc", "mean"] = _aurocs(scores["TU"], counts)["mean"]
    others = {"KU_spearman_own_TU": scores["TU"]}
    if scores is not teacher:
        others["KU_spearman_teacher"] = teacher["KU"]
        teacher_auroc = _aurocs(teacher["KU"], counts)["mean"]
        statistics["KU_auroc_less_teacher", "mean"] = statistics["KU_auroc", "mean"] - teacher_auroc
    for name, other in others.items():
        statistics[name, "all"] = resampled_rank_correlation(scores["KU"], other, all_counts)
    return statistics


def rows_of(scores: dict[Point, Scores], sets: list[str]) -> Iterator[Row]:
    """Every point meets the same resamples, so all differences are paired.

    A gain is over the run's first point after update 0, which has the study's number of updates.
    """
    teacher = scores[TEACHER, 0]
    lines = len(teacher["KU"]) // len(sets)
    counts = {name: resample_counts(lines, RESAMPLES, stream) for stream, name in enumerate(sets)}
    short_runs: dict[str, Statistics] = {}
    for (run, updates), point_scores in scores.items():
        statistics = _statistics(point_scores, teacher, counts)
        if run in short_runs:
            for name, where in (("KU_auroc", "mean"), ("KU_spearman_teacher", "all")):
                gain = statistics[name, where] - short_runs[run][name, where]
                statistics[f"{name}_gain", where] = gain
        elif updates:
            short_runs[run] = statistics
        for (name, where), values in statistics.items():
            yield Row(run, updates, name, where, float(values[0]), *interval(values))


def _figure(rows: list[Row]) -> Figure:
    figure, all_axes = panels(3, height=2.8)
    curves = (
        ("KU_auroc", "mean", "Mean AUROC of KU"),
        ("KU_auroc_less_teacher", "mean", "The same, less the teacher's"),
        ("KU_spearman_teacher", "all", "Spearman with the teacher's KU"),
    )
    for axes, (statistic, where, title) in zip(all_axes, curves, strict=True):
        axes.set(title=title, xlabel="Updates")
        axes.grid(alpha=0.3)
        chosen = [row for row in rows if (row.statistic, row.set) == (statistic, where)]
        for run, colour in COLOURS.items():
            points = [(r.updates, r.value, r.ci_low, r.ci_high) for r in chosen if r.run == run]
            if points:
                updates, values, lows, highs = zip(*points, strict=True)
                axes.plot(updates, values, "o-", ms=3.5, color=colour, label=LABELS[run])
                axes.fill_between(updates, lows, highs, color=colour, alpha=0.15, lw=0)
    teacher_auroc = next(row.value for row in rows if row[:4] == (TEACHER, 0, "KU_auroc", "mean"))
    for axes, height in zip(all_axes[:2], (teacher_auroc, 0), strict=True):
        axes.axhline(height, color="black", ls="--", lw=1, label="Teacher")
    return figure


def write_report(scores: dict[Point, Scores], sets: list[str], stem: Path) -> None:
    rows = list(rows_of(scores, sets))
    with atomic(stem.with_suffix(".tsv")) as partial, partial.open("w", encoding="utf-8") as out:
        writer = csv.writer(out, delimiter="\t", lineterminator="\n")
        writer.writerow(Row._fields)
        for row in rows:
            writer.writerow(f"{cell:.4g}" if isinstance(cell, float) else cell for cell in row)
    save(_figure(rows), stem)
