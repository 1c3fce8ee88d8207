"""Signs that a translation is wrong, and `error_score`."""

import math
import re
import unicodedata
from collections import Counter

from spa_nmt.records import Record

SHORTFALL_WEIGHT = 4.0
_NUMBER = re.compile(r"\d+(?:[.,:]\d+|[ \u00a0\u202f]\d{3}(?!\d))*")
_PLACEHOLDER = re.compile(r"%(?:\(\w+\)|\d+\$)?[-+#0]?\d*(?:\.\d+)?[sdif]\b|\$?\{\{?\w*\}?\}|</?[A-Za-z]\w*/?>")


def _numbers(text: str) -> Counter[str]:
    """By their digits alone, since languages differ in their separators."""
    digits = ("".join(str(unicodedata.digit(c)) for c in number if c.isdecimal()) for number in _NUMBER.findall(text))
    return Counter(digits)


def mismatches(source: str, translation: str) -> list[str]:
    found = []
    if _numbers(source) != _numbers(translation):
        found.append(f"numbers differ: {_NUMBER.findall(source)} in the source, {_NUMBER.findall(translation)} here")
    placeholders = [sorted(_PLACEHOLDER.findall(text)) for text in (source, translation)]
    if placeholders[0] != placeholders[1]:
        found.append(f"placeholders differ: {placeholders[0]} in the source, {placeholders[1]} here")
    if len(source.split()) > 2 and source.casefold().split() == translation.casefold().split():
        found.append("the translation is a copy of the source")
    return found


def error_score(record: Record) -> float:
    """-ln p / L, plus 1 for each mismatch, plus a penalty for being shorter than the source.

    Probability alone prefers a translation that leaves out a hard clause.
    """
    best = record.best
    tokens = len(record.source_ids) / len(best.ids)
    size = (len(record.source.encode(errors="replace")) + 1) / (len(best.text.encode(errors="replace")) + 1)
    shortfall = max(0.0, math.log(tokens * size) / 2)
    return -best.log_prob / len(best.ids) + len(mismatches(record.source, best.text)) + SHORTFALL_WEIGHT * shortfall
