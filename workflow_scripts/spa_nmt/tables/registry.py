"""The list of tables. To add one, write its module and name it here."""

from typing import Any

from spa_nmt.tables import (
    acquisition,
    agreement,
    bleu_and_cost,
    claims,
    datasets,
    detection,
    diversity,
    ensemble_size,
    metrics,
    overview,
    ranking,
    retention,
    shifts,
    topk,
    tuning,
)
from spa_nmt.tables.table import Table

_IN_REPORT_ORDER = (
    bleu_and_cost,
    metrics,
    diversity,
    detection,
    overview,
    tuning,
    datasets,
    topk,
    ensemble_size,
    retention,
    ranking,
    agreement,
    shifts,
    acquisition,
    claims,
)
TABLES: dict[str, Table[Any]] = {module.TABLE.name: module.TABLE for module in _IN_REPORT_ORDER}
