"""`claims`: what the papers found, each as a difference with its interval in this experiment."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.evaluation.bleu import Bleu
from spa_nmt.evaluation.bootstrap import interval, resample_counts, resampled_rank_correlation
from spa_nmt.evaluation.retention import resampled_area
from spa_nmt.tables.detectors import AllScores, all_scores
from spa_nmt.tables.grids import Grid, bracketed, listed, where
from spa_nmt.tables.overview import resampled_aurocs
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.quality import resampled_bleu, scorers
from spa_nmt.tables.retention import DROPOUT_MEASURES
from spa_nmt.tables.table import Table
from spa_nmt.uncertainty.sequences import MEASURES, Context

PAIR_OF = "{}, two members"  # the name of an ensemble's first two members
DEEP, SNAPSHOT, LAPLACE = "deep_ensemble", "snapshot_ensemble", "spa_laplace"
STUDENTS = ("spa_categorical", "spa_dirichlet", "spa_gaussian", LAPLACE)
GAIN, AREA, AGREEMENT = (
    "BLEU over the teacher's",
    "mean BLEU of the retention curve",
    "rank correlation of KU",
)
Figures = dict[tuple[str, str], np.ndarray]  # by subject and figure: [1 + resamples]


@dataclass
class Row:
    claim: str
    figure: str
    system: str
    against: str
    value: float
    ci_low: float
    ci_high: float
    verdict: str


def inputs(experiment: Experiment) -> Inputs:
    runs, teachers = {name: experiment.runs(name) for name in experiment.compare}, {}
    for name in experiment.compare:
        system = experiment.systems[name]
        if teacher := (
            experiment.systems[system["start"]] if system["kind"] == "refit" else system
        ).get("teacher"):
            teachers[name], runs[teacher] = teacher, experiment.runs(teacher)
        if name in (DEEP, SNAPSHOT) and system["members"] > 2:
            runs[PAIR_OF.format(name)] = experiment.runs(name, members=2)
    if len(runs) < 2:
        raise SpaError("`claims` compares systems. Add an ensemble or a student to `compare`.")
    texts = max(experiment.mixes().values(), key=len, default=[]) if "mc_dropout" in runs else []
    sets = list(dict.fromkeys([*experiment.scored[:1], experiment.tests[0], *experiment.ood]))
    return {
        "references": dict([next(iter(experiment.references().items()))]),
        "systems": {
            name: [{"records": experiment.records(m, sets)} for m in own]
            for name, own in runs.items()
        },
        "teachers": teachers,
        "mix": [
            {"text": t, "records": experiment.models.records(runs["mc_dropout"][0], f"mix{n}", t)}
            for n, t in enumerate(texts, 1)
        ],
        "in_domain": experiment.tests[0],
        "ood": experiment.ood,
        "corpus": experiment.data.corpus,
        **experiment.evaluation("beam_temperature", "bootstrap"),
    }


@dataclass(frozen=True)
class Claim:
    text: str
    figures: tuple[str, ...]
    pairs: tuple[tuple[str, str], ...]
    level: bool = (
        False  # that there is no difference; otherwise, that the first of each pair is higher
    )


def _claims(ood: list[str]) -> list[Claim]:
    bleu, means = ("BLEU",), ("mean AUROC of TU", "mean AUROC of KU")
    sizes = tuple((name, PAIR_OF.format(name)) for name in (SNAPSHOT, DEEP))
    gentler = tuple(
        (name, "distillation")
        for name in ("self_distillation", "limited_student", "spa_categorical")
    )
    rivals = tuple(("bleu_variance", name) for name in DROPOUT_MEASURES[:2])
    return [
        Claim(
            "Ensembles translate better than one model",
            bleu,
            ((SNAPSHOT, "standard"), (DEEP, "standard")),
        ),
        Claim("The deep ensemble translates better than the snapshots", bleu, ((DEEP, SNAPSHOT),)),
        Claim("Self-distillation beats its teacher", bleu, (("self_distillation", "standard"),)),
        Claim(
            "SPA students beat their teacher", bleu, tuple((name, SNAPSHOT) for name in STUDENTS)
        ),
        Claim(
            "SPA students beat the deep ensemble", bleu, tuple((name, DEEP) for name in STUDENTS)
        ),
        Claim("Students of less diverse teachers gain more", (GAIN,), gentler),
        Claim(
            "S2D translates as the standard model does", bleu, (("s2d", "standard"),), level=True
        ),
        Claim(
            "Storing only the top k costs no BLEU",
            bleu,
            ((LAPLACE, "spa_laplace_full"),),
            level=True,
        ),
        Claim("More members translate better", bleu, sizes),
        Claim("More members detect no better", means, sizes, level=True),
        Claim(
            "Snapshots detect as well as the deep ensemble", means, ((SNAPSHOT, DEEP),), level=True
        ),
        Claim("The Laplace student detects better than its teacher", means, ((LAPLACE, SNAPSHOT),)),
        Claim(
            "The Laplace student detects better than the deep ensemble",
            (*means, *(f"AUROC of KU on {name}" for name in ood)),
            ((LAPLACE, DEEP),),
        ),
        Claim(
            "Laplace detects best, then Gaussian, then Dirichlet",
            means,
            ((LAPLACE, "spa_gaussian"), ("spa_gaussian", "spa_dirichlet")),
        ),
        Claim("S2D's KU detects less well than the deep ensemble's", means[1:], ((DEEP, "s2d"),)),
        Claim("bleu_variance is the best of the poster's measures", (AREA,), rivals),
    ]


def _translation(task: Task) -> Figures:
    test_set, bleu = next(iter(scorers(task).items()))
    scores = {system: own.mean(0) for system, own in resampled_bleu(task, test_set, bleu).items()}
    gains = {
        (name, GAIN): scores[name] - scores[teacher] for name, teacher in task["teachers"].items()
    }
    return {(system, "BLEU"): values for system, values in scores.items()} | gains


def _detection(task: Task, scores: AllScores) -> Figures:
    figures = {}
    for (system, measure), sets in resampled_aurocs(
        scores, task["in_domain"], task["ood"], task["bootstrap"]
    ).items():
        figures[system, f"mean AUROC of {measure}"] = np.mean(list(sets.values()), 0)
        figures |= {
            (system, f"AUROC of {measure} on {name}"): values for name, values in sets.items()
        }
    return figures


def _retention(task: Task) -> Figures:
    if not task["mix"]:
        return {}
    parts = [
        zip(task.records(p["records"]), task.text_set(p["text"])["references"], strict=True)
        for p in task["mix"]
    ]
    records, references = zip(
        *(pair for pairs in zip(*parts, strict=False) for pair in pairs), strict=True
    )
    bleu, counts = (
        Bleu(task["language"], list(references)),
        resample_counts(len(records), task["bootstrap"]),
    )
    figures = {}
    for name in DROPOUT_MEASURES:
        texts = [
            r.dropout.plain_text if MEASURES[name].of_plain_translation else r.best.text
            for r in records
        ]
        doubt = np.array([MEASURES[name].doubt(record, Context()) for record in records])
        figures[name, AREA] = resampled_area(bleu.statistics(texts), doubt, counts)
    return figures


def verdict(low: float, high: float, level: bool) -> str:
    if level:
        return "consistent" if low <= 0 <= high else "contradicted"
    return "held" if low > 0 else "contradicted" if high < 0 else "unresolved"


def _row(
    claim: str, figure: str, pair: tuple[str, str], values: np.ndarray, level: bool = False
) -> Row:
    low, high = interval(values)
    return Row(claim, figure, *pair, values[0], low, high, verdict(low, high, level))


def rows(task: Task) -> Iterator[Row]:
    scores = all_scores(task)
    figures = _translation(task) | _detection(task, scores) | _retention(task)
    for claim in _claims(task["ood"]):
        for pair in claim.pairs:
            for figure in (
                name
                for name in claim.figures
                if all((subject, name) in figures for subject in pair)
            ):
                yield _row(
                    claim.text,
                    figure,
                    pair,
                    figures[pair[0], figure] - figures[pair[1], figure],
                    claim.level,
                )
    for pair in task["teachers"].items():
        if all("KU" in scores[name][0][task["in_domain"]] for name in pair):
            student, teacher = (
                [run[task["in_domain"]]["KU"] for run in scores[name]] for name in pair
            )
            counts = resample_counts(len(student[0]), task["bootstrap"])
            seeds = [
                resampled_rank_correlation(own, teacher[n % len(teacher)], counts)
                for n, own in enumerate(student)
            ]
            yield _row("A student's KU follows its teacher's", AGREEMENT, pair, np.mean(seeds, 0))


def layout(rows: list[Row]) -> list[Grid]:
    def line(row: Row) -> dict[str, str]:
        names = {"Figure": row.figure, "System": row.system, "Against": row.against}
        found = {
            "Value (95%)": bracketed("+.2f", row.value, row.ci_low, row.ci_high),
            "Verdict": row.verdict,
        }
        return (
            {"Claim": row.claim if row is where(rows, claim=row.claim)[0] else ""} | names | found
        )

    title = "The published claims. A value is a difference, or a correlation"
    return [listed(title, list(map(line, rows)), 4)] if rows else []


TABLE = Table("claims", Row, inputs, rows, layout, on_request=True)
