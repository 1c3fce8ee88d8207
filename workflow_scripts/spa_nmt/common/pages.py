"""Self-contained HTML from the templates. Every value is escaped."""

from collections.abc import Iterator
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from spa_nmt import __version__

_LOG_PROB_OF_FULL_SHADE = -5  # about 1 in 150
_FULL_OPACITY = 0.75


def shade(word: Any) -> str:
    """Returns a word's opacity, from its chance of being wrong or else from its probability."""
    doubt = word.error_probability
    if doubt is None:
        doubt = (word.log_prob or 0.0) / _LOG_PROB_OF_FULL_SHADE
    return f"{min(1.0, max(0.0, doubt)) * _FULL_OPACITY:.2f}"


def render(template: str, **values: Any) -> Iterator[str]:
    """Yields the pieces of a page, so that a long one need not be held whole."""
    pages = Environment(
        loader=PackageLoader("spa_nmt.common"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["shade"] = shade
    pages.filters["score"] = lambda value: "–" if value is None else f"{value:.2f}"
    return pages.get_template(template).generate(version=__version__, **values)
