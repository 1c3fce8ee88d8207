"""Machine translation with its uncertainty, and a reviewer of anyone's translations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.extras import install_command, missing_modules

if TYPE_CHECKING:
    from spa_nmt.review.findings import Finding
    from spa_nmt.review.reviewer import Reviewer
    from spa_nmt.review.verdict import Verdict
    from spa_nmt.translate.metricx import MetricX
    from spa_nmt.translate.rows import Row, Sentence, Word
    from spa_nmt.translate.translator import Translator

__version__ = "0.3.1"
__all__ = [
    "Finding",
    "MetricX",
    "Reviewer",
    "Row",
    "Sentence",
    "SpaError",
    "Translator",
    "Verdict",
    "Word",
]

# These are imported on first use, so that a command loads only what it needs.
_LAZY_MODULES = {
    "Finding": "review.findings",
    "Reviewer": "review.reviewer",
    "Verdict": "review.verdict",
    "MetricX": "translate.metricx",
    "Row": "translate.rows",
    "Sentence": "translate.rows",
    "Word": "translate.rows",
    "Translator": "translate.translator",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # The native backend translates without torch.
    if name in ("MetricX", "Translator") and missing_modules("translate") - {"torch"}:
        raise ImportError(f"spa_nmt.{name} needs an extra: {install_command('translate')}")
    return getattr(import_module(f"spa_nmt.{_LAZY_MODULES[name]}"), name)
