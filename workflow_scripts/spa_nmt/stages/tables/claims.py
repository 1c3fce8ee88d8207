"""`claims`: what the papers found, each as a difference with its interval in this experiment."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spa_nmt.evaluation.bleu import Bleu
from spa_nmt.evaluation.bootstrap import interval, resample_counts, resampled_rank_correlation
from spa_nmt.evaluation.retention import resampled_area
from spa_nmt.experiment.systems import PAIR_OF
from spa_nmt.report.grids import Row
from spa_nmt.stages.tables.detection import AllScores, all_scores
from spa_nmt.stages.tables.overview import resampled_aurocs
from spa_nmt.stages.tables.quality import resampled_bleu, scorers
from spa_nmt.stages.tables.retention import OF_PLAIN_TRANSLATION
from spa_nmt.stages.task import Task
from spa_nmt.uncertainty.sequences import MEASURES

DEEP, SNAPSHOT, LAPLACE = "deep_ensemble", "snapshot_ensemble", "spa_laplace"
STUDENTS = ("spa_categorical", "spa_dirichlet", "spa_gaussian", LAPLACE)
GAIN, AREA, AGREEMENT = "BLEU over the teacher's", "mean BLEU of the retention curve", "rank correlation of KU"
Figures = dict[tuple[str, str], np.ndarray]  # by subject and figure: [1 + resamples]


@dataclass(frozen=True)
class Claim:
    text: str
    figures: tuple[str, ...]
    pairs: tuple[tuple[str, str], ...]
    level: bool = False  # that there is no difference; otherwise, that the first of each pair is higher


def _claims(ood: list[str]) -> list[Claim]:
    bleu, means = ("BLEU",), ("mean AUROC of TU", "mean AUROC of KU")
    sizes = tuple((name, PAIR_OF.format(name)) for name in (SNAPSHOT, DEEP))
    gentler = tuple((name, "distillation") for name in ("self_distillation", "limited_student", "spa_categorical"))
    poster = tuple(("bleu_variance", name) for name in OF_PLAIN_TRANSLATION)
    return [
        Claim("Ensembles translate better than one model", bleu, ((SNAPSHOT, "standard"), (DEEP, "standard"))),
        Claim("The deep ensemble translates better than the snapshots", bleu, ((DEEP, SNAPSHOT),)),
        Claim("Self-distillation beats its teacher", bleu, (("self_distillation", "standard"),)),
        Claim("SPA students beat their teacher", bleu, tuple((name, SNAPSHOT) for name in STUDENTS)),
        Claim("SPA students beat the deep ensemble", bleu, tuple((name, DEEP) for name in STUDENTS)),
        Claim("Students of less diverse teachers gain more", (GAIN,), gentler),
        Claim("S2D translates as the standard model does", bleu, (("s2d", "standard"),), level=True),
        Claim("Storing only the top k costs no BLEU", bleu, ((LAPLACE, "spa_laplace_full"),), level=True),
        Claim("More members translate better", bleu, sizes),
        Claim("More members detect no better", means, sizes, level=True),
        Claim("Snapshots detect as well as the deep ensemble", means, ((SNAPSHOT, DEEP),), level=True),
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
        Claim("bleu_variance is the best of the poster's measures", (AREA,), poster),
    ]


def _translation(task: Task) -> Figures:
    test_set, bleu = next(iter(scorers(task).items()))
    scores = {system: own.mean(0) for system, own in resampled_bleu(task, test_set, bleu).items()}
    gains = {(name, GAIN): scores[name] - scores[teacher] for name, teacher in task["teachers"].items()}
    return {(system, "BLEU"): values for system, values in scores.items()} | gains


def _detection(task: Task, scores: AllScores) -> Figures:
    figures = {}
    for (system, measure), sets in resampled_aurocs(scores, task["in_domain"], task["ood"], task["bootstrap"]).items():
        figures[system, f"mean AUROC of {measure}"] = np.mean(list(sets.values()), 0)
        figures |= {(system, f"AUROC of {measure} on {name}"): values for name, values in sets.items()}
    return figures


def _retention(task: Task) -> Figures:
    if not task["mix"]:
        return {}
    parts = [zip(task.records(p["records"]), task.text_set(p["text"])["references"], strict=True) for p in task["mix"]]
    records, references = zip(*(pair for pairs in zip(*parts, strict=False) for pair in pairs), strict=True)
    bleu, counts = Bleu(task["language"], list(references)), resample_counts(len(records), task["bootstrap"])
    figures = {}
    for name in ("bleu_variance", *OF_PLAIN_TRANSLATION):
        texts = [r.dropout.plain_text if name in OF_PLAIN_TRANSLATION else r.best.text for r in records]
        doubt = np.array([MEASURES[name](record) for record in records])
        figures[name, AREA] = resampled_area(bleu.statistics(texts), doubt, counts)
    return figures


def verdict(low: float, high: float, level: bool) -> str:
    if level:
        return "consistent" if low <= 0 <= high else "contradicted"
    return "held" if low > 0 else "contradicted" if high < 0 else "unresolved"


def _row(claim: str, figure: str, pair: tuple[str, str], values: np.ndarray, level: bool = False) -> Row:
    low, high = interval(values)
    names = {"claim": claim, "figure": figure, "system": pair[0], "against": pair[1]}
    return {**names, "value": values[0], "ci_low": low, "ci_high": high, "verdict": verdict(low, high, level)}


def claims(task: Task) -> Iterator[Row]:
    scores = all_scores(task)
    figures = _translation(task) | _detection(task, scores) | _retention(task)
    for claim in _claims(task["ood"]):
        for pair in claim.pairs:
            for figure in (name for name in claim.figures if all((subject, name) in figures for subject in pair)):
                yield _row(claim.text, figure, pair, figures[pair[0], figure] - figures[pair[1], figure], claim.level)
    for pair in task["teachers"].items():
        if all("KU" in scores[name][0][task["in_domain"]] for name in pair):
            student, teacher = ([run[task["in_domain"]]["KU"] for run in scores[name]] for name in pair)
            counts = resample_counts(len(student[0]), task["bootstrap"])
            seeds = [
                resampled_rank_correlation(own, teacher[n % len(teacher)], counts) for n, own in enumerate(student)
            ]
            yield _row("A student's KU follows its teacher's", AGREEMENT, pair, np.mean(seeds, 0))
