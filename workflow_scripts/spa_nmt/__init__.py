"""Machine translation with its uncertainty, and a reviewer of anyone's translations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spa_nmt.common.errors import SpaError

if TYPE_CHECKING:
    from spa_nmt.review.findings import Finding
    from spa_nmt.review.reviewer import Reviewer
    from spa_nmt.review.verdict import Verdict
    from spa_nmt.translate.rows import Row, Sentence, Word
    from spa_nmt.translate.translator import Translator

__version__ = "0.1.0"
__all__ = ["Finding", "Reviewer", "Row", "Sentence", "SpaError", "Translator", "Verdict", "Word"]

# These are imported on first use, because each needs an extra that may not be installed.
# An extra has the name of the package that needs it.
_LAZY_MODULES = {
    "Finding": "review.findings",
    "Reviewer": "review.reviewer",
    "Verdict": "review.verdict",
    "Row": "translate.rows",
    "Sentence": "translate.rows",
    "Word": "translate.rows",
    "Translator": "translate.translator",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = _LAZY_MODULES[name]
    try:
        return getattr(import_module(f"spa_nmt.{module}"), name)
    except ModuleNotFoundError as error:
        extra = module.partition(".")[0]
        raise ImportError(
            f'spa_nmt.{name} needs {error.name}: pip install "spa-nmt[{extra}]"'
        ) from error
