"""`retention`: the BLEU of the most certain share of a set."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.evaluation.bleu import Bleu, sentence_chrf
from spa_nmt.evaluation.retention import FRACTIONS, random_curve, rejection_ratio, retention_curve
from spa_nmt.records import Record
from spa_nmt.tables.detectors import all_scores, run_scores, score_inputs
from spa_nmt.tables.figures import COLOURS, panels
from spa_nmt.tables.grids import Grid, grouped, number, pivot, where
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.table import Table
from spa_nmt.uncertainty.sequences import MEASURES

DROPOUT_MEASURES = ("beam_score", "sequence_probability", "bleu_variance")
REFERENCES = {"oracle": "--", "random": ":"}  # with their line styles
Curves = dict[
    str, tuple[np.ndarray, float | None]
]  # for each measure, BLEU at each fraction and the PRR


@dataclass
class Row:
    system: str
    dataset: str
    measure: str
    retained: float
    bleu: float
    prr: float | None


def inputs(experiment: Experiment) -> Inputs:
    if not (mixes := experiment.mixes()):
        raise SpaError("`retention` needs a set with references. Add one under data.retention.")
    parts = {
        f"{name}, part {n}": text
        for name, texts in mixes.items()
        for n, text in enumerate(texts, 1)
    }
    names = {text: name for name, text in experiment.data.sets.items()}
    sets = {names.get(text, name): text for name, text in parts.items()}
    keys = {text: name for name, text in sets.items()}
    mixed = {name: [keys[text] for text in texts] for name, texts in mixes.items()}
    return {"references": sets, "mixes": mixed, **score_inputs(experiment, sets)}


def _curves(
    records: list[Record], references: list[str], bleu: Bleu, scores: dict[str, np.ndarray]
) -> Curves:
    def judged(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        return bleu.statistics(texts), sentence_chrf(texts, references)

    returned = judged([record.best.text for record in records])
    plain = (
        judged([r.dropout.plain_text for r in records if r.dropout])
        if records[0].dropout
        else returned
    )
    curves: Curves = {}
    for measure, doubt in {**scores, "oracle": -returned[1]}.items():
        statistics, chrf = (
            plain if measure in MEASURES and MEASURES[measure].of_plain_translation else returned
        )
        curves[measure] = retention_curve(statistics, doubt), rejection_ratio(chrf, doubt)
    return curves | {"random": (random_curve(returned[0]), None)}


def rows(task: Task) -> Iterator[Row]:
    scores = all_scores(task)
    for dataset, parts in task["mixes"].items():
        texts = [task.text_set(task["references"][part])["references"] for part in parts]
        size = min(map(len, texts))  # equal shares
        references = [reference for own in texts for reference in own[:size]]
        bleu = Bleu(task["language"], references)
        for system, runs in task["systems"].items():
            seeds = []
            for run, own in zip(runs, scores[system], strict=True):
                records = [
                    record for part in parts for record in task.records(run["records"][part])[:size]
                ]
                measures = [
                    name for name in own[parts[0]] if all(name in own[part] for part in parts)
                ]
                joined = {
                    name: np.concatenate([own[part][name][:size] for part in parts])
                    for name in measures
                }
                seeds.append(_curves(records, references, bleu, joined))
            for measure in seeds[0]:
                ratios = [ratio for seed in seeds if (ratio := seed[measure][1]) is not None]
                for retained, value in zip(
                    FRACTIONS, np.mean([seed[measure][0] for seed in seeds], 0), strict=True
                ):
                    yield Row(
                        system,
                        dataset,
                        measure,
                        retained,
                        value,
                        float(np.mean(ratios)) if ratios else None,
                    )


def layout(rows: list[Row]) -> list[Grid]:
    grids = []
    for name, own in grouped(
        [row for row in rows if round(100 * row.retained) % 25 == 0], "dataset"
    ):
        cells = [
            ((row.system, row.measure), f"{row.retained:.0%}", number(row.bleu)) for row in own
        ]
        cells += [((row.system, row.measure), "PRR", number(row.prr, 2)) for row in own]
        title = f"BLEU of the most certain share of {name}, and the prediction-rejection ratio against chrF"
        grids.append(pivot(title, ["System", "Measure"], cells))
    return grids


def figure(rows: list[Row], _: Task) -> Any:
    subjects = [own for _, one in grouped(rows, "dataset") for _, own in grouped(one, "system")]
    drawn, every = panels(len(subjects), sharey=True)
    for axes, own in zip(every, subjects, strict=True):
        measures = (
            DROPOUT_MEASURES if where(own, measure="bleu_variance") else ("TU", "KU", "error_score")
        )
        for measure in (*measures, *REFERENCES):
            if curve := where(own, measure=measure):
                style = {
                    "color": COLOURS.get(measure, "black"),
                    "ls": REFERENCES.get(measure, "-"),
                    "lw": 1.2,
                }
                axes.plot(
                    [row.retained for row in curve],
                    [row.bleu for row in curve],
                    label=measure,
                    **style,
                )
        axes.set(title=f"{own[0].system}, {own[0].dataset}", xlabel="Share retained", ylabel="BLEU")
    return drawn


def histograms(_: list[Row], task: Task) -> Any:
    """Of each system's first seed, on the parts of the widest mix."""
    parts, subjects = max(task["mixes"].values(), key=len), []
    for system, runs in task["systems"].items():
        known = (scores := run_scores(task, runs[0]))[parts[0]]
        measures = (
            DROPOUT_MEASURES if "bleu_variance" in known else ("KU" if "KU" in known else "TU",)
        )
        subjects += [
            (system, measure, [scores[part][measure] for part in parts]) for measure in measures
        ]
    drawn, every = panels(len(subjects), height=2.0)
    for axes, (system, measure, columns) in zip(every, subjects, strict=True):
        edges = np.histogram_bin_edges(np.concatenate(columns), 30)
        for name, values in zip(parts, columns, strict=True):
            axes.hist(values, edges, alpha=0.55, label=name)
        axes.set(
            title=system,
            xlabel=measure + ", negated" * MEASURES[measure].confidence,
            ylabel="Sentences",
        )
    return drawn


TABLE = Table(
    "retention", Row, inputs, rows, layout, {"retention": figure, "histograms": histograms}
)
