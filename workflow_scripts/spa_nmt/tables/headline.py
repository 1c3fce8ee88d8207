"""The one small grid that opens the report, and that a run prints when it ends."""

from typing import Any

from spa_nmt.tables.grids import Grid, amount, distinct, listed, number, where

# Each system is shown with the first of these that it has, which is the most specific to it.
PREFERRED_MEASURES = ("bleu_variance", "KU", "TU", "unigram_surprisal", "source_length")


def _line(system: str, bleu_rows: list[Any], auroc_rows: list[Any]) -> dict[str, str]:
    measures = distinct(where(auroc_rows, system=system), "measure")
    measure = next((name for name in PREFERRED_MEASURES if name in measures), "")
    line = {"System": system, "Measure": measure}
    for row in where(bleu_rows, system=system):
        line["Params"] = amount(row.params)
        line["Time"] = number(row.training_time)
        line["BLEU"] = number(row.bleu)
    for row in where(auroc_rows, system=system, measure=measure):
        line[f"{row.ood} "] = number(row.auroc)  # the space keeps apart a set that is called Time
    return line


def headline(tables: dict[str, list[Any]]) -> Grid:
    """Shows each system's cost and BLEU, and how well it detects each out-of-domain set.

    `tables` holds each table's rows. Only the first test set is shown, at all lengths.
    """
    bleu_rows = tables.get("quality", [])
    if bleu_rows:
        bleu_rows = where(bleu_rows, test_set=bleu_rows[0].test_set)
    auroc_rows = [row for row in tables.get("detection", []) if not row.ood.endswith(":matched")]
    if auroc_rows:
        auroc_rows = where(auroc_rows, in_domain=auroc_rows[0].in_domain)
    systems = distinct([*bleu_rows, *auroc_rows], "system")
    lines = [_line(system, bleu_rows, auroc_rows) for system in systems]

    title_parts = []
    if any(line.get("Time") for line in lines):
        title_parts.append("Training time over the standard model's")
    if bleu_rows:
        title_parts.append(f"BLEU on {bleu_rows[0].test_set}")
    if auroc_rows:
        title_parts.append(f"AUROC of each set against {auroc_rows[0].in_domain} (50 is chance)")
    return listed(", ".join(title_parts), lines, labels=2 if auroc_rows else 1)
