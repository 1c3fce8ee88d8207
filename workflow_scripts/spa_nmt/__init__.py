"""Uncertainty for machine translation from one model, by stochastic prediction averaging."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spa_nmt.common.errors import SpaError

if TYPE_CHECKING:
    from spa_nmt.translate.rows import Row, Sentence, Word
    from spa_nmt.translate.translator import Translator

__version__ = "0.1.0"
__all__ = ["Row", "Sentence", "SpaError", "Translator", "Word"]

# Imported on first use, because the driver has no torch.
_LAZY = {"Translator": "translator", "Row": "rows", "Sentence": "rows", "Word": "rows"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"spa_nmt.translate.{_LAZY[name]}"), name)
    except ModuleNotFoundError as error:
        raise ImportError(
            f'spa_nmt.{name} needs {error.name}: pip install "spa-nmt[translate]"'
        ) from error
