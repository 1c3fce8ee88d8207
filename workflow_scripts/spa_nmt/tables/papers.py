"""The figures that the papers publish, to set beside ours."""

from typing import Any

from spa_nmt.tables.grids import Grid, number, where

OOD_SETS = ("khresmoi", "mtnt", "kftt")
# BLEU, training time, and (TU, KU) AUROC on each of OOD_SETS. Tables 1 and 3, and Tables 4 and 5.
PUBLISHED: dict[str, dict[str, tuple[float, float | None, tuple[tuple[float, ...], ...]]]] = {
    "wmt16_en_de": {
        "standard": (25.85, 1.0, ((47.5,), (63.5,), (30.6,))),
        "self_distillation": (26.48, 1.8, ()),
        "s2d": (25.89, 1.7, ((48.7, 54.4), (63.8, 58.9), (31.3, 31.4))),
        "deep_ensemble": (26.72, 5.0, ((48.0, 61.9), (64.5, 63.7), (30.1, 44.0))),
        "distillation": (26.70, 5.9, ()),
        "limited_ensemble": (26.07, None, ()),
        "limited_student": (26.59, None, ()),
        "snapshot_ensemble": (26.54, 1.5, ((49.0, 62.6), (63.8, 63.1), (31.7, 47.4))),
        "spa_categorical": (27.02, 1.9, ((48.0,), (64.6,), (31.3,))),
        "spa_dirichlet": (26.96, 2.0, ((49.6, 57.1), (65.1, 65.6), (31.0, 36.2))),
        "spa_gaussian": (26.90, 1.9, ((59.5, 71.7), (66.3, 64.0), (35.8, 44.0))),
        "spa_laplace": (27.08, 1.9, ((65.1, 73.1), (65.1, 66.8), (37.8, 48.8))),
    },
    "wmt20_en_ru": {
        "standard": (26.28, 1.0, ((39.0,), (69.6,), (50.8,))),
        "self_distillation": (26.56, 1.8, ()),
        "deep_ensemble": (26.81, 5.0, ((39.3, 53.2), (70.8, 69.0), (51.0, 60.3))),
        "snapshot_ensemble": (26.42, 1.5, ((40.8, 55.0), (70.1, 69.3), (51.1, 60.9))),
        "spa_categorical": (26.73, 2.1, ((40.4,), (70.9,), (50.9,))),
        "spa_laplace": (26.71, 2.2, ((51.0, 63.4), (72.6, 70.2), (63.2, 70.2))),
    },
    "wmt13_de_en": {"standard": (33.0, 1.0, ())},  # Xiao, Gomez and Gal
}


def beside_ours(paper: str, tables: dict[str, list[Any]]) -> Grid:
    """Ours are those of the first test set."""

    def both(rows: list[Any], column: str, theirs: float | None) -> str:
        return f"{number(getattr(rows[0], column)) if rows else '-'} / {number(theirs) or '-'}"

    detected = any(aurocs for _, _, aurocs in PUBLISHED[paper].values())
    subjects = [
        (n, name, m, measure)
        for n, name in enumerate(OOD_SETS)
        for m, measure in enumerate(("TU", "KU"))
        if detected
    ]
    lines = []
    for system, (bleu, time, aurocs) in PUBLISHED[paper].items():
        quality = where(tables.get("quality", []), system=system)
        lines.append([system, both(quality, "bleu", bleu), both(quality, "training_time", time)])
        for n, name, m, measure in subjects:
            ours = where(tables.get("detection", []), system=system, ood=name, measure=measure)
            lines[-1].append(
                both(ours, "auroc", aurocs[n][m] if aurocs and m < len(aurocs[n]) else None)
            )
    header = [
        "System",
        "BLEU",
        "Training time",
        *(f"{name} {measure}" for _, name, _, measure in subjects),
    ]
    return Grid(f"Ours / published ({paper})", header, lines)
