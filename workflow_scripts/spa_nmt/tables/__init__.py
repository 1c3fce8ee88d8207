"""Tables and their figures, from decode records alone. Each is one module, listed here."""

from typing import Any

from spa_nmt.tables import claims, datasets, detection, diversity, ensemble_size, overview, quality, retention, topk
from spa_nmt.tables.table import Table

_MODULES = (quality, diversity, detection, overview, datasets, topk, ensemble_size, retention, claims)
TABLES: dict[str, Table[Any]] = {module.TABLE.name: module.TABLE for module in _MODULES}
