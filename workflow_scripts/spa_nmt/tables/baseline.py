"""The system that every other is compared with, as in the papers."""

from typing import Any

from spa_nmt.tables.grids import bracketed

BASELINE = "deep_ensemble"


def lead_over_baseline(row: Any) -> str:
    """Writes the difference and its interval, from the columns that `bootstrap.paired` fills."""
    return bracketed("+.1f", row.vs_deep_ensemble, row.vs_ci_low, row.vs_ci_high)
