"""Says which of the optional extras are installed, without importing them."""

import importlib.util
from collections.abc import Iterable

from spa_nmt.common.errors import SpaError

TRANSLATE_MODULES = (
    "torch",
    "numpy",
    "jinja2",
    "sacremoses",
    "safetensors",
    "sentencex",
    "subword_nmt",
    "tokenizers",
    "unicode_rbnf",
)
REVIEW_MODULES = ("lingua", "numpy", "regex", "safetensors", "sentencex", "tokenizers")


def installed(modules: Iterable[str]) -> bool:
    """Returns whether all of the modules can be imported, without importing any."""
    return all(importlib.util.find_spec(module) for module in modules)


def require_review_extra() -> None:
    """Raises SpaError unless all that the reviewer's encoder needs is installed."""
    if not installed(REVIEW_MODULES):
        raise SpaError(
            'The reviewer is an extra: pip install "spa-nmt[review]", '
            'or "spa-nmt-translate[review]".'
        )
