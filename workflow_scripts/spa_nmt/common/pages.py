"""Self-contained HTML from the templates. Every value is escaped."""

from collections.abc import Iterator
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from spa_nmt import __version__


def shade(word: Any) -> str:
    """A word's opacity: its chance of being wrong; or without that, full where the model gave it under 1 in 150."""
    doubt = -word.log_prob / 5 if word.error_probability is None else word.error_probability
    return f"{min(1.0, max(0.0, doubt)) * 0.75:.2f}"


def render(template: str, **values: Any) -> Iterator[str]:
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
