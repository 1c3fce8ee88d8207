"""A translation must not stand in quotation marks, as a chatbot's does, if the source has none."""

from collections.abc import Iterator

import regex

from spa_nmt.review.checks.pair import Pair
from spa_nmt.review.findings import Finding

_MARKS = '"“”„«»「」『』＂'
_WHOLLY_QUOTED = regex.compile(rf"[{_MARKS}][^{_MARKS}]+[{_MARKS}][.。]?")
_ANY_QUOTE = regex.compile(rf"[{_MARKS}‘‚‹《`]|^['’–—-]|['’]\W*$")  # Speech may open with a dash.


def check(pair: Pair) -> Iterator[Finding]:
    source, translation = pair
    if _WHOLLY_QUOTED.fullmatch(translation.prose) and not _ANY_QUOTE.search(source.prose):
        message = "the translation is in quotation marks, and the source is not"
        yield Finding("quotes_added", message, translation.span_of_prose())
