"""The figures that the papers publish, to set beside ours."""

from itertools import product
from typing import Any, NamedTuple

from spa_nmt.tables.grids import Grid, number, where

OOD_SETS = ("khresmoi", "mtnt", "kftt")
MEASURES = ("TU", "KU")
_LIVE_TEACHERS_MARK = "†"
_LIVE_TEACHERS_NOTE = (
    f"{_LIVE_TEACHERS_MARK} With k: full, our training time includes running the teachers in "
    "every update, whereas the paper stores their predictions. On WMT16, expect about 2.6 for the "
    "Laplace student, where the paper has 1.9"
)


class Published(NamedTuple):
    """One system's figures. An AUROC is given for each of OOD_SETS, or for none."""

    bleu: float
    training_time: float | None
    tu: tuple[float, ...] = ()
    ku: tuple[float, ...] = ()

    def auroc(self, ood: str, measure: str) -> float | None:
        by_set = self.tu if measure == "TU" else self.ku
        return by_set[OOD_SETS.index(ood)] if by_set else None


PUBLISHED = {
    # The SPA paper's Tables 1 and 3.
    "wmt16_en_de": {
        "standard": Published(25.85, 1.0, tu=(47.5, 63.5, 30.6)),
        "self_distillation": Published(26.48, 1.8),
        "s2d": Published(25.89, 1.7, tu=(48.7, 63.8, 31.3), ku=(54.4, 58.9, 31.4)),
        "deep_ensemble": Published(26.72, 5.0, tu=(48.0, 64.5, 30.1), ku=(61.9, 63.7, 44.0)),
        "distillation": Published(26.70, 5.9),
        "limited_ensemble": Published(26.07, None),
        "limited_student": Published(26.59, None),
        "snapshot_ensemble": Published(26.54, 1.5, tu=(49.0, 63.8, 31.7), ku=(62.6, 63.1, 47.4)),
        "spa_categorical": Published(27.02, 1.9, tu=(48.0, 64.6, 31.3)),
        "spa_dirichlet": Published(26.96, 2.0, tu=(49.6, 65.1, 31.0), ku=(57.1, 65.6, 36.2)),
        "spa_gaussian": Published(26.90, 1.9, tu=(59.5, 66.3, 35.8), ku=(71.7, 64.0, 44.0)),
        "spa_laplace": Published(27.08, 1.9, tu=(65.1, 65.1, 37.8), ku=(73.1, 66.8, 48.8)),
    },
    # Its Tables 4 and 5.
    "wmt20_en_ru": {
        "standard": Published(26.28, 1.0, tu=(39.0, 69.6, 50.8)),
        "self_distillation": Published(26.56, 1.8),
        "deep_ensemble": Published(26.81, 5.0, tu=(39.3, 70.8, 51.0), ku=(53.2, 69.0, 60.3)),
        "snapshot_ensemble": Published(26.42, 1.5, tu=(40.8, 70.1, 51.1), ku=(55.0, 69.3, 60.9)),
        "spa_categorical": Published(26.73, 2.1, tu=(40.4, 70.9, 50.9)),
        "spa_laplace": Published(26.71, 2.2, tu=(51.0, 72.6, 63.2), ku=(63.4, 70.2, 70.2)),
    },
    # The poster of Xiao, Gomez and Gal.
    "wmt13_de_en": {"standard": Published(33.0, 1.0)},
}


def _ours_and_theirs(our_rows: list[Any], column: str, theirs: float | None) -> str:
    ours = number(getattr(our_rows[0], column)) if our_rows else "-"
    return f"{ours} / {number(theirs) or '-'}"


def beside_ours(paper: str, tables: dict[str, list[Any]]) -> Grid:
    """Sets the paper's figures beside ours on the first test set, given each table's rows."""
    has_detection = any(published.tu for published in PUBLISHED[paper].values())
    auroc_columns = list(product(OOD_SETS, MEASURES)) if has_detection else []
    title = plain_title = f"Ours / published ({paper})"
    lines = []
    for system, published in PUBLISHED[paper].items():
        bleu_rows = where(tables.get("quality", []), system=system)
        times = _ours_and_theirs(bleu_rows, "training_time", published.training_time)
        if any(row.k == "full" for row in bleu_rows):
            times += f" {_LIVE_TEACHERS_MARK}"
            title = f"{plain_title}. {_LIVE_TEACHERS_NOTE}"
        line = [system, _ours_and_theirs(bleu_rows, "bleu", published.bleu), times]
        for ood, measure in auroc_columns:
            ours = where(tables.get("detection", []), system=system, ood=ood, measure=measure)
            line.append(_ours_and_theirs(ours, "auroc", published.auroc(ood, measure)))
        lines.append(line)
    auroc_headings = [f"{ood} {measure}" for ood, measure in auroc_columns]
    header = ["System", "BLEU", "Training time", *auroc_headings]
    return Grid(title, header, lines)
